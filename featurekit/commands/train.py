"""`featurekit train`: networks trained with torch."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import click

import featurekit as fk

from ..training.design import CHOICES, SIZES, CnnDesign, require_extra
from . import common
from .add import mask_values_option
from .common import FILE, FOLDER, NEW_FILE, NEW_FOLDER, emit

if TYPE_CHECKING:
    from ..support.runtime import Device

_Command = Callable[..., None]
_SHARE = click.FloatRange(0, 0.5)


@click.group(
    epilog=common.examples("train cnn resnet18", "train lesions --boxes boxes.csv"),
    context_settings={"show_default": True},
)
def train() -> None:
    """Train your own neural network.

    These commands need PyTorch, which is installed with featurekit's `train` extra.
    """


def _design_option(name: str, kind: type, text: str) -> Callable[[_Command], _Command]:
    """Make the click option for a field of `CnnDesign`, with that field's default."""
    choices = click.Choice(CHOICES[name]) if name in CHOICES else kind
    default = getattr(CnnDesign, name)
    return click.option(f"--{name}", type=choices, is_flag=kind is bool, default=default, help=text)


@train.command(epilog=common.examples("train cnn resnet18 --epochs 10", "train cnn resnet50 --frozen --folds 5"))
@click.argument("network", default=CnnDesign.network)
@common.output_option(type=NEW_FOLDER, default="cnn", help="The folder for the networks and their learning curves.")
@_design_option("frozen", bool, "Keep the pretrained backbone fixed, and train only the layers after it.")
@_design_option("head", str, "The layers after the backbone. The deep head has 4096, 1024 and 256 units.")
@_design_option("size", int, "The side of the network's square input, in pixels.")
@_design_option("contrast", str, "How the grey levels are scaled, as for an extractor.")
@_design_option("mask", str, "Apply this mask: lungs, lung-fields, provided, or the path of a trained segmenter.")
@_design_option("optimiser", str, "The optimiser. With sgd, the momentum is 0.9.")
@_design_option("rate", float, "The learning rate of every layer.  [default: depends on the layer]")
@_design_option("batch", int, "The number of images in a batch.")
@_design_option("epochs", int, "The number of passes over the training images.")
@_design_option("patience", int, "Stop after this many epochs without a lower validation loss.")
@_design_option("plateau", int, "Lower the learning rate after this many epochs without a lower validation loss.")
@_design_option(
    "validation", float, "The proportion of the training images that is set aside to choose the best epoch."
)
@_design_option("rotate", float, "Rotate the training images at random, by up to this many degrees.")
@_design_option("shear", float, "Shear the training images at random, by up to this many degrees.")
@_design_option("zoom", float, "Zoom the training images at random, by up to this proportion.")
@_design_option("shift", float, "Shift the training images at random, by up to this proportion of their side.")
@_design_option("flip", bool, "Mirror a random half of the training images.")
@_design_option("copies", int, "With --frozen, also train on this many augmentations of each image.")
@click.option(
    "--holdout",
    type=float,
    metavar="PROPORTION",
    help="Train one network, and hold out this proportion of the images to score it.  [default: 0.2]",
)
@click.option(
    "--folds", type=int, help="Train a network for each of this many folds, and one on all the training images."
)
@click.option(
    "--external",
    metavar="NAME",
    multiple=True,
    help="Use this dataset of the store as an external cohort. Can be repeated.",
)
@click.option("--resume", is_flag=True, help="Continue from the networks and checkpoints in the output folder.")
@common.dataset_option
@common.device_option
@common.seed_option
@common.store_jobs_json
def cnn(*, plateau: int | None, as_json: bool, **options: Any) -> None:
    """Train a neural network to classify the images.

    The result can be used as the extractor `cnn:path=FILE`. NETWORK is a pretrained backbone, such as resnet18 (the
    default) or timm:model=NAME; a small network that is trained from scratch (scnn, small-cnn, shallow5, shallow4 or
    shallow3); or two-branch.
    """
    trained = fk.train_cnn(plateau=plateau or None, **options)
    emit(trained.to_dict(), str(trained), as_json=as_json)


@train.command(epilog=common.examples("train lesions --boxes boxes.csv -o nodules.onnx"))
@click.option(
    "--boxes",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A table of boxes, a COCO file, or a folder of Pascal VOC files. Can be repeated.",
)
@click.option("--masks", multiple=True, type=FOLDER, help="A folder of lesion masks. Can be repeated.")
@click.option(
    "--images",
    multiple=True,
    type=FOLDER,
    help=(
        "The folder of images. Give it once, or once for each --boxes and --masks.  [default: the folder "
        "that holds the annotations]"
    ),
)
@click.option(
    "--kind",
    metavar="NAME",
    multiple=True,
    help="A name for the kind of lesion. Give it once, or once for each --boxes and --masks.",
)
@click.option("--normal", multiple=True, type=FOLDER, help="A folder of images with no lesion. Can be repeated.")
@mask_values_option(help="The grey levels, or R/G/B colours, that mark a lesion in a mask file.")
@common.output_option(
    type=NEW_FILE, default="lesions.onnx", help="The detector file to write. A contact sheet is saved beside it."
)
@click.option(
    "--copies", type=click.IntRange(0), default=4, help="Also train on this many augmentations of each image."
)
@click.option(
    "--epochs", type=click.IntRange(1), default=6, help="The number of passes over the images and their augmentations."
)
@common.overwrite_option
@common.device_option
@common.seed_option
@common.jobs_option
@common.json_option
def lesions(*, as_json: bool, **options: Any) -> None:
    """Train a lesion detector on boxes or masks.

    The result can be used as the extractor `lesions:path=FILE`.
    """
    trained = fk.train_lesions(**options)
    emit(trained.to_dict(), str(trained), as_json=as_json)


def _for_each(values: tuple[Any, ...], count: int, option: str) -> tuple[Any, ...]:
    if len(values) not in (1, count):
        raise click.UsageError(f"{option} is given {len(values)} times; give it once, or once for each pair of folders")
    return values * (count // len(values))


def _conditions(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> list[tuple[str, str]]:
    for text in texts:
        if "=" not in text:
            raise click.BadParameter(f"'{text}' has no '='; write COLUMN=VALUE")
    return [text.partition("=")[::2] for text in texts]


@train.command(epilog=common.examples("train segmenter xrays/ masks/ -o segmenter"))
@click.argument("folders", metavar="IMAGES MASKS [IMAGES MASKS]...", nargs=-1, required=True, type=FOLDER)
@common.output_option(
    type=NEW_FOLDER, default="segmenter", help="The folder for the model, its checkpoint and its learning curves."
)
@click.option("--size", type=click.Choice(list(SIZES)), default="compact", help="The size of the network.")
@click.option(
    "--steps", type=click.IntRange(1), help="The number of batches to train on.  [default: depends on --size]"
)
@click.option("--batch", type=click.IntRange(1), help="The number of images in a batch.  [default: depends on --size]")
@click.option("--table", "tables", multiple=True, type=FILE, help="A table with each image's file and patient.")
@click.option("--file-column", default="file", help="The tables' column of image files.")
@click.option("--group-column", default="patient_id", help="The tables' column of patient ids.")
@click.option(
    "--exclude",
    metavar="COLUMN=VALUE",
    multiple=True,
    callback=_conditions,
    help="Leave out the images that have this value in a table. Can be repeated.",
)
@click.option(
    "--weight",
    "weights",
    multiple=True,
    type=click.FloatRange(1e-3, 1e3),
    default=[1.0],
    help="How often images are drawn from a folder. Give it once, or once for each pair of folders.",
)
@click.option(
    "--distrust",
    multiple=True,
    type=_SHARE,
    default=[0.0],
    help="The proportion of the masks to set aside as badly drawn. Give it once, or once for each pair of folders.",
)
@mask_values_option(
    multiple=True,
    help=(
        "The grey levels, or R/G/B colours, that mark the region in a mask file. Give it once, or once for each "
        "pair of folders."
    ),
)
@click.option(
    "--validation",
    type=click.FloatRange(0, 0.5, min_open=True),
    default=0.05,
    help="The proportion of the patients that is used for the validation curves.",
)
@click.option(
    "--test", type=_SHARE, default=0.15, help="The proportion of the patients that is held out for the final test."
)
@click.option(
    "--checkpoint-every", type=click.IntRange(1), default=500, help="Save a checkpoint after this many steps."
)
@click.option("--resume", is_flag=True, help="Continue from the checkpoint in the output folder.")
@common.device_option
@common.seed_option
@common.json_option
def segmenter(
    *,
    folders: tuple[Path, ...],
    output: Path,
    size: str,
    steps: int | None,
    batch: int | None,
    weights: tuple[float, ...],
    distrust: tuple[float, ...],
    mask_values: tuple[str, ...],
    validation: float,
    test: float,
    checkpoint_every: int,
    resume: bool,
    device: "Device",
    seed: int,
    as_json: bool,
    **table_options: Any,
) -> None:
    """Train a segmentation network on images and masks.

    Give the folders in pairs: a folder of images, and then the folder of their masks. The network is pix2pix, and the
    result can be used with `--mask PATH`.
    """
    count, odd = divmod(len(folders), 2)
    if odd:
        raise click.UsageError(f"{folders[-1]} has no folder of masks; give folders in pairs, IMAGES MASKS")
    shares = _for_each(weights, count, "--weight"), _for_each(distrust, count, "--distrust")
    values = _for_each(mask_values or ("",), count, "--mask-values")
    require_extra()
    from ..features import registry
    from ..support.display import table
    from ..training.loop import Schedule, torch_device
    from ..training.pairs import ROLES, MaskedFolder, read_pairs, score, split_pairs
    from ..training.segmenter import train_segmenter

    chosen = replace(SIZES[size], batch=batch or SIZES[size].batch)
    steps = steps or chosen.steps
    schedule = Schedule(output, steps, checkpoint_every, seed, torch_device(device), resume, progress=True)
    sources = list(map(MaskedFolder, folders[::2], folders[1::2], *shares, values))
    pairs = read_pairs(sources, **table_options)
    roles = split_pairs(pairs, validation=validation, test=test, seed=seed)
    counts = ", ".join(f"{(roles == role).sum()} {name}" for role, name in enumerate(ROLES))
    click.echo(f"Images: {counts}. Training for {steps} steps on {schedule.device}.", err=True)
    model = train_segmenter(pairs, roles, chosen, schedule)

    trained = registry.segmenter(str(model))
    rows = [
        {
            "masks": str(source.masks),
            "split": name,
            "images": len(members),
            "dice": fmean(score(trained, pair) for pair in members),
        }
        for source in sources
        for role, name in enumerate(ROLES)
        if (members := [pair for pair, at in zip(pairs, roles, strict=True) if pair.source == source and at == role])
    ]
    text = table(list(rows[0]), (list({**row, "dice": f"{row['dice']:.4f}"}.values()) for row in rows))
    emit({"model": model, "scores": rows}, f"{text}\nUse it with --mask {model}", as_json=as_json)

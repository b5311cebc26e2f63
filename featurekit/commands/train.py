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


@click.group(context_settings={"show_default": True})
def train() -> None:
    """Train a network. Needs the `train` extra."""


def _design_option(name: str, kind: type, text: str) -> Callable[[_Command], _Command]:
    """Make the click option for a field of `CnnDesign`, with that field's default."""
    choices = click.Choice(CHOICES[name]) if name in CHOICES else kind
    default = getattr(CnnDesign, name)
    return click.option(f"--{name}", type=choices, is_flag=kind is bool, default=default, help=text)


@train.command()
@click.argument("network", default=CnnDesign.network)
@common.output_option(type=NEW_FOLDER, default="cnn", help="Folder for networks and curves.")
@_design_option("frozen", bool, "Train only what follows the backbone.")
@_design_option("head", str, "deep has 4096, 1024 and 256 units.")
@_design_option("size", int, "The side of the network's input.")
@_design_option("contrast", str, "As in an extractor's spec.")
@_design_option("mask", str, "lungs, lung-fields, provided, or a trained segmenter.")
@_design_option("optimiser", str, "sgd has a momentum of 0.9.")
@_design_option("rate", float, "The learning rate of every layer.  [default: by layer]")
@_design_option("batch", int, "Images in a batch.")
@_design_option("epochs", int, "Passes over the images.")
@_design_option("patience", int, "Stop after this many epochs without a lower validation loss.")
@_design_option("plateau", int, "Lower the rate after this many such epochs.")
@_design_option("validation", float, "Share of the training side that chooses the epoch.")
@_design_option("rotate", float, "Augment by up to this many degrees.")
@_design_option("shear", float, "Augment by up to this many degrees.")
@_design_option("zoom", float, "Augment by up to this share.")
@_design_option("shift", float, "Augment by up to this share of the side.")
@_design_option("flip", bool, "Mirror half of the images.")
@_design_option("copies", int, "With --frozen, train on this many augmentations of each image too.")
@click.option("--holdout", type=float, metavar="SHARE", help="Train one network beside this share.  [default: 0.2]")
@click.option("--folds", type=int, help="Train a network for each fold, and one on everything.")
@click.option("--external", metavar="NAME", multiple=True, help="Score on this other dataset too. Repeat it.")
@click.option("--resume", is_flag=True, help="Go on from what the output folder holds.")
@common.dataset_option
@common.device_option
@common.seed_option
@common.store_jobs_json
def cnn(*, plateau: int | None, as_json: bool, **options: Any) -> None:
    """Train a classifying network, and export it for `cnn:path=FILE`.

    NETWORK is a backbone such as resnet18 (the default) or timm:model=NAME; or scnn, small-cnn, shallow5,
    shallow4 or shallow3, from scratch; or two-branch.
    """
    trained = fk.train_cnn(plateau=plateau or None, **options)
    emit(trained.to_dict(), str(trained), as_json=as_json)


@train.command()
@click.option(
    "--boxes",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A table of boxes, a COCO file, or a folder of Pascal VOC files. It repeats.",
)
@click.option("--masks", multiple=True, type=FOLDER, help="A folder of lesion masks. It repeats.")
@click.option(
    "--images",
    multiple=True,
    type=FOLDER,
    help="The images, for all or for each --boxes and --masks.  [default: the folder that holds each]",
)
@click.option("--kind", metavar="NAME", multiple=True, help="Name the lesions of all, or of each --boxes and --masks.")
@click.option("--normal", multiple=True, type=FOLDER, help="A folder of images with no lesion. It repeats.")
@mask_values_option(help="The levels or R/G/B colours that count as lesion in a mask.")
@common.output_option(type=NEW_FILE, default="lesions.onnx", help="The detector. Its contact sheet goes beside it.")
@click.option("--copies", type=click.IntRange(0), default=4, help="Altered copies of each image to learn from too.")
@click.option("--epochs", type=click.IntRange(1), default=6, help="Passes over the images and their copies.")
@common.overwrite_option
@common.device_option
@common.seed_option
@common.jobs_option
@common.json_option
def lesions(*, as_json: bool, **options: Any) -> None:
    """Train a lesion detector on boxes or masks, and export it for `lesions:path=FILE`."""
    trained = fk.train_lesions(**options)
    emit(trained.to_dict(), str(trained), as_json=as_json)


def _for_each(values: tuple[Any, ...], count: int, option: str) -> tuple[Any, ...]:
    if len(values) not in (1, count):
        raise click.UsageError(f"{option} is given {len(values)} times; give it once, or once for each IMAGES MASKS")
    return values * (count // len(values))


def _conditions(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> list[tuple[str, str]]:
    for text in texts:
        if "=" not in text:
            raise click.BadParameter(f"'{text}' has no '='; write COLUMN=VALUE")
    return [text.partition("=")[::2] for text in texts]


@train.command()
@click.argument("folders", metavar="IMAGES MASKS [IMAGES MASKS]...", nargs=-1, required=True, type=FOLDER)
@common.output_option(type=NEW_FOLDER, default="segmenter", help="Folder for the model, checkpoint and curves.")
@click.option("--size", type=click.Choice(list(SIZES)), default="compact", help="The size of the network.")
@click.option("--steps", type=click.IntRange(1), help="Batches to train on.  [default: by size]")
@click.option("--batch", type=click.IntRange(1), help="Images in a batch.  [default: by size]")
@click.option("--table", "tables", multiple=True, type=FILE, help="A table with each image's file and patient.")
@click.option("--file-column", default="file", help="The tables' column of image files.")
@click.option("--group-column", default="patient_id", help="The tables' column of patients.")
@click.option("--exclude", metavar="COLUMN=VALUE", multiple=True, callback=_conditions, help="Leave out these rows.")
@click.option(
    "--weight",
    "weights",
    multiple=True,
    type=click.FloatRange(1e-3, 1e3),
    default=[1.0],
    help="How often to draw from each IMAGES, in order.",
)
@click.option(
    "--distrust",
    multiple=True,
    type=_SHARE,
    default=[0.0],
    help="Share of each MASKS, in order, to set aside as badly drawn.",
)
@mask_values_option(multiple=True, help="The levels or R/G/B colours that count in each MASKS, in order.")
@click.option(
    "--validation", type=click.FloatRange(0, 0.5, min_open=True), default=0.05, help="Share of patients for the curves."
)
@click.option("--test", type=_SHARE, default=0.15, help="Share of patients scored only at the end.")
@click.option("--checkpoint-every", type=click.IntRange(1), default=500, help="Steps between checkpoints.")
@click.option("--resume", is_flag=True, help="Go on from the checkpoint in the output folder.")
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
    """Train pix2pix on images and their masks, and export it for `mask=PATH`."""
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
    click.echo(f"{counts}; {steps} steps on {schedule.device}", err=True)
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

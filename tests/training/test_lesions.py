"""`train lesions`: the files of boxes that it reads, what it refuses, and a detector that it trains."""

import json

import cv2
import numpy as np
import pandas as pd
import pytest
from makers import write
from PIL import Image
from seeds import draw_phantom

import featurekit as fk
from featurekit.extractors.networks.chest import Chest
from featurekit.features.spec import parse
from featurekit.images.prepare import prepare
from featurekit.plugin import Runner, Stages
from featurekit.training.lesions.films import AnnotationSource

SIDE = 96


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    """Twenty phantoms with an opacity, which has a box and a mask, and four without."""
    folder = tmp_path_factory.mktemp("films")
    rows = []
    for number in range(24):
        phantom = draw_phantom("consolidation" if number < 20 else "clear", number, size=SIDE, severity=4)
        write(folder / f"images/{number}.png", phantom.image)
        write(folder / f"masks/{number}.png", phantom.opacity * np.uint8(255))
        box = cv2.boundingRect(phantom.opacity.view(np.uint8)) if number < 20 else [None] * 4
        rows.append([f"{number}.png", "Opacity", *box])
    return folder, pd.DataFrame(rows, columns=["file", "kind", "x", "y", "width", "height"])


def as_table(table, path):
    table.to_csv(path / "boxes.csv", index=False)
    return path / "boxes.csv"


def as_corners(table, path):
    corners = table.assign(xmax=table.x + table.width, ymax=table.y + table.height).drop(columns=["width", "height"])
    corners.columns = ["Image ID", "class_name", "x_min", "y_min", "x_max", "y_max"]
    corners.to_csv(path / "boxes.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    return path / "boxes.csv"


def as_coco(table, path):
    """The boxes were drawn on images twice as large."""
    images = [{"id": at, "file_name": name, "width": 2 * SIDE, "height": 2 * SIDE} for at, name in table.file.items()]
    boxes = table.dropna()[["x", "y", "width", "height"]].iterrows()
    annotations = [{"image_id": at, "category_id": 7, "bbox": (2 * box).tolist()} for at, box in boxes]
    coco = {"images": images, "annotations": annotations, "categories": [{"id": 7, "name": "Opacity"}]}
    (path / "boxes.json").write_text(json.dumps(coco))
    return path / "boxes.json"


def as_voc(table, path):
    for at, (file, kind, x, y, width, height) in table.iterrows():
        edges = f"<xmin>{x}</xmin><ymin>{y}</ymin><xmax>{x + width}</xmax><ymax>{y + height}</ymax>"
        item = "" if pd.isna(x) else f"<object><name>{kind}</name><bndbox>{edges}</bndbox></object>"
        (path / f"{at:02}.xml").write_text(f"<annotation><filename>{file}</filename>{item}</annotation>")
    return path


@pytest.mark.parametrize("save", [as_table, as_corners, as_coco, as_voc])
def test_every_format_gives_the_same_regions(save, films, tmp_path):
    folder, table = films
    read = AnnotationSource(save(table, tmp_path), folder / "images").films()
    assert [film.path.name for film in read] == table.file.tolist()
    regions = [film.regions((SIDE, SIDE)) for film in read]
    assert regions[20:] == [{}] * 4
    boxes = [cv2.boundingRect(own["opacity"].view(np.uint8)) for own in regions[:20]]
    np.testing.assert_array_equal(boxes, table.dropna()[["x", "y", "width", "height"]])


def scaled(factor):
    return lambda table: table.assign(**{name: table[name] * factor for name in ("x", "y", "width", "height")})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (scaled(3), r"line \d+: the box .* lies outside \d+.png, which is 96×96"),
        (scaled(1 / SIDE), "is given as proportions of the image"),
        (scaled(0.4), "seem to be in other units"),
        (lambda table: table.assign(width=-table.width), "has no area"),
        (lambda table: table.assign(file="absent.png"), "has no image 'absent.png'"),
        (lambda table: table.assign(x="left"), "x is 'left'; give a number of pixels"),
        (lambda table: table.drop(columns="y"), "it needs one named file, and either"),
        (lambda table: table[:9], "marked in the chest on 10 images"),
    ],
)
def test_wrong_boxes_are_refused_with_their_cause(spoil, message, films, tmp_path):
    folder, table = films
    with pytest.raises(fk.FeaturekitError, match=message):
        fk.train_lesions(as_table(spoil(table), tmp_path), tmp_path / "own.onnx", images=folder / "images")
    assert not (tmp_path / "own.onnx").exists()


@pytest.fixture
def cheap_backbone(monkeypatch):
    """A patch's tokens are its brightness at three scales, which shows a planted opacity."""

    def tokens(image):
        levels = prepare(image, 16).astype(np.float32) / 255
        return [np.dstack([levels, *(cv2.blur(levels, (side, side)) for side in (3, 7))])]

    stages = Stages("cheap", lambda images: list(map(tokens, images)), None)
    monkeypatch.setattr(Chest, "start", lambda *_: Runner(None, stages=stages))
    monkeypatch.setattr(Chest, "fingerprint", lambda _: "cheap")
    monkeypatch.setattr("featurekit.training.lesions.fitting._FEWEST_STEPS", 60)
    monkeypatch.setattr("featurekit.training.lesions.fitting._BATCH", 4)


@pytest.mark.usefixtures("cheap_backbone")
def test_a_detector_learns_from_masks_and_recognises_its_films(films, cli, tmp_path):
    folder, _ = films
    options = "--images", folder / "images", "--kind", "Patch", "--copies", 1, "--device", "cpu", "--json"
    trained = json.loads(
        cli("train", "lesions", "--masks", folder / "masks", "-o", tmp_path / "own.onnx", *options).stdout
    )
    assert (trained["images"], trained["without_lesions"]) == (24, 4)
    [row] = trained["localisation"]
    assert row["peak_in_lesion"] > row["best_fixed_point"]
    assert cv2.imread(trained["sheet"]).shape == (4 * 224, 6 * 224, 3)

    seen, new = np.asarray(Image.open(folder / "images/0.png")), draw_phantom("clear", 99, size=SIDE).image
    assert parse(trained["spec"]).recognised(np.array([prepare(seen, 64), prepare(new, 64)])).tolist() == [True, False]
    extractor = fk.extractor(trained["spec"], device="cpu").fit([seen])
    assert extractor.get_feature_names_out()[2] == "lesions_patch_strength"
    assert np.isfinite(extractor(seen)).all()

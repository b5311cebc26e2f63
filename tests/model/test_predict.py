import csv
import io
import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from seeds import draw_phantom, generator

import featurekit as fk
from featurekit.images.phantoms import CLASSES
from featurekit.learning.steps import Standardization
from featurekit.model.novelty import Novelty
from featurekit.support.errors import SpecError


def test_every_kind_of_input_gives_the_same_rows(model, few):
    files = sorted(few.iterdir())
    arrays = [cv2.imread(path, cv2.IMREAD_GRAYSCALE) for path in files]
    expected = model.predict(few, jobs=2)
    assert list(expected["id"]) == [path.name for path in files]
    assert list(expected["predicted"]) == list(CLASSES)
    np.testing.assert_allclose(expected.filter(like="p_").sum(axis=1), 1)
    for several in (files, arrays, np.stack(arrays), map(Image.fromarray, arrays)):
        assert model.predict(several, jobs=1).drop(columns="id").equals(expected.drop(columns="id"))
    for one in (files[0], str(files[0]), arrays[0], np.dstack([arrays[0]] * 3), Image.fromarray(arrays[0])):
        assert model.predict(one).drop(columns="id").equals(expected.drop(columns="id")[:1])


def test_bad_arguments(model, few, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(fk.FeaturekitError, match="empty contains no image"):
        model.predict(tmp_path / "empty")
    with pytest.raises(SpecError, match="no image was given"):
        model.predict([])
    with pytest.raises(SpecError, match="does not use mask=provided"):
        model.predict(few, masks=few)
    with pytest.raises(SpecError, match="device=gpu is not allowed"):
        model.predict(few, device="gpu")
    with pytest.warns(fk.FeaturekitWarning, match="1 image failed .*NaN"):
        assert model.predict(np.full((9, 9), np.nan))["predicted"].isna().all()


def test_the_command_prints_the_model_s_rows_and_reports_failures(model, saved, few, cli, tmp_path):
    expected = model.predict(few).filter(like="p_")
    (few / "torn.png").write_bytes((few / "clear.png").read_bytes()[:200])
    result = cli("predict", saved, few, code=3)
    assert "torn.png: it is a truncated" in result.stderr
    printed = pd.read_csv(io.StringIO(result.stdout))
    np.testing.assert_allclose(printed.filter(like="p_")[:3], expected, rtol=1e-12)
    assert printed["predicted"].isna().tolist() == [False, False, False, True]

    cli("predict", saved, few, "-o", tmp_path / "out.csv", code=3)
    assert (tmp_path / "out.csv").read_text("utf-8-sig") == result.stdout
    rows = json.loads(cli("predict", saved, few / "clear.png", "--json").stdout)["predictions"]
    assert rows[0]["p_clear"] == expected["p_clear"][0]
    cli("predict", saved, few / "torn.png", code=1)
    assert "exists and differs from any table file" in cli("predict", saved, few, "-o", saved, code=2).stderr
    assert "written as CSV" in cli("predict", saved, few, "-o", tmp_path / "table.xlsx", code=2).stderr
    assert "name it m.fkm" in cli("fit", "-o", tmp_path / "m.onnx", code=2).stderr
    with pytest.raises(fk.FeaturekitError, match="written as HDF5"):
        fk.load_model(saved).save(tmp_path / "model.pkl")


def test_a_file_name_is_no_formula(saved, few, cli):
    shutil.copy(few / "clear.png", few / "=SUM(1,2).png")
    assert next(csv.DictReader(io.StringIO(cli("predict", saved, few).stdout)))["id"] == "'=SUM(1,2).png"


def test_predict_imports_no_heavy_library(saved, few, tmp_path):
    script = (
        "import atexit, sys; from featurekit.commands import main; "
        "atexit.register(lambda: print({'sklearn', 'pandas', 'xgboost', 'torch', 'matplotlib'} & set(sys.modules)));"
        "main()"
    )
    command = [sys.executable, "-c", script, "predict", saved, few / "clear.png"]
    lines = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines[1].split(",")[1] == "clear"
    assert lines[2] == "set()"
    assert not (tmp_path / "featurekit-store").exists()


def test_odd_pictures_are_flagged_and_new_chests_are_not(model, saved, cli, tmp_path):
    chests = [draw_phantom(CLASSES[number % 3], (5, number), size=128).image for number in range(21)]
    assert model.predict(chests)["unusual"].sum() <= 2
    odd = {
        "noise": generator(0).integers(0, 256, (128, 128), np.uint8),
        "inverted": 255 - chests[0],
        "turned": np.rot90(chests[0]),
        "lettering": cv2.putText(np.zeros((128, 128), np.uint8), "L", (30, 100), 0, 4, 255, 8),
    }
    for name, image in odd.items():
        cv2.imwrite(tmp_path / f"{name}.png", image)
    assert "Unlike the training images (4 of 4)" in cli("predict", saved, tmp_path, "--as-is").stderr


def flagged(block, thumbnails, strata, *, of_chests=False):
    """Fit on the first 1,000 rows, and judge the rest."""
    novelty = Novelty.fit([block[:1000]], thumbnails[:1000], np.arange(1000), strata[:1000], 1, of_chests=of_chests)
    scalings = [Standardization.of(block[:1000])]
    return np.array([novelty(thumbnails[at], scalings, [block[at : at + 1]]) > 1 for at in range(1000, len(block))])


@pytest.fixture
def ordinary():
    """Features, thumbnails and the strata of a single class."""
    random = generator(0)
    block = random.exponential(size=(2500, 40)).astype(np.float32)
    thumbnails = (np.arange(16) * 8 + random.integers(0, 99, (2500, 16, 16))).astype(np.uint8)
    return block, thumbnails, np.ones((2500, 1), bool)


def test_about_one_ordinary_image_in_a_hundred_is_flagged(ordinary):
    assert 0.003 < flagged(*ordinary).mean() < 0.02


@pytest.mark.parametrize("of_chests", [False, True])
def test_a_few_bad_training_images_do_not_switch_the_flag_off(ordinary, of_chests):
    block, thumbnails, strata = ordinary
    bad = np.arange(2500) % 33 == 0
    block[bad] *= 8
    unusual = flagged(block, thumbnails, strata, of_chests=of_chests)
    assert unusual[bad[1000:]].all()
    assert unusual[~bad[1000:]].mean() < 0.02


def test_a_rare_and_varied_class_is_not_flagged_more_than_one_time_in_twenty(ordinary):
    block, thumbnails, _ = ordinary
    sick = np.arange(2500) % 10 == 0
    block[sick] = (block[sick] - 1) * 1.8 + 1
    assert flagged(block, thumbnails, np.column_stack([sick, ~sick]))[sick[1000:]].mean() < 0.05

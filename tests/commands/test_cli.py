import json
import shlex

import click
import numpy as np
import pandas as pd
import pytest
from makers import write
from PIL import Image
from seeds import draw_phantom

import featurekit as fk
from featurekit.commands import COMMANDS, inspection, train
from featurekit.features import registry

LBP = "lbp:size=64,grid=2"


def test_the_main_job(phantoms, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FEATUREKIT_STORE", raising=False)
    added = cli("add", phantoms, "--labels", phantoms / "labels.csv").stdout
    assert "clear 20, consolidation 20, ground-glass 20 (from column 'label')" in added
    assert "30 (from column 'patient_id')" in added
    assert json.loads(cli("extract", "--extractor", LBP, "--json").stdout)["sets"][0]["device"] == "cpu"
    shown = cli(
        "bench", "--grid", "all", "-c", "svm-rbf", "--metrics", "--by", "label", "--predictions", "p.csv"
    ).stdout
    result = fk.open("featurekit-store").last_run()
    assert f"balanced accuracy {result.headline.score:.3f}" in shown
    assert f"8×8 thumbnail scores {result.control.score:.3f}" in shown
    assert "specificity" in shown
    assert pd.read_csv("p.csv").predicted.tolist() == result.predictions().predicted.tolist()
    assert json.loads(cli("bench", "-c", "svm-rbf", "--json").stdout)["headline"]["low"] == result.headline.low

    monkeypatch.setenv("FEATUREKIT_STORE", str(tmp_path / "featurekit-store"))
    monkeypatch.chdir(phantoms)
    assert "60/60" in cli("info").stdout
    assert "made with device cpu" in cli("info", LBP).stdout
    assert "60 rows × 236 columns" in cli("export", LBP, "-o", tmp_path / "f.npz").stdout
    assert json.loads(cli("gc", "--dry-run", "--json").stdout)["rows"] == 0
    assert "0 damaged" in cli("verify").stdout


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("extract -e lpb", 2, "did you mean"),
        ("extract", 2, "Missing option"),
        ("add nowhere", 2, "'nowhere' does not exist"),
        ("bnech", 2, "No such command"),
        ("extract -e lbp", 1, "is not a store; run `featurekit add FOLDER`"),
        ("bench", 1, "is not a store"),
        ("bench --grid nowhere.toml", 1, "cannot read the grid nowhere.toml"),
        ("info", 1, "is not a store"),
        ("verify", 1, "is not a store"),
        ("gc", 1, "is not a store"),
        ("export lbp -o f.txt", 2, "cannot tell the format"),
    ],
)
def test_an_error_is_a_line_or_two_on_stderr(arguments, code, message, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FEATUREKIT_STORE", raising=False)
    result = cli(*arguments.split(), code=code)
    assert message in result.stderr
    assert len(result.stderr.splitlines()) <= 2
    assert result.stdout == ""
    assert list(tmp_path.iterdir()) == []


def test_add_says_when_near_duplicates_link_most_images(phantoms, store, cli, monkeypatch):
    monkeypatch.setattr("featurekit.datasets.dataset.oversized_group", lambda _: "One group holds most images.")
    assert "\nOne group holds most images." in cli("add", phantoms, "--store", store.path).stdout


def test_list_shows_everything_installed(cli):
    extractors = {each["name"]: each for each in json.loads(cli("list", "--json").stdout)["extractors"]}
    assert sorted(extractors) == registry.extractor_names()
    assert (extractors["lbp"]["columns"], extractors["lbp"]["keys"]) == (2891, {"radius": "2", "grid": "7"})
    assert [extractors[name]["columns"] for name in ("brisk", "pool252", "resnet50")] == [128, 252, 2048]
    assert "svm-chi2" in cli("list").stdout
    assert "doctor" in cli("--help").stdout


def test_every_option_has_help_and_the_examples_use_real_options():
    for command in (*COMMANDS, *train.train.commands.values()):
        options = [param for param in command.params if isinstance(param, click.Option)]
        assert all(option.help for option in options), command.name
        if command.epilog and not isinstance(command, click.Group):
            assert f" {command.name}" in command.epilog
            flags = {word for word in command.epilog.split() if word.startswith("-")}
            assert flags <= {flag for option in options for flag in option.opts}, command.name


def test_an_importance_of_exactly_zero_has_no_interval():
    assert inspection._importance_text(0, 0, 0) == "no change in the score"
    assert inspection._importance_text(0, -0.01, 0.01) == "0.000 (-0.010 to 0.010)"


def test_segment_keeps_sizes_stems_and_other_peoples_masks(tmp_path, cli):
    chest = draw_phantom("clear", 0)
    write(tmp_path / "in/a/x.jpg", chest.image[:, 8:-8])
    write(tmp_path / "in/blank.png", np.zeros((50, 50), np.uint8))
    drawn = write(tmp_path / "in/masks/blank.png", np.full((50, 50), 255, np.uint8))
    arguments = ["segment", tmp_path / "in", "-o", tmp_path / "in/masks", "--json"]
    assert "exists and differs" in json.loads(cli(*arguments, code=3).stdout)["failed"]["blank.png"]
    assert np.asarray(Image.open(drawn)).all()

    result = json.loads(cli(*arguments, "--overwrite").stdout)
    assert "blank.png" in result["doubtful"]
    assert np.asarray(Image.open(result["sheet"])).shape[1] == 2 * 192
    mask, lungs = np.asarray(Image.open(tmp_path / "in/masks/a/x.png")) == 255, chest.lungs[:, 8:-8]
    assert 2 * (mask & lungs).sum() / (mask.sum() + lungs.sum()) > 0.8
    assert (
        "would replace the images"
        in cli("segment", tmp_path / "in", "-o", tmp_path / "in", "--overwrite", code=1).stderr
    )


def test_the_demo_does_the_whole_job_and_says_that_it_is_synthetic(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("socket.socket.connect", None)  # no download
    shown = cli("demo", "-o", tmp_path, "--per-class", 10).stdout
    result = fk.open(tmp_path / "store").last_run()
    assert result.complete
    assert len(result.leaderboard) == 1
    assert result.cohorts()["on"].tolist() == ["validation", "external"]
    assert set(result.scores_by("sex")["value"]) == {"F", "M"}
    assert shlex.split(shown.splitlines()[-1]) == ["featurekit", "explore", "--store", str(tmp_path / "store")]
    for text in (shown, (tmp_path / "report.html").read_text("utf-8")):
        assert "synthetic" in text
        assert f"{result.headline.score:.3f}" in text


def test_run_finds_a_fault_before_it_extracts(phantoms, tmp_path, cli):
    store = ("--store", tmp_path / "store")
    assert "too few for 30-fold" in cli("run", phantoms, "--folds", 30, *store, code=1).stderr
    assert "ends in .html" in cli("run", phantoms, "-o", "report.pdf", *store, code=2).stderr
    assert fk.open(tmp_path / "store").info()["features"] == []

import json

from seeds import write_phantoms


def test_run_goes_from_two_folders_to_a_test_outside(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("featurekit.api.workflow._write_report", lambda *_, **__: "")  # the manual's pages draw it
    home, first, second = (write_phantoms(tmp_path / name, 6, size=32, seed=seed) for seed, name in enumerate("abc"))
    run = "run", home.parent, "--labels", home, "--group-column", "patient_id", "--store", tmp_path / "store", "--json"
    quick = "-e", "pixels:size=4", "-c", "ridge", "--folds", 2, "--target", "clear", "--specificity", 0.8
    outside = [["--external", first.parent], ["--external", second.parent, "--external-labels", second]]
    benches = [json.loads(cli(*run, *quick, *each).stdout)["bench"] for each in outside]
    assert [bench["headline"]["scored_on"] for bench in benches] == ["external", "external-2"]
    assert benches[0]["question"]["specificity"] == 0.8
    assert "another folder" in cli(*run, "--external", home.parent, code=2).stderr

"""The shipped detector on the real backbone, alone and in the default model."""

import numpy as np
import pandas as pd
import pytest
from makers import write
from PIL import Image
from seeds import draw_phantom
from sklearn.metrics import roc_auc_score

import featurekit as fk
from featurekit.extractors.lesions.detector import Detector
from featurekit.extractors.networks.network import Batches
from featurekit.features.spec import parse
from featurekit.images.decoding import read_image
from featurekit.images.prepare import prepare
from featurekit.support.errors import SpecError

pytestmark = [pytest.mark.weights, pytest.mark.usefixtures("dinov2")]


@pytest.mark.parametrize("key", ["mask=lungs", "size=448", "crop=none", "contrast=clahe"])
def test_images_that_the_detector_never_saw_are_refused(key):
    with pytest.raises(SpecError, match="never saw such images"):
        parse(f"lesions:{key}")


def test_a_file_that_is_no_detector_is_refused(tmp_path):
    (tmp_path / "other.onnx").write_text("text")
    with pytest.raises(fk.FeaturekitError, match="train lesions"):
        parse(f"lesions:path={tmp_path / 'other.onnx'}")


def test_it_shares_the_pass_of_chest_and_changes_no_value(tmp_path, monkeypatch):
    images = [draw_phantom("consolidation", number, size=96).image for number in range(2)]
    for number, image in enumerate(images):
        write(tmp_path / f"in/{number}.png", image)
    passes, attempt = [], Batches._attempt
    monkeypatch.setattr(Batches, "_attempt", lambda self, inputs: passes.append(len(inputs)) or attempt(self, inputs))
    store = fk.open(tmp_path / "store")
    fk.extract(tmp_path / "in", ["chest", "lesions"], store=store, device="cpu")
    assert sum(passes) == 2
    for spec in ("chest", "lesions"):
        np.testing.assert_array_equal(store.load(spec).X[0], fk.extractor(spec, device="cpu")(images[0]))


def test_training_films_are_recognised_in_any_size_and_format(shared, tmp_path):
    def recognised(folder, count):
        thumbnails = []
        for path in sorted((shared / "data" / folder / "images").iterdir())[:count]:
            Image.open(path).convert("L").resize((700, 600)).save(tmp_path / "copy.jpg", quality=70)
            thumbnails.append(prepare(read_image(tmp_path / "copy.jpg"), 64))
        return parse("lesions").recognised(np.array(thumbnails))

    assert recognised("tbx11k", 20).all()
    assert not recognised("masks_shenzhen", 20).any()


def test_a_training_film_is_scored_only_by_the_network_that_never_saw_it(shared, monkeypatch):
    networks, logits = [], Detector.logits

    def counting(self, *arguments):
        networks.append(len(result := logits(self, *arguments)))
        return result

    monkeypatch.setattr(Detector, "logits", counting)
    extractor = fk.extractor("lesions", device="cpu")
    for folder in ("tbx11k", "india"):
        extractor(min((shared / "data" / folder / "images").iterdir()))
    assert networks == [1, 5]


def test_the_default_model_on_tuberculosis(shared, cli, tmp_path, monkeypatch):
    """A dozen films of Shenzhen make a model that ranks New Delhi's, and that explains a film."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "featurekit.reporting.figures.chart.Chart.picture", lambda *_: b'<svg width="1pt" height="1pt"/>'
    )
    tables = {
        name: pd.read_csv(shared / "data" / name / "manifest.csv").groupby("label").head(count)
        for name, count in (("masks_shenzhen", 6), ("india", 8))
    }
    for file, label in tables["masks_shenzhen"][["file", "label"]].to_numpy():
        write(tmp_path / "films" / label / file.rpartition("/")[2], Image.open(shared / "data/masks_shenzhen" / file))
    seen = min((shared / "data/tbx11k/images").iterdir())
    write(tmp_path / "films/tuberculosis/seen.jpg", Image.open(seen).resize((600, 600)))

    assert fk.run("films", folds=2, device="cpu").bench.headline.features == "chest+lesions"
    report = (tmp_path / "report.html").read_text("utf-8")
    assert "1 image of “<bdi>main</bdi>” to be among the training images" in report
    assert "their dot product was added to it" in report

    model = fk.fit(audit=False)
    files = [shared / "data/india" / file for file in tables["india"]["file"]]
    with pytest.warns(fk.FeaturekitWarning, match="unlike the training images"):
        probabilities = model.predict(files, device="cpu")["p_tuberculosis"]
    assert roc_auc_score(tables["india"]["label"] == "tuberculosis", probabilities) > 0.8

    cli("predict", model.save("model.fkm"), seen, "--explain", "heat", "--device", "cpu")
    box = pd.read_csv("heat/boxes.csv").iloc[0]
    drawn = pd.read_csv(shared / "data/tbx11k/boxes.csv").query(f"file.str.endswith('{seen.name}')")
    across, down = box.x + box.width / 2 - drawn.x, box.y + box.height / 2 - drawn.y
    assert (across.between(0, drawn.width) & down.between(0, drawn.height)).any()
    caption = repr(model.explain(seen, device="cpu"))
    assert "the model's threshold" in caption
    assert "of the evidence" not in caption

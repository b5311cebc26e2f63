import csv
import hashlib
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import onnx.parser
import pytest
import skimage.data
from seeds import draw_phantom, generator

from featurekit.extractors.lungs import segmenters
from featurekit.features import registry
from featurekit.images.prepare import prepare
from featurekit.support.errors import FeaturekitError
from featurekit.support.hashing import file_key
from featurekit.training.files import read_notes
from featurekit.training.pairs import MaskedFolder, dice, read_pairs, score
from featurekit.training.relabel import relabel

SETS = {"masks_covid_v7": "lungs", "masks_paediatric_v7": "lungs", "masks_shenzhen": "lung-fields"}


@pytest.fixture(scope="module", params=["lungs", "lung-fields"])
def shipped(request):
    return registry.segmenter(request.param)


@pytest.fixture(scope="module")
def chests():
    return [draw_phantom("ground-glass", patient) for patient in range(6)]


def model_file(folder, graph):
    path = folder / "model.onnx"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> {graph}'), path)
    return str(path)


def test_a_shipped_model_is_small_and_named_by_its_bytes(shipped):
    data = shipped.path.read_bytes()
    assert len(data) <= 8e6
    assert shipped.fingerprint() == hashlib.sha256(data).hexdigest()
    assert b"site-packages" not in data


def test_phantom_lungs_are_found(shipped, chests):
    for chest in chests:
        mask = shipped(prepare(chest.image, 256))
        assert (mask.dtype, mask.shape, mask.flags.c_contiguous) == (bool, (256, 256), True)
        assert dice(mask, chest.lungs) > 0.8
        assert shipped.doubt(mask) is None


@pytest.mark.parametrize("picture", ["blank", "ramp", "noise", "camera", "coins"])
def test_what_is_no_chest_is_doubted(shipped, picture):
    made = {
        "blank": np.zeros((8, 8)),
        "ramp": np.tile(np.arange(256.0), (256, 1)),
        "noise": generator(0).random((256, 256)),
    }
    pixels = made[picture] if picture in made else getattr(skimage.data, picture)()
    assert shipped.doubt(shipped(prepare(pixels, 256))) is not None


def test_threads_get_the_same_masks_from_an_unopened_model(shipped, chests):
    images = [chest.image for chest in chests] * 2
    with ThreadPoolExecutor(4) as pool:
        masks = list(pool.map(type(shipped)(), images))
    assert np.array_equal(masks, [shipped(image) for image in images])


def test_only_lungs_takes_in_the_heart(chests):
    lungs, fields = registry.segmenter("lungs"), registry.segmenter("lung-fields")
    assert all(lungs(chest.image).sum() > 1.05 * fields(chest.image).sum() for chest in chests)


def test_a_map_is_enlarged_thresholded_and_cleaned(tmp_path):
    pool = "AveragePool<kernel_shape=[4,4], strides=[4,4]>"
    path = model_file(tmp_path, f"g (float[1,1,256,256] x) => (float[1,1,64,64] y) {{y = {pool}(x)}}")
    image = np.zeros((256, 256), np.uint8)
    image[:, 32:96] = image[:, 160:224] = 255
    expected = image > 0
    image[120:136, 56:72], image[8:16, 120:128] = 0, 255
    assert np.array_equal(registry.segmenter(path)(image), expected)


def test_a_file_that_is_no_model_is_refused_on_first_use(tmp_path):
    (tmp_path / "checkpoint.pt").write_bytes(b"PK not a model")
    segmenter = registry.segmenter(str(tmp_path / "checkpoint.pt"))
    with pytest.raises(FeaturekitError, match=r"checkpoint\.pt does not load"):
        segmenter(np.zeros((256, 256), np.uint8))


def test_another_kind_of_model_is_refused(tmp_path):
    path = model_file(tmp_path, "g (float[1,3,224,224] x) => (float[1,3,224,224] y) {y = Relu(x)}")
    with pytest.raises(FeaturekitError, match="is not a segmenter"):
        registry.segmenter(path)(np.zeros((256, 256), np.uint8))


def test_relabelling_takes_a_part_from_each_drawn_mask(drawn, tmp_path):
    relabel(registry.segmenter("lung-fields").path, drawn / "images", drawn / "masks", tmp_path / "new")
    before, after = (
        read_pairs([MaskedFolder(drawn / "images", masks)]) for masks in (drawn / "masks", tmp_path / "new")
    )
    for old, new in zip(before, after, strict=True):
        assert 0.5 < new.mask.sum() / old.mask.sum() < 1
        assert not (new.mask & (cv2.dilate(old.mask.view(np.uint8), None) == 0)).any()


def test_held_out_patients_and_no_derivatives_images_were_never_trained_on(shipped, shared):
    roles = {role: set(keys.split()) for role, keys in read_notes(shipped.path).items()}
    patients = {role: set() for role in roles}
    for name in SETS:
        with (shared / "data" / name / "manifest.csv").open() as file:
            for row in csv.DictReader(file):
                key = file_key(shared / "data" / name / row["file"])[:12]
                played = [role for role, keys in roles.items() if key in keys]
                assert len(played) == ("-ND" not in row.get("licence", ""))
                for role in played:
                    patients[role].add(row["patient_id"])
    assert patients["test"].isdisjoint(patients["train"] | patients["validation"])


@pytest.mark.parametrize("name", SETS)
@pytest.mark.filterwarnings("ignore:.*doubtful mask")  # a few of the published masks are ragged
def test_the_model_card_gives_the_dice_on_held_out_patients(shared, name):
    segmenter = registry.segmenter(SETS[name])
    held_out = read_notes(segmenter.path)["test"].split()
    pairs = read_pairs([MaskedFolder(shared / "data" / name / "images", shared / "data" / name / "masks")])
    scores = [score(segmenter, pair) for pair in pairs if pair.key in held_out]
    card = segmenter.path.with_name("MODEL_CARD.md").read_text(encoding="utf-8")
    assert f"| `{SETS[name]}` | `{name}` | {len(scores)} | {np.mean(scores):.3f} " in card
    assert np.mean(scores) >= 0.955


def test_threads_that_start_together_open_the_model_once(monkeypatch):
    opened, real = [], segmenters.open_session

    def slowly(*arguments):
        opened.append(arguments)
        time.sleep(0.05)
        return real(*arguments)

    monkeypatch.setattr(segmenters, "open_session", slowly)
    with ThreadPoolExecutor(4) as pool:
        masks = list(pool.map(segmenters.Lungs(), np.zeros((4, 256, 256), np.uint8)))
    assert (len(masks), len(opened)) == (4, 1)

"""From files to features: depth, spacing, and the peers on real radiographs."""

import json
import os
import re
import subprocess

import numpy as np
import pydicom
import pytest
from makers import dicom, write
from manual import ROOT
from numpy.testing import assert_array_equal
from radiomics import definitions
from radiomics.measuring import part
from reports import full_methods
from seeds import draw_phantom, generator, write_phantoms

import featurekit as fk
from featurekit.features.registry import segmenter
from featurekit.images.prepare import prepare, resize_mask
from featurekit.reporting.study import load_study

OWN_LEVELS = "radiomics:size=0,contrast=none"


def features(spec, image, mask=None):
    extractor = fk.extractor(spec)
    names = [name.removeprefix("radiomics_") for name in extractor.get_feature_names_out()]
    return dict(zip(names, extractor(image, mask).tolist(), strict=True))


def write_dicom(path, pixels, **elements):
    path.write_bytes(dicom(pixels, **elements))
    return path


def test_files_give_their_own_levels(tmp_path):
    pixels = generator().integers(100, 4000, (20, 30), np.uint16)
    mask = np.pad(np.ones((14, 20), bool), [(3, 3), (5, 5)])
    expected = definitions.features(pixels, mask, bin_width=25)
    for image in (pixels, write(tmp_path / "a.png", pixels), write_dicom(tmp_path / "a.dcm", pixels)):
        assert part(features(f"{OWN_LEVELS},bin_width=25", image, mask), expected) == pytest.approx(expected, rel=1e-6)


def test_the_default_is_the_same_at_any_depth(tmp_path):
    chest = draw_phantom("consolidation", 0, size=96)
    deep = chest.image.astype(np.uint16)
    files = [write(tmp_path / "8.png", chest.image), write(tmp_path / "16.png", deep * 257)]
    files += [write(tmp_path / "10.png", deep * 4 + 3), write_dicom(tmp_path / "12.dcm", deep * 16)]
    files += [write_dicom(tmp_path / "inverse.dcm", 4095 - deep * 16, photometric="MONOCHROME1")]
    first, *others = (fk.extractor("radiomics")(file, chest.lungs) for file in files)
    assert_array_equal(others, [first] * len(others))


def test_stretching_moves_no_pixel_to_another_bin():
    for number in range(12):
        pixels = generator(number).integers(number, 64 + 33 * number, (30, 30), np.uint16)
        mask = pixels <= 32 * (number + 1) + number  # so that whole levels lie on every edge
        own, stretched = (features(f"{spec},families=ih", pixels, mask) for spec in (OWN_LEVELS, "radiomics:size=0"))
        assert stretched == own


@pytest.mark.parametrize("size", [0, 120])
def test_shape_is_in_millimetres_at_any_size(tmp_path, size):
    file = write_dicom(tmp_path / "a.dcm", generator().integers(0, 4096, (40, 60), np.uint16), PixelSpacing=[0.5, 0.2])
    shape = features(f"radiomics:size={size},families=shape", file, np.pad(np.ones((20, 20), bool), [(10,), (20,)]))
    assert shape["shape_area"] == pytest.approx(10 * 4, rel=0.01)
    assert (shape["shape_major_axis"], shape["shape_minor_axis"]) == pytest.approx(np.divide([40, 16], 12**0.5), 0.01)


@pytest.fixture
def radiographs(shared, tmp_path):
    """Two deep radiographs as 12-bit DICOM files, each with its lung mask, and saved again for the peers."""
    lungs, cases = segmenter("lungs"), []
    for name, step, shift in (("RG1_J2KI", 3, 3), ("gdcm-CR-MONO1-10-chest", 1, 0)):
        stored = pydicom.dcmread(shared / f"data/real_files/dicom/{name}.dcm").pixel_array
        image = np.uint16(4095 - (stored[::step, ::step] >> shift))
        mask = resize_mask(lungs(prepare(image, lungs.size)), image.shape)
        np.savez(tmp_path / f"{name}.npz", image=image, mask=mask, spacing=[0.6, 0.6])
        cases.append((write_dicom(tmp_path / f"{name}.dcm", image, PixelSpacing=[0.6, 0.6]), mask))
    return cases


def python_of(peer):
    return os.environ.get(f"FEATUREKIT_{peer.upper()}_PYTHON")


def needs(peer):
    return pytest.mark.skipif(not python_of(peer), reason=f"FEATUREKIT_{peer.upper()}_PYTHON is not set")


def compared(peer, radiographs, settings):
    """Our features and the peer's, for each radiograph."""
    files = [file.with_suffix(".npz") for file, _ in radiographs]
    command = [python_of(peer), ROOT / "benchmarks/radiomics_peers.py", peer, json.dumps(settings), *files]
    results = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])
    spec = ",".join([OWN_LEVELS, *(f"{key}={value}" for key, value in settings.items())])
    return [(features(spec, *case), result["features"]) for case, result in zip(radiographs, results, strict=True)]


@needs("mirp")
@pytest.mark.parametrize("settings", [{"bins": 32}, {"bin_width": 25, "directions": "averaged"}], ids=str)
def test_against_mirp(radiographs, settings):
    for ours, theirs in compared("mirp", radiographs, settings):
        theirs = {re.sub("_(d1|2d|fb[ns])_.*", "", name): value for name, value in theirs.items()}
        assert len(theirs) == 136
        assert part(ours, theirs) == pytest.approx(theirs, rel=1e-6)


def pyradiomics_names():
    """Our name for each of its features, from the manual's tables."""
    names = {}
    for line in (ROOT / "docs/radiomics.md").read_text("utf-8").partition("## PyRadiomics' names")[2].splitlines():
        if line.startswith("| `"):
            family, theirs, pairs = (cell.strip("` ") for cell in line.strip("|").split("|"))
            for tag, name in re.findall(r"`(\w+)` ([A-Z\d]\w+)", f"`{pairs}"):
                names[f"original_{theirs}_{name}"] = f"{family}_{tag}"
    return names


def test_the_manual_names_real_columns():
    names = pyradiomics_names()
    assert len(names) == 100
    assert set(names.values()) < set(features("radiomics", np.eye(8)))


@needs("pyradiomics")
@pytest.mark.parametrize("directions", ["merged", "averaged"])
def test_against_pyradiomics(radiographs, directions):
    for ours, theirs in compared("pyradiomics", radiographs, {"directions": directions}):
        theirs["original_firstorder_Kurtosis"] -= 3
        expected = {tag: theirs[name] for name, tag in pyradiomics_names().items()}
        assert part(ours, expected) == pytest.approx(expected, rel=1e-6)


def test_the_methods_text_claims_no_8_bits(tmp_path):
    write_phantoms(tmp_path / "images", 4, size=64)
    store, specs = fk.open(tmp_path / "store"), ["radiomics:size=64,per_lung=true", OWN_LEVELS]
    fk.extract(tmp_path / "images", specs, store=store)
    for spec, fact in zip(specs, ("without rounding and measured inside masks", "own grey levels"), strict=True):
        fk.bench(store, features=spec, classifiers="softmax", folds=2, control=False)
        text = full_methods(load_study(store.archive, audit=False, jobs=1, progress=False))
        assert fact in text
        assert "8 bits" not in text

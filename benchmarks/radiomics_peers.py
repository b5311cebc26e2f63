"""`PYTHON radiomics_peers.py PEER SETTINGS FILE...` prints a peer's features and time for each `.npz` file, as JSON.

Each peer needs an environment of its own, so this imports nothing of featurekit. A file holds `image` and `mask`, and
may hold `spacing`. SETTINGS is JSON: `rounds`, and any of featurekit's `bins`, `bin_width` and `directions`.
"""

import json
import logging
import sys
import time

import numpy as np

INTERPRETERS = {"mirp": "FEATUREKIT_MIRP_PYTHON", "pyradiomics": "FEATUREKIT_PYRADIOMICS_PYTHON"}
"""The environment variable that names each peer's Python."""


def mirp(image, mask, spacing, bins=32, bin_width=None, directions="merged"):
    """Its intensity and texture features. It has no shape in two dimensions."""
    from mirp import extract_features

    if bin_width is None:
        binning = {"base_discretisation_method": "fixed_bin_number", "base_discretisation_n_bins": bins}
    else:
        binning = {"base_discretisation_method": "fixed_bin_size", "base_discretisation_bin_width": float(bin_width)}
        binning["resegmentation_intensity_range"] = [float(image[mask].min()), np.nan]
    method = {"merged": "2d_slice_merge", "averaged": "2d_average"}[directions]

    def run():
        [table] = extract_features(
            image=image,
            mask=mask.astype(np.uint8),
            by_slice=True,
            base_feature_families=["statistics", "ih", "glcm", "glrlm", "glszm", "gldzm", "ngtdm", "ngldm"],
            glcm_spatial_method=method,
            glrlm_spatial_method=method,
            **binning,
        )
        return {name: table[name].iloc[0] for name in table if not name.startswith(("sample_", "image_"))}

    return run


def pyradiomics(image, mask, spacing, bins=32, directions="averaged"):
    """Its 102 features in two dimensions."""
    import SimpleITK
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    weighting = {"merged": "no_weighting", "averaged": None}[directions]
    # With force2D it would take the rows of a flat image for slices, and look along them alone.
    extractor = RadiomicsFeatureExtractor(binCount=bins, weightingNorm=weighting, additionalInfo=False)
    extractor.disableAllFeatures()
    for family in ("shape2D", "firstorder", "glcm", "glrlm", "glszm", "gldm", "ngtdm"):
        extractor.enableFeatureClassByName(family)
    pictures = [SimpleITK.GetImageFromArray(array) for array in (image, mask.astype(np.uint8))]
    for picture in pictures:
        picture.SetSpacing(spacing[::-1])
    return lambda: extractor.execute(*pictures)


def measure(peer, path, rounds=1, **settings):
    with np.load(path) as file:
        run = peer(file["image"].astype(float), file["mask"], file.get("spacing", np.ones(2)).tolist(), **settings)
    times = []
    for _ in range(rounds):
        began = time.process_time()
        features = run()
        times.append(time.process_time() - began)
    return {"seconds": min(times), "features": {name: float(value) for name, value in features.items()}}


if __name__ == "__main__":
    logging.disable()
    name, settings, *paths = sys.argv[1:]
    peer = {"mirp": mirp, "pyradiomics": pyradiomics}[name]
    print(json.dumps([measure(peer, path, **json.loads(settings)) for path in paths]))

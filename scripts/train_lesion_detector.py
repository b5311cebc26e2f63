"""Train the detector that ships as `lesions`.

    python scripts/train_lesion_detector.py DATA extractors/lesions/lesions.onnx

DATA holds `tbx11k` and `rsna`, each with its images, a `manifest.csv` and a `boxes.csv`. RSNA's normal films are added
to its boxes as rows without coordinates. Its other abnormal films are left out, since their lesions have no boxes.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd

import featurekit as fk


def main(data, output):
    tbx11k, rsna = data / "tbx11k", data / "rsna"
    films = pd.read_csv(rsna / "manifest.csv")
    boxes = pd.concat([pd.read_csv(rsna / "boxes.csv"), films.loc[films["label"] == "normal", ["file"]]])
    scratch = Path(tempfile.mkdtemp(prefix="featurekit-"))
    boxes.to_csv(scratch / "rsna.csv", index=False)
    trained = fk.train_lesions(
        [tbx11k / "boxes.csv", scratch / "rsna.csv"],
        scratch / "lesions.onnx",
        images=[tbx11k, rsna],
        kind=["tuberculosis", "opacity"],
    )
    print(trained)
    shutil.copyfile(trained.path, output)  # the contact sheet shows patients, so it stays out of the package


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

"""Phantoms whose table has an age that gives the class away, and a sex that does not."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from seeds import generator

import featurekit as fk


@dataclass
class Clinic:
    store: fk.Store
    path: Path
    frame: pd.DataFrame
    """In the order of the dataset's images."""

    def save(self, frame):
        frame.to_csv(self.path, index=False)


def add_clinic(store, folder, path, name="main", sexes="FM"):
    frame = pd.read_csv(folder / "labels.csv")[["file", "label", "patient_id"]].sort_values("file", ignore_index=True)
    classes = frame["label"].astype("category").cat.codes
    frame["Patient Age"] = (20.0 + 30 * classes + generator().integers(0, 4, len(frame))).mask(frame.index == 30)
    frame["sex"] = np.resize(list(sexes), len(frame))
    frame["patient_id"] = name + frame["patient_id"].astype(str)
    clinic = Clinic(store, path, frame)
    clinic.save(frame)
    store.add(folder, labels=path, name=name, jobs=1)
    return clinic

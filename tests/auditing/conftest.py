import shutil

import pandas as pd
import pytest

import featurekit as fk


@pytest.fixture(scope="session")
def audited(phantoms, tmp_path_factory):
    """A store of the clean phantoms, with their masks and controls cached, and its audit. Do not change it."""
    store = fk.open(tmp_path_factory.mktemp("audited") / "store")
    store.add(phantoms, labels=phantoms / "labels.csv", jobs=1)
    return store, fk.audit(store, jobs=1)


@pytest.fixture
def folder(phantoms, tmp_path):
    """A copy of the phantoms that this test may change."""
    return shutil.copytree(phantoms, tmp_path / "images")


@pytest.fixture
def warm(audited, tmp_path):
    """A copy of the audited store."""
    return fk.open(shutil.copytree(audited[0].path, tmp_path / "store"))


@pytest.fixture
def audit_of(warm):
    """Audit a folder as `main`, and give its findings by kind, or by `kind/subject`."""

    def run(folder, asked=None, **options):
        warm.add(folder, replace=True, jobs=1, **options)
        findings = fk.audit(warm, jobs=1, **asked or {}).findings
        return {"/".join(filter(None, [finding.kind, finding.subject])): finding for finding in findings}

    return run


@pytest.fixture
def with_columns(phantoms, tmp_path, audit_of):
    """Audit the phantoms with more or other columns in their table."""

    def run(asked=None, **columns):
        pd.read_csv(phantoms / "labels.csv").assign(**columns).to_csv(tmp_path / "table.csv", index=False)
        return audit_of(phantoms, asked, labels=tmp_path / "table.csv")

    return run

"""An install brings nothing that the package does not use."""

import ast
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from sources import ROOT, import_statements, source_files


def imported_packages():
    for node in (node for path in source_files() for node in import_statements(path)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif not node.level:
            yield node.module.partition(".")[0]


def test_every_runtime_dependency_is_imported():
    owners = packages_distributions()
    used = {canonicalize_name(owner) for package in imported_packages() for owner in owners.get(package, ())}
    listed = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"])
    needed = {canonicalize_name(each.name) for each in listed if not each.marker or each.marker.evaluate()}
    assert "numpy" in needed
    assert needed - used == set()


def test_a_wheel_holds_every_package():
    """An editable install finds a folder that pyproject.toml leaves out, so no other test would."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
    folders = {
        ".".join([package, *file.parent.relative_to(ROOT / folder).parts])
        for package, folder in settings["package-dir"].items()
        for file in source_files(folder)
    }
    assert folders == set(settings["packages"])


def test_the_pydicom_that_stalls_offline_is_excluded():
    listed = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"])
    [versions] = [requirement.specifier for requirement in listed if requirement.name == "pydicom"]
    assert list(versions.filter(["3.0.0", "3.0.1"])) == ["3.0.1"]

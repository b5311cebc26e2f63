"""Imports run one way, and nothing heavy loads before it is needed."""

import ast
import re
import subprocess
import sys
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from importlib.util import resolve_name

from sources import FOLDERS, ROOT, class_names, import_statements, source_files

PACKAGES = [
    *("store", "support", "plugin", "extractors", "images", "datasets", "features", "learning", "evaluation", "model"),
    *("auditing", "reviewing", "reporting", "training", "recipes", "api", "explorer"),
    *("__init__", "commands", "__main__"),
]
"""Each imports only those before it. Any of them may use `migrations`, which has a module for each that needs one."""


def imports(folder, package):
    """Each module under a folder, and the absolute name of everything that it imports."""
    for path in source_files(folder):
        parent = ".".join([package, *path.relative_to(ROOT / folder).parts[:-1]])
        for node in import_statements(path):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name) for alias in node.names)
            else:
                base = resolve_name("." * node.level + (node.module or ""), parent)
                yield from ((path, f"{base}.{alias.name}") for alias in node.names)


def ours(folder, package, allowed):
    found = list(imports(folder, package))
    assert found
    return [(path, name) for path, name in found if name.startswith("featurekit") and not name.startswith(allowed)]


def test_the_store_imports_nothing_of_ours_but_the_base_of_its_errors():
    assert ours("store", "featurekit.store", ("featurekit.store.", "featurekit.support.errors.FeaturekitError")) == []


def test_built_in_extractors_import_only_the_plugin_interface_and_what_lies_below_it():
    """`test_no_package_imports_a_later_one` keeps them to the migrations that need nothing deeper."""
    packages = ("extractors", "plugin", "support", "migrations")
    allowed = (
        *(f"featurekit.{name}." for name in packages),
        "featurekit.store.publishing",
        "featurekit.store.StoreError",
    )
    assert ours("extractors", "featurekit.extractors", allowed) == []


def test_the_manual_names_all_that_the_plugin_interface_passes_on():
    manual = (ROOT / "docs/plugins.md").read_text("utf-8")
    nodes = ast.parse((ROOT / "featurekit/plugin.py").read_text("utf-8")).body
    passed_on = [alias.asname for node in nodes if isinstance(node, ast.ImportFrom) for alias in node.names]
    assert [name for name in filter(None, passed_on) if not re.search(rf"`(with )?{name}\b", manual)] == []


def test_the_core_reaches_plugins_only_through_the_registry():
    assert [pair for pair in imports("featurekit", "featurekit") if pair[1].startswith("featurekit.extractors")] == []


def graph():
    """Every module, and those of ours that it imports: at its top, inside a function, or only for types."""
    needs = defaultdict(set)
    for folder in FOLDERS:
        for path, name in imports(folder, "featurekit" if folder == "featurekit" else f"featurekit.{folder}"):
            needs[path.relative_to(ROOT).with_suffix("").as_posix().removeprefix("featurekit/")].add(name)
    modules = {f"featurekit/{path}".removesuffix("/__init__").replace("/", "."): path for path in needs}

    def home(name):
        return modules.get(name) or modules.get(name.rpartition(".")[0])

    return {path: set(map(home, names)) - {None, path} for path, names in needs.items()}


def test_no_package_imports_a_later_one():
    modules = graph()

    def depth(path):
        if path == "support/errors":  # the store derives its errors from these
            return 0
        if path.startswith("migrations/"):  # it is as deep as the deepest module that it needs
            return max(map(depth, modules.get(path, ())), default=0)
        return PACKAGES.index(path.split("/")[0])

    assert [(path, other) for path, others in modules.items() for other in others if depth(other) > depth(path)] == []


def test_there_is_no_cycle():
    modules = graph()
    assert set(TopologicalSorter(modules).static_order()) == set(modules)


def test_only_the_plugin_interface_lies_outside_the_packages():
    assert [path.name for path in (ROOT / "featurekit").glob("[!_]*.py")] == ["plugin.py"]


def test_no_public_class_name_is_used_twice():
    names = Counter(name for path in source_files() for name in class_names(path) if not name.startswith("_"))
    assert [name for name, count in names.items() if count > 1] == []


def test_only_training_imports_torch():
    everything = [*imports("featurekit", "featurekit"), *imports("extractors", "featurekit.extractors")]
    users = {path for path, name in everything if name.split(".")[0] in ("torch", "timm")}
    assert {path.relative_to(ROOT).parts[1] for path in users} == {"training"}


def loaded(code):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr.split()
    )


def test_help_imports_nothing_heavy():
    modules = loaded("from featurekit.commands import main; main(['--help'])")
    assert "featurekit.commands.bench" in modules
    assert not modules & {"numpy", "cv2", "h5py", "pandas", "sklearn", "numba", "onnxruntime", "xgboost", "torch"}


def test_finished_work_imports_no_engine(store):
    modules = loaded(f"import featurekit as fk; fk.extract(None, 'lbp:size=64,grid=2', store={str(store.path)!r})")
    assert not modules & {"pandas", "scipy", "sklearn", "numba", "onnxruntime", "xgboost", "torch", "matplotlib"}


def test_telemetry_is_off_before_the_runtime_loads():
    switch = "os.environ['ORT_DISABLE_TELEMETRY']"
    code = f"import os; del {switch}; import featurekit; assert {switch} == '1'"
    assert "onnxruntime" not in loaded(code)

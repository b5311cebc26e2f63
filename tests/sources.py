"""The imports and the classes of the project's own source files. Each file is parsed once."""

import ast
from functools import cache

from manual import ROOT

FOLDERS = ("featurekit", "extractors", "store")


def source_files(*folders):
    return [path for folder in folders or FOLDERS for path in (ROOT / folder).rglob("*.py")]


@cache
def _outline(path):
    module = ast.parse(path.read_text("utf-8"))
    statements = [node for node in ast.walk(module) if isinstance(node, ast.Import | ast.ImportFrom)]
    return statements, [node.name for node in module.body if isinstance(node, ast.ClassDef)]


def import_statements(path):
    return _outline(path)[0]


def class_names(path):
    return _outline(path)[1]

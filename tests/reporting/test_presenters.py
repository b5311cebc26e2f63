"""Only the presenters know which task a study has."""

import ast
from pathlib import Path

import jinja2
import pytest
from jinja2 import nodes

from featurekit.learning.targets import KINDS
from featurekit.reporting.presenters import PRESENTERS, presenter_for

REPORTING = Path(__file__).parents[2] / "featurekit" / "reporting"
TASK_FLAGS = {"ndim", "has_threshold", "calibration_reorders"}
"""Attributes whose only use in a report would be to tell tasks apart."""
TASK_VALUES = {"task", "classes", "scored_names", "outputs"}
"""Attributes that may be shown or iterated over, but not tested."""


def is_task_value(node):
    """Recognise `target.classes` and the like, also inside `len` or `bool`."""
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("len", "bool"):
        return is_task_value(node.args[0])
    return isinstance(node, ast.Attribute) and node.attr in TASK_VALUES


def conditions(node):
    """List the expressions on which a node makes a choice."""
    match node:
        case ast.If(test=value) | ast.IfExp(test=value) | ast.Match(subject=value) | ast.Subscript(slice=value):
            return [value]
        case ast.UnaryOp(op=ast.Not(), operand=value) | ast.Call(func=ast.Name(id="bool"), args=[value]):
            return [value]
        case ast.BoolOp(values=values) | ast.comprehension(ifs=values):
            return values
        case ast.Compare(left=value, comparators=[ast.Constant()]):
            return [value]
    return []


def is_task_branch(node):
    match node:
        case ast.Call(func=ast.Name(id="isinstance" | "issubclass"), args=[_, kinds]):
            return "Target" in ast.unparse(kinds)
        case ast.Attribute(attr=name):
            return name in TASK_FLAGS
        case ast.Constant(value=value):
            return value in KINDS
    return any(map(is_task_value, conditions(node)))


def task_branches(source):
    return [ast.unparse(node) for node in ast.walk(ast.parse(source)) if is_task_branch(node)]


@pytest.mark.parametrize(
    "source",
    [
        "isinstance(target, BinaryTarget | RegressionTarget)",
        "target.task == 'binary'",
        "FIGURES[target.task]",
        "{'regression': 1}",
        "y.ndim",
        "a if plan.classes else b",
        "not target.classes",
        "target.has_threshold",
        "len(target.scored_names) > 1",
    ],
)
def test_every_spelling_of_a_branch_is_recognised(source):
    assert task_branches(source)


def test_no_module_outside_the_presenters_branches_on_the_task():
    paths = [path for path in REPORTING.rglob("*.py") if path.parent.name != "presenters"]
    assert paths
    assert [(path.name, branch) for path in paths for branch in task_branches(path.read_text("utf-8"))] == []


def test_no_template_reads_the_task():
    paths = list(REPORTING.glob("templates/*.html"))
    assert paths
    for path in paths:
        template = jinja2.Environment().parse(path.read_text("utf-8"))
        assert not {node.attr for node in template.find_all(nodes.Getattr)} & (TASK_FLAGS | TASK_VALUES), path.name
        assert not {node.value for node in template.find_all(nodes.Const)} & set(KINDS), path.name


def test_every_task_has_a_complete_presenter():
    assert set(PRESENTERS) == set(KINDS)
    for task, kind in KINDS.items():
        presenter = presenter_for(kind(["a", "b"]))  # an abstract method that is left out raises here
        assert type(presenter) is PRESENTERS[task]
        assert presenter.figures.drawers()

"""Settings for building the manual: `sphinx-build -W -E -c docs . build/manual`, in the root of the repository.

The root is the source folder, so that links to the README, the model cards and source files work both on the site and
in the plain files. The pages hold no Sphinx directives, which a plain reader would see as clutter. The sidebar and the
generated references are appended to them here.
"""

import inspect
import re
from pathlib import Path

import click
from sphinx.application import Sphinx

import featurekit as fk

project = "featurekit"
author = "The featurekit maintainers"
release = fk.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]
root_doc = "docs/index"
source_suffix = {".md": "markdown"}
include_patterns = ["docs/*.md", "README.md", "CONTRIBUTING.md", "CHANGELOG.md", "**/MODEL_CARD.md"]
exclude_patterns = [".*", "build", "dist", "featurekit-*"]
myst_heading_anchors = 4

default_role = "literal"  # docstrings put code between single backticks
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the types
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
smartquotes = False  # it would turn the two hyphens of an option into a dash
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"featurekit {release}"
html_copy_source = False
html_show_copyright = False

RETURNED_CLASSES = [
    "featurekit.api.workflow.RunResult",
    "featurekit.features.extraction.engine.Extraction",
    "featurekit.auditing.check_results.CheckResult",
    "featurekit.api.corrections.Corrections",
    "featurekit.model.explaining.Explanation",
    "featurekit.api.recipe_result.RecipeResult",
    "featurekit.api.train_cnn.TrainedNetwork",
    "featurekit.api.train_lesions.TrainedDetector",
]
"""Classes that users receive from a call, but never import."""


def _rst(text: str) -> str:
    return f"\n```{{eval-rst}}\n{text}\n```\n"


def _sidebar(index: str) -> str:
    """Return a hidden table of contents for each section of the index, with the pages that its table links to."""
    trees = []
    for section in index.split("\n## ")[1:]:
        caption = section.partition("\n")[0]
        links = re.findall(r"^\| \[(.+?)\]\((.+?)\.md\)", section, re.MULTILINE)
        if links:
            entries = "\n".join(f"   {title} <{page}>" for title, page in links)
            trees.append(_rst(f".. toctree::\n   :hidden:\n   :caption: {caption}\n\n{entries}"))
    return "".join(trees)


def _python_reference() -> str:
    """Return the directives that document every public name, and the classes that they return."""
    functions, classes, errors = [], [], []
    for name in fk.__all__:
        item = getattr(fk, name)
        if not inspect.isclass(item):
            functions.append(f".. autofunction:: featurekit.{name}")
        elif issubclass(item, Exception):
            errors.append(f".. autoexception:: featurekit.{name}")
        else:
            signature = "" if item is fk.Store else "()"  # users construct no other class
            members = "path, summary" if item is fk.Dataset else ""  # its other methods are internal
            classes.append(f".. autoclass:: featurekit.{name}{signature}\n   :members: {members}")
    returned = [f".. autoclass:: {name}()\n   :members:" for name in RETURNED_CLASSES]
    sections = {"Functions": functions, "Classes": classes, "Returned objects": returned, "Errors": errors}
    return "".join(f"\n## {title}\n" + _rst("\n\n".join(lines)) for title, lines in sections.items())


def _append_directives(app: Sphinx, page: str, source: list[str]) -> None:
    if page == root_doc:
        source[0] += _sidebar(source[0])
    elif page == "docs/python-reference":
        source[0] += _python_reference()
    elif page == "docs/commands":
        source[0] += "\n## Commands\n" + _rst(
            ".. click:: featurekit.commands:main\n   :prog: featurekit\n   :nested: full"
        )


def _unlink_folders(app: Sphinx, page: str, source: list[str]) -> None:
    """Turn links to folders into plain text, because a site has no page for a folder."""
    here = Path(app.srcdir, page).parent
    source[0] = re.sub(
        r"\[([^\]]+)\]\(([\w./-]+)\)", lambda link: link[1] if (here / link[2]).is_dir() else link[0], source[0]
    )


def _show_examples_as_code(app: Sphinx, context: click.Context, lines: list[str]) -> None:
    """Set the example commands at the end of a command's help as a block of code."""
    examples = [line.lstrip("| ") for line in lines if line.lstrip("| ").startswith("featurekit ")]
    if examples:
        lines[:] = ["", ".. rubric:: Examples", "", ".. code-block:: sh", "", *(f"   {line}" for line in examples), ""]


def _restore_brackets(app: Sphinx, context: click.Context, lines: list[str]) -> None:
    """Restore the opening bracket that sphinx-click strips from a value such as `[COHORT:]FILE`."""
    lines[:] = [re.sub(r"^(\.\. option:: .* <)(\w+[:=]\])", r"\1[\2", line) for line in lines]


def _write_front_page(app: Sphinx, error: Exception | None) -> None:
    """Redirect the top of the site to the manual's index."""
    if error is None and app.builder.format == "html":
        redirect = f'<!doctype html><meta http-equiv="refresh" content="0; url={root_doc}.html">\n'
        Path(app.outdir, "index.html").write_text(redirect, "utf-8")


def setup(app: Sphinx) -> None:
    app.connect("source-read", _append_directives)
    app.connect("source-read", _unlink_folders)
    app.connect("sphinx-click-process-epilog", _show_examples_as_code)
    app.connect("sphinx-click-process-options", _restore_brackets)
    app.connect("build-finished", _write_front_page)

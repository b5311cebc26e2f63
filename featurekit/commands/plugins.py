"""Describe what is installed, in a form that JSON can hold."""

import dataclasses
import inspect
from contextlib import suppress
from typing import Any

from ..features import registry
from ..features.spec import PROVIDED, format_value
from ..learning.estimators import ESTIMATORS
from ..plugin import Extractor
from ..support.errors import FeaturekitError


def offerings() -> dict[str, Any]:
    """The installed extractors, groups, masks and classifiers."""
    extractors = [_describe_extractor(registry.extractor_class(name)) for name in registry.extractor_names()]
    return {
        "extractors": sorted(extractors, key=lambda found: found["family"]),
        "groups": {group: registry.group_members(group) for group in registry.GROUPS},
        "masks": [*registry.segmenter_names(), PROVIDED],
        "classifiers": {name: classifier.grid for name, classifier in ESTIMATORS.items()},
    }


def _describe_extractor(cls: type[Extractor]) -> dict[str, Any]:
    defaults = {field.name: format_value(field.default) for field in dataclasses.fields(cls)}
    common = {field.name for field in dataclasses.fields(Extractor)}
    columns = None
    with suppress(FeaturekitError):  # it needs a key, such as a path, before it has a size
        extractor = cls()
        columns = (extractor.encoder() or extractor).columns()
    return {
        "name": cls.name,
        "family": cls.family,
        "columns": columns and len(columns),
        "size": defaults["size"],
        "keys": {key: value for key, value in defaults.items() if key not in common},
        "summary": (inspect.getdoc(cls) or "").partition("\n")[0],
    }

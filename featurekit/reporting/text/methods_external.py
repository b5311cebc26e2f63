"""The methods on test data: what it was kept from, which result is primary, and how each cohort was audited."""

import re
from collections.abc import Iterator
from itertools import chain

from ...evaluation.cells import Cell
from ...evaluation.default_model import EXTRACTORS, default_estimator
from ...evaluation.plan import VALIDATION
from ...learning.tasks import BINARY
from ..study import Study
from .references import cite
from .wording import listed

_PUBLIC_SETS = {
    "the Shenzhen tuberculosis set": ("jaeger2014",),
    "the RSNA Pneumonia Detection Challenge": ("shih2019",),
    "the COVID-19 Radiography Database": ("chowdhury2020", "rahman2021"),
    "a paediatric pneumonia set": ("kermany2018",),
    "NIH ChestX-ray14": ("wang2017",),
    "the COVID-19 Image Data Collection with its Brixia scores": ("cohen2020", "signoroni2021"),
    "TBX11K": ("liu2020",),
    "the New Delhi tuberculosis sets": ("chauhan2014",),
    "the Indiana University collection": ("demnerfushman2016",),
}
_DEVELOPMENT_SETS = [f"{name} {cite(*papers)}" for name, papers in _PUBLIC_SETS.items()]
DEVELOPMENT_DATA = cite(*chain.from_iterable(_PUBLIC_SETS.values()))
"""One citation of all the datasets on which featurekit's defaults were developed."""
_TUNED_CLASSIFIERS = ("rf", "xgboost", "mlp", "mlp-deep")


def _has_default_setting(cell: Cell) -> bool:
    default = default_estimator(BINARY, cell.features)
    return cell.classifier == default.name and cell.candidates == default.candidates


def development_data(study: Study) -> Iterator[str]:
    """Name the public sets on which the defaults that this run used were developed."""
    result = study.result
    defaults = []
    used = [name for name in EXTRACTORS if any(re.match(rf"{name}(?![\w-])", spec) for spec in result.sets)]
    if used:
        defaults.append(f"default features ({listed(used)})")
    if any(map(_has_default_setting, result.cells)):
        defaults.append("default classifier settings")
    classifiers = dict.fromkeys(name for cell in result.cells for name in cell.classifier.split("+"))
    tuned = [name for name in classifiers if name in _TUNED_CLASSIFIERS]
    if defaults:
        yield f"The {listed(defaults)} of featurekit were developed on these public sets: {listed(_DEVELOPMENT_SETS)}."
    elif tuned:
        yield f"The fixed settings of {listed(tuned)} were chosen on {listed(_DEVELOPMENT_SETS[2:4])}."
    if defaults or tuned:
        yield "Images from these sets are not independent of those choices, so a score on them may be optimistic."


def separation_of_test_data(study: Study) -> Iterator[str]:
    """Say how the test data was kept apart, and which of it gave the primary result."""
    plan = study.plan
    if not plan.tests:
        return
    yield (
        "The model was selected and trained without the test data, which shared no known patient or "
        "duplicate image with the training data."
    )
    if len(plan.cohorts) > 1:
        yield f"Each external cohort ({listed(plan.cohorts)}) was scored separately, with the same model."
    undefined = [f"“{on}”" for on in plan.tests if not plan.defines(on)]
    if undefined:
        metric = plan.target.name_of(plan.target.metric)
        yield f"All images of {listed(undefined)} had the same label, so the {metric} was not defined there."
    if len(plan.cohorts) > 1 or undefined:
        source = "internal validation" if plan.primary == VALIDATION else f"“{plan.primary}”"
        yield f"The primary result came from {source}."


def cohort_audits(study: Study) -> Iterator[str]:
    """Describe the shortcut baselines that were scored on external cohorts."""
    audits = study.cohort_audits.values()
    names = [f"“{audit.dataset}”" for audit in audits if any(check.estimate for check in audit.transferred)]
    if names:
        yield (
            "The shortcut baselines that use the image, and those of any column or file property that raised a "
            f"concern, were also trained on the training data and scored on {listed(names)}."
        )
    names = [f"“{audit.dataset}”" for audit in audits if any(check.estimate for check in audit.findings)]
    if names:
        yield (
            f"To look for shortcuts in external data, the baselines were trained and scored within {listed(names)}, by "
            f"{study.plan.scheme.folds}-fold cross-validation on the images that scored the model."
        )

"""One point of the verdict."""

from typing import NamedTuple

from ...auditing.check_results import CheckResult, Severity

VALIDATE_EXTERNALLY = (
    "Validate the model at another hospital, where the way of imaging does not depend on the diagnosis."
)
RECALIBRATE = "Recalibrate the model at each new site on 50 consecutive patients, or on more if a label is rare."
CALIBRATE_COMMAND = "featurekit calibrate MODEL FOLDER -o NEW-MODEL"
"""Several points share these remedies, which the conclusion then gives once."""


class VerdictPoint(NamedTuple):
    """One point of the verdict: a claim that can be read alone, its evidence, and what to do about it."""

    severity: Severity
    claim: str
    detail: str
    remedy: str = ""
    """What to do, in words that name no command. Every problem and caution has one."""
    command: str = ""
    """A command that carries the remedy out."""
    is_minor: bool = False
    """A minor point is in the supplement, and not in the conclusion."""
    in_model: str = ""
    """What a model file adds to the claim, since it has no report to point to."""
    check: CheckResult | None = None
    """The audit's check result that this point states."""

    @property
    def mark(self) -> str:
        """The severity as a label, such as `Caution`."""
        return "OK" if self.severity == "ok" else self.severity.capitalize()

    @property
    def is_concern(self) -> bool:
        """Whether the conclusion lists it as a limit of the study."""
        return self.severity != "ok" and not self.is_minor

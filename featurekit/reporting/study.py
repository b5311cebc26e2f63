"""Everything that a report describes: a bench run, its datasets and their audit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ..auditing.all_checks import audit_of
from ..auditing.check_results import Audit
from ..datasets import records
from ..datasets.dataset import Dataset
from ..evaluation import saved_runs
from ..evaluation.cohorts.label_matching import posed_datasets
from ..evaluation.data_changes import compare_with_plan
from ..evaluation.new_site_loss import Transfer, transfer
from ..evaluation.original_labels import on_original_labels
from ..evaluation.plan import VALIDATION, Plan
from ..evaluation.ranking import LeaderboardEntry
from ..evaluation.run import Run, unchanged_set
from ..features.catalogue import TABLE, FeatureSet
from ..features.opening import as_list
from ..images.phantoms import PATIENT_PREFIX
from ..store import Archive, StoreError
from ..support.arguments import require_type
from ..support.errors import FeaturekitError, require
from .cohort_results import CohortResults, winner_on
from .presenters import Presenter, presenter_for
from .tables.by_subgroup import Subgroups, by_columns


@dataclass(frozen=True)
class Study:
    """A bench run, with its datasets as their folders are now."""

    archive: Archive
    result: Run
    unposed: Sequence[Dataset]
    """The datasets with their own labels, whatever the bench was asked to predict."""
    audit: Audit | None
    jobs: int | None
    by: Sequence[str] = ()
    """Columns to give subgroups for, besides the usual ones."""
    prevalence: float | None = None
    """The prevalence in a population for which to give predictive values."""

    @property
    def plan(self) -> Plan:
        return self.result.plan

    @cached_property
    def datasets(self) -> dict[str, Dataset]:
        """The datasets by name, with the labels that the bench predicted."""
        return {dataset.name: dataset for dataset in posed_datasets(self.plan.question, self.unposed)}

    @property
    def is_general(self) -> bool:
        """True if the training images are mostly not frontal chest radiographs."""
        return self.datasets[self.plan.datasets[0]].is_general

    @property
    def has_mixed_sources(self) -> bool:
        """True if some dataset has images from more than one source."""
        plan = self.plan
        return len(set(zip(plan.table["dataset"], plan.column("source"), strict=True))) > len(plan.datasets)

    @property
    def is_synthetic(self) -> bool:
        """True if the training images are featurekit's own phantoms."""
        patients = self.plan.table["patient"][self.plan.final.train]
        return all(patient.startswith(PATIENT_PREFIX) for patient in patients)

    @property
    def pictures(self) -> str:
        """What the images are, as a plural noun. They are radiographs only if the image check found so."""
        if self.is_synthetic:
            return "synthetic chest images"
        is_checked = self.datasets[self.plan.datasets[0]].picture_log is not None
        return "chest radiographs" if is_checked and not self.is_general else "images"

    @cached_property
    def presenter(self) -> Presenter:
        """The presenter of the run's task."""
        return presenter_for(self.plan.target)

    @cached_property
    def results_on(self) -> dict[str, CohortResults]:
        """The selected model's results on each cohort, by its `on`: external cohorts first, and validation last."""
        return {on: winner_on(self.result, on) for on in self.plan.by_priority}

    @property
    def in_order(self) -> list[CohortResults]:
        """The values of `results_on` in the order of the study: validation, the test split, then external cohorts."""
        return [self.results_on[on] for on in [VALIDATION, *self.plan.tests]]

    @property
    def primary(self) -> CohortResults:
        """The results on the cohort that gives the primary result."""
        return self.results_on[self.plan.primary]

    @property
    def cohorts(self) -> list[CohortResults]:
        """The results on each external cohort."""
        return [results for results in self.results_on.values() if results.slug == "external"]

    @cached_property
    def cohort_audits(self) -> dict[str, Audit]:
        """The audit of each external cohort, by its name."""
        return {audit.dataset: audit for audit in self.audit.cohorts} if self.audit else {}

    @cached_property
    def transfers(self) -> dict[str, Transfer]:
        """What the model loses on each external cohort whose labels vary, by its name."""
        varied = filter(self.presenter.verdict.labels_vary, self.cohorts)
        return {results.on: transfer(self.result, results.on) for results in varied}

    @property
    def transfer(self) -> Transfer | None:
        """One of `transfers`, for the methods: the first that could be refitted, if any could."""
        return max(self.transfers.values(), key=lambda loss: bool(loss.refitted), default=None)

    @cached_property
    def subgroups(self) -> dict[str, Subgroups]:
        """The selected model's scores by each column, keyed by the name of the exported table."""
        return by_columns(list(self.results_on.values()), self.by)

    @cached_property
    def sets(self) -> dict[str, FeatureSet]:
        """The run's feature sets, but for any whose plugin or file has gone or changed."""
        sets = {}
        for spec, benched in self.result.sets.items():
            try:
                sets[spec] = unchanged_set(self.archive, benched)
            except StoreError:
                raise
            except FeaturekitError:
                continue
        return sets

    @cached_property
    def trained(self) -> list[str]:
        """The specs of the networks that learned from labelled images."""
        return [spec for spec, stored in self.sets.items() if stored.extractor and stored.extractor.training()]

    @property
    def winner_is_trained(self) -> bool:
        """Whether the selected model uses a network that learned from labelled images."""
        return any(benched.spec in self.trained for benched in self.result.winner.cell.sets)

    def feature_scope(self, entry: LeaderboardEntry) -> Literal["whole", "lungs", "table", "unknown"]:
        """Return what an entry's features were taken from.

        It is unknown if they were imported, or if their plugin has gone.
        """
        sets = [self.sets.get(benched.spec) for benched in entry.cell.sets]
        extractors = [stored.extractor if stored else None for stored in sets if not stored or stored.name != TABLE]
        if not extractors:
            return "table"
        for extractor in filter(None, extractors):
            if extractor.region == "outside" or not (extractor.mask_name() or extractor.crop == "lungs"):
                return "whole"
        return "lungs" if all(extractors) else "unknown"

    @cached_property
    def on_original_labels(self) -> Run | str:
        """A bench of the selected model on the labels as they were before any review, or the reason why it failed."""
        try:
            return on_original_labels(self.result, self.unposed, self.jobs)
        except StoreError:
            raise
        except FeaturekitError as error:
            return str(error).partition("; ")[0]

    @cached_property
    def changed(self) -> bool:
        """True if images or labels have come, gone or changed since the bench."""
        return any(compare_with_plan(self.plan, dataset).changed for dataset in self.datasets.values())


def load_study(
    archive: Archive,
    *,
    audit: Audit | bool,
    jobs: int | None,
    progress: bool,
    result: Run | None = None,
    run: str | None = None,
    skip: str | Sequence[str] = (),
    by: str | Sequence[str] = (),
    prevalence: float | None = None,
) -> Study:
    """Return the study of `result`, or else of a saved run; by default, the latest."""
    require_type("audit", audit, Audit | bool)
    records.require_names(archive)
    result = result or saved_runs.load(archive, run)
    archive = result.archive  # it shows the datasets of the run's snapshot, if there is one
    for column in as_list(by):
        result.plan.column(column)  # an unknown one is refused before the audit
    if prevalence is not None:
        require(0 < prevalence < 1, f"prevalence={prevalence:g} is not allowed; give a proportion, such as 0.02 for 2%")
        presenter_for(result.plan.target).tables.predictive_values([], prevalence)  # another task is refused here
    unposed = [records.current(archive, name, jobs, progress=progress) for name in result.plan.datasets]
    audited = audit_of(archive, result.plan, given=audit, skip=as_list(skip), jobs=jobs, progress=progress)
    return Study(archive, result, unposed, audited, jobs, as_list(by), prevalence)

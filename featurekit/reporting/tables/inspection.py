"""Tables of what a model depends on: its columns' importance, its learning curve and its selected features."""

from typing import Any

from ...evaluation.importance import Importance
from ...evaluation.learning_curve import LearningCurve
from ...evaluation.ranking import LeaderboardEntry
from ...evaluation.run import Run
from ..text.wording import without_folders
from .formats import Table


def importance_records(importance: Importance) -> list[dict[str, Any]]:
    """Return a record for each column, with the importance of its group, and one for each whole feature set."""
    records = []
    for group in importance.groups:
        loss = {"importance": group.loss.score, "low": group.loss.low, "high": group.loss.high}
        if not group.columns:
            records.append({"feature": group.name, "set": group.name, "group": group.name} | loss)
        for name, feature_set, coefficients in group.columns:
            headed = {f"coefficient_{score}": value for score, value in coefficients.items()}
            if len(coefficients) == 1:
                headed = dict.fromkeys(["coefficient"], *coefficients.values())
            records.append({"feature": name, "set": feature_set, "group": group.name} | loss | headed)
    return records


def curve_records(curve: LearningCurve) -> list[dict[str, Any]]:
    """Return a record for each size of the training data."""
    return [{"patients": point.patients, "images": point.images} | vars(point.score) for point in curve.points]


def selection_records(run: Run, entry: LeaderboardEntry) -> list[dict[str, Any]]:
    """Return a record for each column that an entry's best candidate selected in any split, most often first."""
    selection = entry.cell.selection(entry.candidate)
    if selection is None:
        return []
    splits = len(run.plan.splits)
    return [
        {"set": benched.name, "feature": column, "folds": count, "frequency": count / splits}
        for benched, counts in zip(entry.cell.sets, selection.times_chosen, strict=True)
        for column, count in counts.items()
    ]


def selection_table(run: Run) -> Table:
    """Tabulate how often the selected model kept each column."""
    rows = [
        [without_folders(record["set"]), record["feature"], record["folds"], f"{record['frequency']:.0%}"]
        for record in selection_records(run, run.winner)
    ]
    return Table(["Feature set", "Feature", "Folds that selected it", "Frequency"], rows, grouped=True)

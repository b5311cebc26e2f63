"""`Corrections`: what `store.corrections` gives."""

from typing import TYPE_CHECKING

from ..datasets import records
from ..datasets.correcting import decide
from ..datasets.correction_log import add_decision, read_log, undo_decision
from ..datasets.correction_table import COLUMNS, correction_records
from ..store import Archive
from ..support.arguments import checked
from ..support.errors import require

if TYPE_CHECKING:
    import pandas as pd


class Corrections:
    """A store's log of the decisions that reviewers made. Each is saved at once, and none is ever deleted.

    Examples
    --------
    >>> store.corrections.relabel("normal/0.png", "pneumonia")
    1
    >>> store.corrections.to_pandas()[["id", "old", "new", "status"]].to_numpy().tolist()
    [['normal/0.png', 'normal', 'pneumonia', 'in force']]
    >>> store.corrections.undo()
    """

    def __init__(self, archive: Archive) -> None:
        self._archive = archive

    @checked
    def relabel(self, image: str, label: str | float, *, dataset: str | None = None, new: bool = False) -> int:
        """Set the label of an image. Giving the label that it already has confirms that label.

        Parameters
        ----------
        image : str
            The image's id.
        label : str or float
            A class, a number, or findings that are separated by `|`.
        dataset : str, default=None
            The dataset that has the image; by default `main`.
        new : bool, default=False
            Allow a class or a finding that the dataset does not have yet.

        Returns
        -------
        int
            The correction's number.

        Raises
        ------
        SpecError
            If the image or the label is unknown.

        Examples
        --------
        >>> store.corrections.undo(store.corrections.relabel("normal/3.png", "effusion", new=True))
        """
        return self._add(image, dataset, str(label), exclude=False, new_class=new)

    @checked
    def exclude(self, image: str, *, dataset: str | None = None) -> int:
        """Leave an image out of its dataset. Its file stays where it is.

        Parameters
        ----------
        image : str
            The image's id.
        dataset : str, default=None
            The dataset that has the image; by default `main`.

        Returns
        -------
        int
            The correction's number.

        Raises
        ------
        SpecError
            If the image is unknown.

        Examples
        --------
        >>> store.corrections.undo(store.corrections.exclude("normal/3.png"))
        """
        return self._add(image, dataset, None, exclude=True, new_class=False)

    @checked
    def undo(self, number: int | None = None) -> None:
        """Undo a correction. It stays in the log, and a new entry records that it was undone.

        Parameters
        ----------
        number : int, default=None
            The correction's number; by default, the latest that is not undone.

        Raises
        ------
        SpecError
            If there is no such correction, or it is undone already.

        Examples
        --------
        >>> store.corrections.undo(store.corrections.exclude("normal/3.png"))
        """
        records.require_names(self._archive)
        undo_decision(self._archive, number)

    def to_pandas(self) -> "pd.DataFrame":
        """Return the whole log, oldest first.

        Returns
        -------
        pandas.DataFrame
            Each entry's `number`, `time`, `action`, `dataset`, `id`, `old` and `new` label, and `status`.

        Raises
        ------
        FeaturekitError
            If the store has no dataset.

        Examples
        --------
        >>> store.corrections.to_pandas().columns[:3].tolist()
        ['number', 'time', 'action']
        """
        import pandas as pd

        datasets = [
            records.current(self._archive, name).before_review() for name in records.require_names(self._archive)
        ]
        return pd.DataFrame(correction_records(read_log(self._archive), datasets), columns=list(COLUMNS))

    def _add(self, image: str, name: str | None, label: str | None, *, exclude: bool, new_class: bool) -> int:
        dataset = records.current(self._archive, name).before_review()
        require(
            image in dataset.ids,
            f"'{dataset.name}' has no image '{image}'; give its path relative to the dataset's folder",
        )
        row = dataset.ids.index(image)
        decision = decide(dataset, row, read_log(self._archive), label, exclude=exclude, new_class=new_class)
        return add_decision(self._archive, decision).number

"""Assemble the report of one study."""

from datetime import date

from ..images.phantoms import NOTICE
from .document import Document
from .exhibits import Exhibits
from .layout.main_text import main_text
from .layout.numbering import Numbering
from .layout.supplement import Supplement
from .study import Study
from .text import verdict
from .text.conclusion import conclusion
from .text.references import Bibliography


class Page:
    """The contents of one report, from which `writers` make its files.

    With `names`, it may name the user's files. With `images`, it may show radiographs.
    """

    def __init__(
        self, study: Study, *, title: str = "", note: str = "", names: bool = False, images: bool = False
    ) -> None:
        self.study = study
        self.exhibits = Exhibits(study, names=names, images=images)
        self.points = verdict.points(study)
        self.conclusion = conclusion(study, self.points)
        self.bibliography = Bibliography()
        numbering = Numbering(self.exhibits)
        self.document = Document(
            title=title.strip() or study.presenter.sentences.title(study.pictures),
            subtitle=_subtitle(study),
            note=f"{NOTICE} {note}".strip() if study.is_synthetic else note,
            sections=main_text(self.exhibits, numbering, self.conclusion, self.bibliography),
            supplement=Supplement(self.exhibits, numbering.labels, self.bibliography).sections(self.points),
        )


def _subtitle(study: Study) -> str:
    """Give the kind of study and today's date."""
    today = date.today()
    kind = "external" if study.cohorts else "internal"
    return f"Development and {kind} validation of a prediction model · {today.day} {today:%B %Y}"

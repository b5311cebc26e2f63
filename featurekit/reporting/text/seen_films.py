"""Say which images a lesion detector had learned from, and how they were scored."""

from collections.abc import Iterator

from ...datasets.scanning import thumbnail_rows
from ...support.display import counted
from ..study import Study
from .wording import listed, without_folders


def seen_films(study: Study) -> Iterator[str]:
    """Yield a sentence or two for each feature set that recognises its training films."""
    table = study.plan.table
    for spec, stored in study.sets.items():
        if not (stored.extractor and stored.extractor.recognises):
            continue
        seen = stored.extractor.recognised(thumbnail_rows(study.archive).take(table["key"].tolist()))
        films = "the training images of the lesion detector"
        if spec != stored.name:
            films += f" ({without_folders(spec)})"
        if not seen.any():
            yield f"By perceptual fingerprints, no image was among {films}."
            continue
        counts = {name: int(seen[table["dataset"] == name].sum()) for name in study.plan.datasets}
        where = listed(f"{counted(count, 'image')} of “{name}”" for name, count in counts.items() if count)
        yield (
            f"Perceptual fingerprints showed {where} to be among {films}. Each was kept, and scored by the one "
            "network of the detector that had not been trained on it. Other images of the same patients cannot be "
            "recognised."
        )

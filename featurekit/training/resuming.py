"""A folder's earlier run is never overwritten, and goes on only with the settings that it had."""

from collections.abc import Mapping
from pathlib import Path

from ..support.errors import FeaturekitError

CHECKPOINT = "checkpoint.pt"


def earlier_run(folder: Path) -> FeaturekitError:
    return FeaturekitError(f"{folder} holds an earlier run; add --resume, or choose another --output")


def require_same(path: Path, saved: Mapping[str, object], settings: Mapping[str, object]) -> None:
    if changed := [name for name, value in settings.items() if saved.get(name) != value]:
        raise FeaturekitError(
            f"cannot resume: {path} was made with other {' and '.join(changed)}; "
            "repeat the first command's options, or choose another --output"
        )

"""Find pretrained weights, in a local folder or on the Hugging Face Hub, and make sure which they are."""

import os
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from featurekit.plugin import Array, FeaturekitError, MissingWeightsError, file_key, first_line

FOLDER_VARIABLE = "FEATUREKIT_WEIGHTS"
_FILE = "model.safetensors"
_AS_OF = datetime(2027, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Weights:
    """The safetensors file of a repository on the hub.

    One fingerprint never stands for two files. With `sha256`, any other file is refused. Without it, a file
    in the local folder is known by its own hash, and the hub's is taken only if the repository has not
    changed since a fixed day.
    """

    repository: str
    licence: str
    revision: str | None = None
    sha256: str | None = None

    def fingerprint(self) -> str:
        if self.sha256:
            return self.sha256
        local = local_weights(self._name)
        return file_sha256(local) if local else f"{self.repository}@{_AS_OF:%Y-%m-%d}"

    def path(self) -> Path:
        """The checked file, downloaded if need be."""
        path = local_weights(self._name) or self._download()
        if self.sha256 and file_sha256(path) != self.sha256:
            raise FeaturekitError(f"{path} is damaged or is another model; replace it with {self._url()}")
        return path

    def load(self) -> dict[str, Array]:
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        path = self.path()
        try:
            return load_file(path)
        except (SafetensorError, TypeError) as error:
            raise FeaturekitError(
                f"{path} does not load ({first_line(error)}); replace it with {self._url()}"
            ) from error

    @property
    def _name(self) -> str:
        return self.repository.rpartition("/")[2]

    def _url(self) -> str:
        return f"https://huggingface.co/{self.repository}/resolve/{self.revision or 'main'}/{_FILE}"

    def _download(self) -> Path:
        from huggingface_hub import hf_hub_download

        try:
            revision = self.revision or self._unchanged_revision()
            return Path(hf_hub_download(self.repository, _FILE, revision=revision))
        except Exception as error:  # the hub's client raises those of its HTTP library too
            reason = str(error) if isinstance(error, FeaturekitError) else type(error).__name__
            raise MissingWeightsError(
                f"cannot download the weights {self.repository} ({reason}); fetch {self._url()}, "
                f"save it as FOLDER/{self._name}.safetensors, and set {FOLDER_VARIABLE}=FOLDER"
            ) from error

    def _unchanged_revision(self) -> str | None:
        from huggingface_hub import model_info

        info = model_info(self.repository, timeout=30)
        if info.last_modified is None or info.last_modified > _AS_OF:
            raise FeaturekitError(f"they may have changed since {_AS_OF:%Y-%m-%d}")
        return info.sha


def local_weights(name: str) -> Path | None:
    """The user's own copy of a model's weights, if there is one."""
    folder = os.environ.get(FOLDER_VARIABLE)
    path = Path(folder or "", f"{name}.safetensors").expanduser()
    return path if folder and path.is_file() else None


def file_sha256(path: Path) -> str:
    return _digest(path, *file_stamp(path))


def file_stamp(path: Path) -> tuple[int, ...]:
    """Changes whenever the file does."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def _digest(path: Path, *stamp: int) -> str:
    """Hash a file once for each `stamp` of its state."""
    return file_key(path)

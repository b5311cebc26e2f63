"""Recognise the weights that featurekit 0.2.0 knew by a date, "the repository as of 1 January 2027", not by a hash."""

from datetime import UTC, datetime

from .weights import FILE

_DATE = datetime(2027, 1, 1, tzinfo=UTC)


def dated_fingerprint(repository: str) -> str:
    return f"{repository}@{_DATE:%Y-%m-%d}"


def dated_sha256(repository: str) -> str | None:
    """The hash of the weights that the repository held on that date, if the hub can be asked."""
    import huggingface_hub as hub

    try:
        info = hub.model_info(repository, timeout=30)
        revision = info.sha
        if info.last_modified is None or info.last_modified > _DATE:
            newest_first = hub.list_repo_commits(repository)
            revision = next(commit.commit_id for commit in newest_first if commit.created_at <= _DATE)
        return hub.get_hf_file_metadata(hub.hf_hub_url(repository, FILE, revision=revision)).etag
    except Exception:  # the hub's client raises those of its HTTP library too
        return None

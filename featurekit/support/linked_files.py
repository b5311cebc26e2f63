"""Files that belong beside a model or a header, found even where each is a link, as in the Hugging Face cache."""

from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any


def beside(path: Path, name: str) -> Path:
    """Find a file next to another one, even if that one is a link.

    Parameters
    ----------
    path : Path
        A file, or a link to one. The target's folder is tried first, then that of each link on the way.
    name : str
        The relative path of the file to find.

    Returns
    -------
    Path
        It may not exist.

    Raises
    ------
    ValueError
        If `name` leads outside the folder.

    Examples
    --------
    >>> beside(Path("model.onnx"), "table.csv").is_file()
    True
    """
    relative = PurePath(name)
    if relative.anchor or ".." in relative.parts:  # or any file on this machine could end up in a saved model
        raise ValueError(f"it refers to {name}, which is outside its folder")
    places = [path]
    while places[-1].is_symlink() and places[-1].exists():
        places.append(places[-1].parent / places[-1].readlink())
    candidates = [place.parent / relative for place in reversed(places)]
    return next((candidate for candidate in candidates if candidate.is_file()), candidates[-1])


def external_tensors(message: Any) -> Iterator[tuple[Any, dict[str, str]]]:
    """Find the tensors of an ONNX model whose values are in another file.

    Parameters
    ----------
    message : ONNX model, or a part of one
        Loaded without its external data.

    Returns
    -------
    iterator of (tensor, dict)
        Each tensor, with its `location`, `offset` and `length`.

    Examples
    --------
    >>> import onnx
    >>> list(external_tensors(onnx.load("model.onnx", load_external_data=False)))
    []
    """
    if hasattr(message, "external_data"):
        if message.external_data:
            yield message, {entry.key: entry.value for entry in message.external_data}
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from external_tensors(part)


def inline_external_data(message: Any, path: Path) -> None:
    """Read an ONNX model's external values into it. ONNX's own reader refuses links.

    Parameters
    ----------
    message : ONNX model, or a part of one
        It is changed in place.
    path : Path
        The model's file.

    Examples
    --------
    >>> import onnx
    >>> inline_external_data(onnx.load("model.onnx", load_external_data=False), Path("model.onnx"))
    """
    for tensor, place in external_tensors(message):
        with beside(path, place["location"]).open("rb") as file:
            file.seek(int(place.get("offset", 0)))
            tensor.raw_data = file.read(int(place.get("length", 0)) or -1)
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")

"""Read boxes from a table, a COCO file or Pascal VOC files, and find the images that they name."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from ...datasets.mask_files import list_radiographs
from ...datasets.tables.column_detection import USUAL, columns_named
from ...datasets.tables.file_matching import USUAL_NAMES, FileIndex, file_columns
from ...datasets.tables.table_files import LabelTable, read_table
from ...support.errors import FeaturekitError
from ...support.numbers import read_numbers
from ...support.text import is_missing, some, squash
from .annotations import AnnotatedFilm, DrawnBox, kind_name, require_pixels

_CORNERS = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
    ("x0", "y0", "x1", "y1"),
    ("left", "top", "right", "bottom"),
)
_CORNER_AND_SIZE = (
    ("x", "y", "w", "h"),
    ("x", "y", "width", "height"),
    ("xmin", "ymin", "width", "height"),
    ("left", "top", "width", "height"),
    ("bboxx", "bboxy", "bboxwidth", "bboxheight"),
    ("bboxx", "y", "w", "h"),  # NIH's heading, `Bbox [x,y,w,h]`
)
_KINDS = ("kind", "classname", "class", "label", "findinglabel", "finding", "category", "labelname", "type")


class _Entry(NamedTuple):
    """One box of an image, or the statement that the image has none."""

    image: str
    place: str
    box: DrawnBox | None = None
    stated_size: tuple[float, float] | None = None
    patient: str = ""


def read_boxes(source: Path, folder: Path, kind: str | None) -> list[AnnotatedFilm]:
    """Return the images of `folder` that a file of boxes names. `kind` replaces the kinds that the file gives."""
    entries = _entries(source)
    require_pixels([entry.box for entry in entries if entry.box])
    films: dict[str, AnnotatedFilm] = {}
    for entry, image in zip(entries, _images_of(entries, folder), strict=True):
        film = films.setdefault(image, AnnotatedFilm(folder / image, stated_size=entry.stated_size))
        film.patient = film.patient or entry.patient
        if entry.box:
            film.boxes.append(entry.box._replace(kind=kind_name(kind or entry.box.kind)))
    if not any(film.boxes for film in films.values()):
        raise FeaturekitError(f"{source} has no box; check the file")
    return list(films.values())


def _entries(source: Path) -> list[_Entry]:
    suffix = source.suffix.lower()
    if source.is_dir() or suffix == ".xml":
        files = [source] if source.is_file() else sorted(source.rglob("*.[xX][mM][lL]"))
        return [entry for file in files for entry in _voc_entries(file)]
    if suffix == ".json":
        return _coco_entries(source)
    names = [*USUAL_NAMES, *(name for layout in (*_CORNERS, *_CORNER_AND_SIZE) for name in layout)]
    return list(_table_entries(read_table(source, names)))


def _images_of(entries: Sequence[_Entry], folder: Path) -> list[str]:
    """Return the image that each entry names, or raise unless there is exactly one."""
    matches = FileIndex(list_radiographs(folder)).match([entry.image for entry in entries])
    absent = dict.fromkeys(entry.image for entry, images in zip(entries, matches, strict=True) if not images)
    for entry, images in zip(entries, matches, strict=True):
        if not images:
            raise FeaturekitError(
                f"{entry.place}: {folder} has no image '{entry.image}' ({len(absent)} missing in total); give the "
                "images' folder with --images, or remove the entries of the missing ones"
            )
        if images[1:]:
            raise FeaturekitError(
                f"{entry.place}: '{entry.image}' matches several files: {some(images, 3)}; give its folder and file "
                "extension too"
            )
    return [images[0] for images in matches]


def _table_entries(table: LabelTable) -> Iterator[_Entry]:
    """Yield an entry for each row. A row without coordinates says that its image has no lesion."""
    layouts = (*_CORNERS, *_CORNER_AND_SIZE)
    layout = next((names for names in layouts if len(columns_named(names, table.columns)) == 4), None)
    files = [*file_columns(table), *columns_named(USUAL_NAMES, table.columns)]
    if layout is None or not files:
        raise FeaturekitError(
            f"{table.path} has the columns {some(table.columns, 12)}; it needs one named file, and either "
            "x, y, width and height, or xmin, ymin, xmax and ymax"
        )
    coordinates = _numbers(table, columns_named(layout, table.columns))
    sizes = _numbers(table, columns_named(("width", "height") if layout in _CORNERS else (), table.columns))
    kinds = _text(table, _KINDS)
    patients = _text(table, USUAL["patient"])
    for row, image in enumerate(table.columns[files[0]]):
        place = f"{table.path}, line {table.lines[row]}"
        box = None
        if coordinates[row]:
            left, top, third, fourth = coordinates[row]
            right, bottom = (third, fourth) if layout in _CORNERS else (left + third, top + fourth)
            box = DrawnBox(kinds[row], left, top, right, bottom, place)
        yield _Entry(image, place, box, _size(sizes[row]), patients[row])


def _text(table: LabelTable, names: Iterable[str]) -> list[str]:
    """Return the first column that has one of these names, or blanks."""
    columns = columns_named(names, table.columns)
    return table.columns[columns[0]] if columns else [""] * len(table.lines)


def _numbers(table: LabelTable, columns: Sequence[str]) -> list[list[float]]:
    """Return each row's numbers in some columns, or an empty list for a row in which all of them are missing."""
    cells = [table.columns[column] for column in columns]
    # Coordinates such as 120.125 have decimals, though they look like thousands.
    values = read_numbers(["0.5", *(cell for column in cells for cell in column)])
    rows: list[list[float]] = []
    for row, line in enumerate(table.lines):
        own = [column[row] for column in cells]
        if all(map(is_missing, own)):
            rows.append([])
            continue
        for column, cell in zip(columns, own, strict=True):
            if cell not in values:
                raise FeaturekitError(f"{table.path}, line {line}: {column} is '{cell}'; give a number of pixels")
        rows.append([values[cell] for cell in own])
    return rows


def _size(sides: Sequence[float]) -> tuple[float, float] | None:
    """Return a stated width and height. Some tools write zeros where they do not know them."""
    return (sides[0], sides[1]) if len(sides) == 2 and min(sides) > 0 else None


def _coco_entries(path: Path) -> list[_Entry]:
    """Return an entry for each image and each annotation of a COCO file."""
    try:
        coco = json.loads(path.read_bytes())
        kinds = {category["id"]: str(category["name"]) for category in coco.get("categories", [])}
        images = {
            image["id"]: _Entry(
                str(image["file_name"]),
                f"{path}, image {image['id']}",
                stated_size=_size([float(image.get(side) or 0) for side in ("width", "height")]),
            )
            for image in coco["images"]
        }
        entries = list(images.values())
        for annotation in coco["annotations"]:
            image = images[annotation["image_id"]]
            left, top, width, height = map(float, annotation["bbox"])
            kind = kinds.get(annotation.get("category_id"), "")
            entries.append(image._replace(box=DrawnBox(kind, left, top, left + width, top + height, image.place)))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise FeaturekitError(
            f"cannot read {path} as COCO ({type(error).__name__}: {error}); it needs `images` with an id and a "
            "file_name, and `annotations` with an image_id and a bbox"
        ) from error
    return entries


def _voc_entries(path: Path) -> list[_Entry]:
    """Return an entry for the image of a Pascal VOC file, and one for each of its objects."""
    try:
        root = ElementTree.parse(path).getroot()
        if squash(root.tag) != "annotation":
            raise ValueError(f"its root is <{root.tag}>")
        size = _size([float(root.findtext(f"size/{side}") or 0) for side in ("width", "height")])
        image = _Entry((root.findtext("filename") or path.stem).strip(), str(path), stated_size=size)
        entries = [image]
        for item in root.findall("object"):
            left, top, right, bottom = (float(item.findtext(f"bndbox/{edge}", "")) for edge in _CORNERS[0])
            entries.append(image._replace(box=DrawnBox(item.findtext("name", ""), left, top, right, bottom, str(path))))
    except (OSError, ValueError, ElementTree.ParseError) as error:
        raise FeaturekitError(
            f"cannot read {path} as Pascal VOC ({error}); it needs an <annotation>, in which each <object> has a "
            "<bndbox> with xmin, ymin, xmax and ymax"
        ) from error
    return entries

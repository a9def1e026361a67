"""Reading a CSV manifest as people and spreadsheets save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path, PurePosixPath

from features.errors import InputError
from features.photos.decoding import Box
from features.photos.entries import SPLIT_NAMES, Entry, Listing
from features.photos.listing import as_text, check_photo_count

MAX_MANIFEST_BYTES = 500_000_000

# In order of preference.
_PATH_COLUMNS = ("path", "filepath", "imagepath", "filename", "file", "imagename", "image", "photo")
_CLASS_COLUMNS = ("class", "classname", "label", "labels", "category", "variety")
_BOX_COLUMNS = (("x0", "y0", "x1", "y1"), ("xmin", "ymin", "xmax", "ymax"))
_HEADER_WITHIN = 50
# Anything smaller was written as fractions of the photo, or with 1.200 for 1200.
_MIN_BOX_SIDE = 8


def column_key(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFC", name)).casefold()


def read_manifest(manifest: Path) -> Listing:
    """List the rows of `path,class[,group][,split][,x0,y0,x1,y1]`, with any other columns."""
    entries: dict[tuple, Entry] = {}
    skipped = {}
    for line, cells in _rows(manifest):
        where = f"{manifest.name}, line {line}"
        written, label = _cell(cells, _PATH_COLUMNS), _cell(cells, _CLASS_COLUMNS)
        path = PurePosixPath(written.replace("\\", "/"))
        if not written:
            skipped[where] = "no path"
        elif not label:
            skipped[as_text(path)] = f"no class in {where}"
        else:
            entry = Entry(
                file=_locate(manifest.parent, path),
                path=as_text(path),
                label=as_text(label),
                split=_split(cells.get("split", ""), where),
                subfolder=_subfolder(as_text(path), as_text(label)),
                box=_box(cells, where),
                cells=cells,
            )
            # A row given twice is one photo.
            entries.setdefault((entry.path, *cells.values()), entry)
            check_photo_count(len(entries), manifest)
    if not entries and not skipped:
        raise InputError(f"{manifest} has a header but no rows. Add a row for each photo.")
    return Listing(list(entries.values()), skipped)


def _text(manifest: Path) -> str:
    if manifest.stat().st_size > MAX_MANIFEST_BYTES:
        raise InputError(
            f"{manifest} is past the limit of {MAX_MANIFEST_BYTES // 10**6} MB for a manifest. "
            "Give a folder, a zip or a CSV file with one row for each photo."
        )
    try:
        return manifest.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f'{manifest} is not UTF-8 text. Save it again as "CSV UTF-8", or give a folder or zip.'
        ) from error


def _rows(manifest: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each filled row below the header, with its line number."""
    lines = io.StringIO(_text(manifest)).readlines()
    try:
        start, delimiter, header = _find_header(lines, manifest)
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
        for row in reader:
            line = start + reader.line_num
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise InputError(
                    f"{manifest.name}, line {line} has more cells than the header. "
                    f"Put double quotes round any cell that holds {delimiter!r}."
                )
            cells += [""] * (len(header) - len(cells))
            named = {name: cell for name, cell in zip(header, cells, strict=False) if name}
            if "\n" in _cell(named, _PATH_COLUMNS) + _cell(named, _CLASS_COLUMNS):
                raise csv.Error(f"a quote that runs to line {line} is not closed")
            # Manifests joined end to end repeat their header.
            if any(named.values()) and list(map(column_key, named.values())) != list(named):
                yield line, named
    except csv.Error as error:
        raise InputError(f"{manifest} is not valid CSV: {error}. Check its quotes.") from error


def _find_header(lines: list[str], manifest: Path) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(lines, _HEADER_WITHIN), start=1):
        for delimiter in ",;\t|":
            row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            header = list(map(column_key, row))
            if set(header) & set(_PATH_COLUMNS) and set(header) & set(_CLASS_COLUMNS):
                if twice := [name for name in header if name and header.count(name) > 1]:
                    raise InputError(f"{manifest} has two columns named {twice[0]}. Rename one.")
                return number, delimiter, header
    raise InputError(
        f"{manifest} has no header with a path and a class column. "
        'Start it with the line "path,class" and save it as "CSV UTF-8".'
    )


def _cell(cells: Mapping[str, str], names: tuple[str, ...]) -> str:
    return next(cells[name] for name in names if name in cells)


def _locate(folder: Path, path: PurePosixPath) -> Path:
    """The file, whose name may be composed differently on disk than in the manifest."""
    for form in (None, "NFC", "NFD"):
        file = folder / (str(path) if form is None else unicodedata.normalize(form, str(path)))
        try:
            if file.exists():
                return file
        except OSError:
            break
    return folder / path


def _subfolder(path: str, label: str) -> str:
    folders = PurePosixPath(path).parent.parts
    below = folders[folders.index(label) + 1 :] if label in folders else folders[-1:]
    return "".join(below[:1])


def _split(cell: str, where: str) -> str | None:
    if cell and cell.casefold() not in SPLIT_NAMES:
        raise InputError(f"{where}: split must be train, val, test or empty, got {cell!r}.")
    return SPLIT_NAMES.get(cell.casefold())


def _box(cells: Mapping[str, str], where: str) -> Box | None:
    for names in _BOX_COLUMNS:
        written = [cells.get(name, "") for name in names]
        if not any(written):
            continue
        try:
            x0, y0, x1, y1 = (round(float(cell)) for cell in written)
            if min(x1 - x0, y1 - y0) >= _MIN_BOX_SIDE:
                return x0, y0, x1, y1
        except (ValueError, OverflowError):
            pass
        raise InputError(
            f"{where}: {', '.join(names)} must be the left, top, right and bottom of a box of at "
            f"least {_MIN_BOX_SIDE} pixels, as plain numbers such as 1200 or 12.5, got {written}."
        )
    return None

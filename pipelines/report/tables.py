"""The one CSV writer."""

import csv
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from features.files import atomic_path

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a UTF-8 table, whole or not at all. Pass numbers as numbers, so that they stay so."""
    with (
        atomic_path(path) as draft,
        # A file name need not be valid Unicode, and must not cost the table.
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as table,
    ):
        csv.writer(table).writerows(map(_as_text, row) for row in chain([header], rows))


def _as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell

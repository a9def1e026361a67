"""Groups: the photos that must stay on one side of every split."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from pathlib import PurePosixPath

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from features.errors import InputError
from features.photos.entries import Entry
from features.photos.listing import as_text, few
from features.photos.manifest import column_key


def given_groups(entries: Sequence[Entry], rule: str | None) -> list[str]:
    """Each photo's group by `rule`, or "" for none. No rule means a manifest's group column."""
    if rule is None:
        return [as_text(entry.cells.get("group", "")) for entry in entries]
    kind, _, argument = rule.partition(":")
    if rule == "subfolder":
        names = [entry.subfolder for entry in entries]
    elif kind == "column" and argument:
        names = _from_column(entries, argument)
    elif kind == "pattern" and argument:
        names = _from_pattern(entries, argument)
    else:
        raise InputError(f"groups must be subfolder, column:NAME or pattern:REGEX, got {rule!r}.")
    if not any(names):
        raise InputError(
            f"The rule {rule!r} puts no photo in a group. Use subfolder where classes have "
            "subfolders, column:NAME for a filled manifest column, or pattern:REGEX for file names."
        )
    return names


def pairs_sharing(keys: Iterable[Hashable]) -> np.ndarray:
    """Pairs `[n, 2]` that link each photo to the first with the same key. Empty keys link none."""
    first: dict[Hashable, int] = {}
    pairs = [(first.setdefault(key, index), index) for index, key in enumerate(keys) if key]
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)


def link(count: int, *pairs: np.ndarray) -> np.ndarray:
    """Number the sets of photos that the pairs connect, in order of their first photo."""
    first, second = np.concatenate(pairs).T
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def members_of(groups: np.ndarray) -> list[list[int]]:
    """The photos of each group, in order of the group's first photo."""
    members = defaultdict(list)
    for index, group in enumerate(groups.tolist()):
        members[group].append(index)
    return list(members.values())


def _from_column(entries: Sequence[Entry], column: str) -> list[str]:
    columns = entries[0].cells
    if column_key(column) not in columns:
        found = f"The columns are {', '.join(columns)}" if columns else "Give a CSV manifest"
        raise InputError(f"The data has no column {column!r} to group by. {found}.")
    return [as_text(entry.cells[column_key(column)]) for entry in entries]


def _from_pattern(entries: Sequence[Entry], pattern: str) -> list[str]:
    try:
        expression = re.compile(as_text(pattern))
    except re.error as error:
        raise InputError(
            f"The group pattern {pattern} is not a regular expression: {error}."
        ) from error
    matches = [expression.search(PurePosixPath(entry.path).name) for entry in entries]
    if missed := [entry.path for entry, match in zip(entries, matches, strict=True) if not match]:
        raise InputError(
            f"The group pattern {pattern} does not match the file name of {few(missed)}. "
            "Widen it, or rename those photos."
        )
    return ["/".join(filter(None, match.groups())) or match[0] for match in matches if match]

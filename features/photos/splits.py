"""Splits that are stratified by class and never part a group.

scikit-learn's `StratifiedGroupKFold` makes only equal parts and may leave a part without a class,
so groups are dealt here.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from features.errors import InputError
from features.photos.listing import few

if TYPE_CHECKING:
    from features.photos.loading import PhotoSet

Fold = tuple[np.ndarray, np.ndarray]

FOLDS = 3
# With fewer validation photos than these, in all or of one class, folds take their place.
MIN_VAL_PHOTOS, MIN_VAL_PER_CLASS = 50, 5
_DEALS = 20


@dataclass(frozen=True, eq=False)
class Split:
    """Sorted indices into a `PhotoSet`."""

    train: np.ndarray
    val: np.ndarray
    """Empty where the set is small and `folds` cross-validates."""
    test: np.ndarray
    left_out: np.ndarray
    """Photos given for validation or test that share a group with photos of an earlier part."""
    folds: list[Fold]
    """Photos to fit on and to validate on: `[(train, val)]`, or folds over all of `train`."""

    @property
    def development(self) -> np.ndarray:
        return np.union1d(self.train, self.val)


def split_photos(photos: "PhotoSet", seed: int, test: float = 0.2, val: float = 0.16) -> Split:
    """Split with every class in every part. Ready-made parts are kept; others come from train."""
    if not (test > 0 and val > 0 and test + val < 1):
        raise InputError(f"test and val must be above 0 and sum to under 1, got {test} and {val}.")
    parts, left_out = _given_parts(photos)
    shares = {"train": 1 - test - val, "val": val, "test": test}
    shares = {name: share for name, share in shares.items() if name == "train" or name not in parts}
    pool = parts["train"]
    _check_groups(photos, pool, len(shares))
    rng = np.random.default_rng(seed)
    dealt = _deal(photos.labels[pool], photos.groups[pool], list(shares.values()), rng)
    parts |= {name: pool[dealt == number] for number, name in enumerate(shares)}
    for name, part in parts.items():
        if absent := _absent(photos, part):
            raise InputError(
                f"The groups overlap so that {name} can have no photos of {few(absent)}. "
                "Photograph each class in more groups, or group by something finer."
            )
    split = Split(**parts, left_out=left_out, folds=[(parts["train"], parts["val"])])
    counts = np.bincount(photos.labels[pool]) * val
    is_small = counts.sum() < MIN_VAL_PHOTOS or counts.min() < MIN_VAL_PER_CLASS
    return _cross_validated(photos, split, seed) if "val" in shares and is_small else split


def grouped_folds(labels: np.ndarray, groups: np.ndarray, count: int, seed: int) -> list[Fold]:
    """Stratified (fit, held out) indices. Each photo is held out once, with its whole group."""
    found = len(np.unique(groups))
    if not 2 <= count <= found:
        raise InputError(f"folds must number from 2 to the {found} groups, got {count}.")
    dealt = _deal(labels, groups, [1.0] * count, np.random.default_rng(seed))
    return [(np.flatnonzero(dealt != k), np.flatnonzero(dealt == k)) for k in range(count)]


def grouped_subsample(labels: np.ndarray, groups: np.ndarray, limit: int, seed: int) -> np.ndarray:
    """Sorted indices of at most `limit` photos, stratified and spread over the groups.

    A rare class keeps at least a few photos, so that the sample can still be folded.
    """
    rng = np.random.default_rng(seed)
    urgency = np.empty(len(labels))
    for label in np.unique(labels):
        members = rng.permutation(np.flatnonzero(labels == label))
        members = members[np.argsort(_rank_within(groups[members]), kind="stable")]
        ranks = np.arange(len(members))
        urgency[members] = np.where(ranks < 10, ranks - 10, ranks / len(members))
    return np.sort(np.argsort(urgency, kind="stable")[:limit])


def _rank_within(groups: np.ndarray) -> np.ndarray:
    """How many earlier photos belong to each photo's group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), dtype=np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _absent(photos: "PhotoSet", part: np.ndarray) -> list[str]:
    present = set(photos.labels[part].tolist())
    return [repr(name) for label, name in enumerate(photos.classes) if label not in present]


def _given_parts(photos: "PhotoSet") -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The parts that the user made, and the photos left out because they would leak."""
    given = np.array([name or "train" for name in photos.given_split])
    parts = {}
    earlier, leaks = np.zeros((2, len(photos)), dtype=bool)
    for name in ("train", "val", "test"):
        chosen = given == name
        if name != "train" and not chosen.any():
            continue
        if absent := _absent(photos, np.flatnonzero(chosen)):
            raise InputError(
                f"The ready-made {name} part has no photos of {few(absent)}. "
                "Add some, or merge the parts and let Orchard split them."
            )
        leaks |= chosen & np.isin(photos.groups, photos.groups[earlier])
        parts[name] = np.flatnonzero(chosen & ~leaks)
        if absent := _absent(photos, parts[name]):
            raise InputError(
                f"Every ready-made {name} photo of {few(absent)} is a copy of a photo used in "
                "training, or shares a group with one. Merge the parts and let Orchard split them."
            )
        earlier |= chosen & ~leaks
    return parts, np.flatnonzero(leaks)


def _check_groups(photos: "PhotoSet", pool: np.ndarray, needed: int) -> None:
    labels, groups = photos.labels[pool], photos.groups[pool]
    counts = {name: len(np.unique(groups[labels == k])) for k, name in enumerate(photos.classes)}
    if scarce := [f"{name!r} has {count}" for name, count in counts.items() if count < needed]:
        finer = ", or group by something finer" if photos.grouped else ""
        raise InputError(
            f"A class needs at least {needed} separate groups to be split (copies of a photo count "
            f"as one), and {few(scarce)}. Add photos of other specimens, lots or days{finer}."
        )


def _cross_validated(photos: "PhotoSet", split: Split, seed: int) -> Split:
    """Folds over all non-test photos, unless too few groups leave a fold without a class."""
    pool = split.development
    if len(np.unique(photos.groups[pool])) < FOLDS:
        return split
    inner = grouped_folds(photos.labels[pool], photos.groups[pool], FOLDS, seed)
    folds = [(pool[fit], pool[held]) for fit, held in inner]
    if any(_absent(photos, held) for _, held in folds):
        return split
    return Split(pool, pool[:0], split.test, split.left_out, folds)


def _deal(
    labels: np.ndarray, groups: np.ndarray, shares: Sequence[float], rng: np.random.Generator
) -> np.ndarray:
    """Each photo's part. Deals again, a few times, while a part lacks a class needlessly."""
    classes, rows = (np.unique(each, return_inverse=True)[1] for each in (labels, groups))
    counts = np.zeros((rows.max() + 1, classes.max() + 1), dtype=np.int32)
    np.add.at(counts, (rows, classes), 1)
    attainable = np.minimum(np.count_nonzero(counts, axis=0), len(shares)).sum()
    best, most = rows, -1
    for _ in range(_DEALS):
        dealt = _deal_once(counts, np.asarray(shares), rng)[rows]
        covered = len(np.unique(classes * len(shares) + dealt))
        if covered > most:
            best, most = dealt, covered
        if most == attainable:
            break
    return best


def _deal_once(counts: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give each group, large ones first, to the part furthest short of the group's classes."""
    totals = counts.sum(axis=0)
    held = np.zeros((len(shares), len(totals)))
    groups_left = np.count_nonzero(counts, axis=0)
    parts = np.empty(len(counts), dtype=np.int64)
    # The jitter lets the seed matter even where no two groups are the same size.
    for group in np.argsort(-counts.sum(axis=1) * rng.uniform(0.25, 1, len(counts))):
        present = np.flatnonzero(counts[group])
        count, own = counts[group, present], held[:, present]
        fullness = (own + count / 2) @ (count / totals[present] ** 2) / shares
        lacking = own == 0
        last_chances = (lacking & (groups_left[present] <= lacking.sum(axis=0))).sum(axis=1)
        parts[group] = np.lexsort((held.sum(axis=1) / shares, fullness, -last_chances))[0]
        held[parts[group], present] += count
        groups_left[present] -= 1
    return parts

"""What could make a score on these photos too good, in figures and in plain words."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from features.photos.listing import few
from features.photos.loading import PhotoSet
from features.photos.shortcuts import Shortcut, measure_shortcuts
from features.photos.splits import Split

_FEW_PHOTOS = 30
_IMBALANCE = 5
_CUES = {
    "border": ("The photos' borders alone give", "on the same backgrounds and in the same light"),
    "size": ("The photos' pixel size alone gives", "from the same distance and crop them alike"),
    "camera": ("The camera's name alone gives", "with the same cameras"),
}


def audit_photos(photos: PhotoSet, split: Split | None = None) -> dict[str, Any]:
    """The audit as JSON. The shortcut check never looks at test photos."""
    given = np.flatnonzero([name != "test" for name in photos.given_split])
    shortcuts = measure_shortcuts(photos, given if split is None else split.development)
    counts = np.bincount(photos.labels, minlength=len(photos.classes)).tolist()
    audit: dict[str, Any] = {
        "photos": len(photos),
        "classes": dict(zip(photos.classes, counts, strict=True)),
        "skipped": list(photos.skipped),
        "skipped_reasons": photos.skipped,
        "duplicates": sorted(sorted(photos.paths[i] for i in each) for each in photos.duplicates),
        "conflicts": sorted(
            sorted(photos.paths[i] for i in each)
            for each in photos.duplicates
            if len(set(photos.labels[each])) > 1
        ),
        "left_out": [] if split is None else sorted(photos.paths[i] for i in split.left_out),
        "grouped": photos.grouped,
        "groups": len(np.unique(photos.groups)),
        "shortcuts": [asdict(shortcut) for shortcut in shortcuts],
    }
    findings = [*_on_photos(audit), *_on_classes(audit["classes"]), *_on_shortcuts(shortcuts)]
    return audit | {"findings": findings}


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _on_photos(audit: dict[str, Any]) -> Iterator[str]:
    if skipped := [f"{path} ({reason})" for path, reason in audit["skipped_reasons"].items()]:
        yield f"Skipped {_count(len(skipped), 'photo')}: {few(skipped)}."
    if duplicates := audit["duplicates"]:
        yield (
            f"Found {_count(len(duplicates), 'set')} of copies, {sum(map(len, duplicates)):,} "
            "photos in all. Each set stays on one side of the split."
        )
    if conflicts := [" = ".join(paths) for paths in audit["conflicts"]]:
        yield (
            f"Copies have different classes in {_count(len(conflicts), 'set')}: {few(conflicts)}. "
            "Correct their labels."
        )
    if left_out := audit["left_out"]:
        yield (
            f"Left {_count(len(left_out), 'ready-made validation or test photo')} out of the score "
            f"for sharing a group or a copy with photos used in training: {few(left_out)}."
        )
    if audit["grouped"]:
        yield f"The photos form {_count(audit['groups'], 'group')}. The split parts none."
    else:
        yield (
            "No groups were given, so the model is not tested on another day or camera. "
            "Group the photos by lot, tree or day for a score that says how it does on new ones."
        )


def _on_classes(counts: dict[str, int]) -> Iterator[str]:
    if small := [f"{name} ({count})" for name, count in counts.items() if count < _FEW_PHOTOS]:
        yield f"Few photos of {few(small)}: expect a wide interval round the score."
    rarest, *_, commonest = sorted([*counts, *counts], key=counts.__getitem__)
    if counts[commonest] >= _IMBALANCE * counts[rarest]:
        yield (
            f"{commonest} has {counts[commonest]:,} photos and {rarest} only {counts[rarest]:,}: "
            "read the scores of each class, not the accuracy alone."
        )


def _on_shortcuts(shortcuts: list[Shortcut]) -> Iterator[str]:
    for shortcut in shortcuts:
        if shortcut.found:
            subject, cure = _CUES[shortcut.cue]
            yield (
                f"{subject} the class of {shortcut.balanced_accuracy:.0%} of photos, averaged over "
                f"the classes, where guessing gives {shortcut.chance:.0%}. A model may lean on "
                f"that and do worse elsewhere: photograph all classes {cure}."
            )
    if shortcuts and not any(shortcut.found for shortcut in shortcuts):
        yield "Neither the photos' borders, their pixel size nor the camera gives the class away."

"""Which photos a model has already seen, and so must not be scored on."""

import json
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from features.errors import InputError
from features.files import atomic_path
from features.photos import PhotoSet, copies_of, copy_signatures
from pipelines.deploy.card import Card, sketch_of

# Thumbnails of every training photo belong in the folder that is never sent to MLflow.
_SIGNATURES = Path("front", "learnt.npz")


@dataclass(frozen=True)
class TrainingRecord:
    """A run's non-test photos: their digests, their groups' names, and their thumbnails."""

    digests: frozenset[str]
    groups: frozenset[str]
    signatures: NDArray[np.uint8]


def save_signatures(run: Path, photos: PhotoSet, rows: NDArray[np.integer]) -> None:
    """Keep enough of the photos learnt to know their altered copies later."""
    with atomic_path(run / _SIGNATURES) as draft:
        np.savez(draft, signatures=copy_signatures(photos, rows))


def training_record(model: Path, card: Card) -> TrainingRecord | None:
    """The record of the run that made `model`, if the file lies in its folder or its exports."""
    for folder in model.resolve().parents[:2]:
        try:
            photos = json.loads((folder / "photos.json").read_bytes())["photos"]
            learnt = [photo for photo in photos if photo["split"] in ("train", "val")]
            with np.load(folder / _SIGNATURES) as saved:
                signatures = saved["signatures"]
        except (BadZipFile, EOFError, OSError, ValueError, KeyError, TypeError):
            continue
        digests = frozenset(photo["digest"] for photo in learnt)
        # A file may have been copied into the folder of another run.
        if sketch_of(digests) == card.sketch:
            groups = frozenset(photo["group"].casefold() for photo in learnt)
            return TrainingRecord(digests, groups, signatures)
    return None


def already_seen(
    photos: PhotoSet, card: Card, record: TrainingRecord | None
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Masks of the photos trained on, and of the others that are their copies or group-mates."""
    if record is None:
        if card.recognises(photos.digests):
            raise InputError(
                "The model was trained on some of these photos, which would inflate its score. "
                "Give its run folder, which knows them all and leaves them out, or give only "
                "new photos."
            )
        return np.zeros(len(photos), bool), np.zeros(len(photos), bool)
    trained_on = np.array([digest in record.digests for digest in photos.digests])
    named = np.array([name.casefold() in record.groups for name in photos.group_names])
    copied = copies_of(photos, record.signatures)
    touched = np.isin(photos.groups, photos.groups[trained_on | named | copied])
    return trained_on, touched & ~trained_on

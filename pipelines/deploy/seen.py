"""Which photos a model has already seen, and so must not be scored on."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from features.errors import InputError
from pipelines.deploy.card import Card, sketch_of

if TYPE_CHECKING:
    from features.photos import PhotoSet


@dataclass(frozen=True)
class TrainingRecord:
    """A run's non-test photos: their digests, and the names of their groups."""

    digests: frozenset[str]
    groups: frozenset[str]


def training_record(model: Path, card: Card) -> TrainingRecord | None:
    """The record of the run that made `model`, if the file lies in its folder or its exports."""
    for folder in model.resolve().parents[:2]:
        try:
            photos = json.loads((folder / "photos.json").read_bytes())["photos"]
            learnt = [photo for photo in photos if photo["split"] in ("train", "val")]
        except (OSError, ValueError, KeyError, TypeError):
            continue
        digests = frozenset(photo["digest"] for photo in learnt)
        # A file may have been copied into the folder of another run.
        if sketch_of(digests) == card.sketch:
            return TrainingRecord(digests, frozenset(p["group"].casefold() for p in learnt))
    return None


def already_seen(
    photos: "PhotoSet", card: Card, record: TrainingRecord | None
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
    touched = np.isin(photos.groups, photos.groups[trained_on | named])
    return trained_on, touched & ~trained_on

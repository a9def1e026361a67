"""How well things other than the specimen give the class away."""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import cross_val_predict

from features.photos.copies import THUMBNAIL_SIZE
from features.photos.loading import PhotoSet
from features.photos.splits import FOLDS, grouped_folds, grouped_subsample

_MAX_PHOTOS = 3000
_MIN_PHOTOS = 20
_RIM, _CORNER = 2, 6
# A cue is a shortcut when it closes this share of the gap between guessing and a perfect score...
_MIN_GAIN = 0.2
# ...and beats guessing by this many standard errors.
_MIN_ERRORS = 3


@dataclass(frozen=True)
class Shortcut:
    cue: str
    accuracy: float
    majority: float
    """The accuracy of always naming the commonest class."""
    balanced_accuracy: float
    """The mean of each class's recall, which `found` rests on since it sees rare classes too."""
    chance: float
    found: bool


def measure_shortcuts(photos: PhotoSet, allowed: np.ndarray) -> list[Shortcut]:
    """Cross-validate, by group, a forest that sees one cue only. Too few photos give no result."""
    chosen = allowed[
        grouped_subsample(photos.labels[allowed], photos.groups[allowed], _MAX_PHOTOS, 0)
    ]
    labels, groups = photos.labels[chosen], photos.groups[chosen]
    if len(chosen) < _MIN_PHOTOS or len(set(labels)) < 2 or len(set(groups)) < FOLDS:
        return []
    folds = grouped_folds(labels, groups, FOLDS, 0)
    width, height = np.array(photos.sizes)[chosen].T
    cues = {
        "border": _border(photos.pixels(THUMBNAIL_SIZE)[chosen]),
        # Sides, not their ratio: in a tight crop that is the specimen's own shape.
        "size": np.column_stack([width, height]),
        "camera": np.unique(np.array(photos.cameras)[chosen], return_inverse=True)[1][:, None],
    }
    forest = ExtraTreesClassifier(30, min_samples_leaf=2, class_weight="balanced", random_state=0)
    return [
        _judge(cue, labels, cross_val_predict(forest, values, labels, cv=folds))
        for cue, values in cues.items()
        if np.ptp(values, axis=0).any()
    ]


def _border(thumbnails: np.ndarray) -> np.ndarray:
    """Colour and roughness of the four corners, and the median colour of the four edges."""
    columns = []
    for turns in range(4):
        turned = np.rot90(thumbnails, turns, axes=(1, 2))
        corner = turned[:, :_CORNER, :_CORNER]
        colour = corner.mean(axis=(1, 2))
        columns += [colour, np.diff(colour), corner.std(axis=(1, 2))]
        columns.append(np.median(turned[:, :_RIM], axis=(1, 2)))
    return np.hstack(columns)


def _judge(cue: str, labels: np.ndarray, predicted: np.ndarray) -> Shortcut:
    classes, counts = np.unique(labels, return_counts=True)
    balanced = float(np.mean([np.mean(predicted[labels == label] == label) for label in classes]))
    chance = 1 / len(classes)
    error = float(np.sqrt(np.sum(chance * (1 - chance) / counts)) / len(classes))
    return Shortcut(
        cue=cue,
        accuracy=float(np.mean(predicted == labels)),
        majority=float(counts.max() / len(labels)),
        balanced_accuracy=balanced,
        chance=chance,
        found=balanced - chance > max(_MIN_GAIN * (1 - chance), _MIN_ERRORS * error),
    )

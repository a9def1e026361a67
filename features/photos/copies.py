"""Finding copies of a photo, and second shots of one specimen.

Two searches each propose a few partners for a photo, so the work grows with the photos and not
with their pairs. A pair counts only once its pixels have been compared.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

import cv2
import numpy as np

from features.cache import hash_of, load_array, save_array
from features.photos import keypoints
from features.photos.grouping import link, pairs_sharing
from features.photos.likeness import overlay, refine, tones_match
from features.photos.neighbours import Neighbours
from features.photos.parallel import map_in_order
from features.photos.scanning import Rendition, shrunk

THUMBNAIL_SIZE = 64

_THUMBNAIL = shrunk(THUMBNAIL_SIZE, "area")
_SKETCH = Rendition("sketch", (keypoints.SKETCH_SIZE,) * 2, keypoints.sketch)
_KEYPOINTS = Rendition("keypoints", keypoints.SHAPE, keypoints.detect)
RENDITIONS = (_THUMBNAIL, _SKETCH, _KEYPOINTS)

# Raise this when the search changes.
_VERSION = 5
_FREQUENCIES = 10
_MAX_DISTANCE = 0.03
_MAX_MISMATCH = 0.3
_CROP_AGREEMENT, _SHOT_AGREEMENT = 0.45, 0.65
_WORTH_REFINING = 0.12
# More photos than this that agree only in part share a backdrop, not a specimen.
_MAX_SHOTS = 16


def find_copies(
    digests: Sequence[str], arrays: Mapping[str, np.ndarray], workers: int | None
) -> np.ndarray:
    """Pairs `[n, 2]` that link each photo to its copies. `arrays` holds the `RENDITIONS`."""
    key = f"copies {_VERSION} {hash_of(digests)}"
    if (cached := load_array(key)) is not None:
        return cached
    count = len(digests)
    pairs = pairs_sharing(digests)
    whole = whole_copies(arrays[_THUMBNAIL.name], _one_of_each(count, pairs), workers)
    pairs = np.concatenate([pairs, whole])
    crops, shots, hints = _partial_copies(
        arrays[_SKETCH.name], arrays[_KEYPOINTS.name], _one_of_each(count, pairs), workers
    )
    pairs = np.concatenate([pairs, crops])
    joined = link(count, pairs, shots, hints)
    sizes = np.bincount(joined[_one_of_each(count, pairs)])
    pairs = np.concatenate([pairs, shots[sizes[joined[shots[:, 0]]] <= _MAX_SHOTS]])
    save_array(key, pairs)
    return pairs


def _one_of_each(count: int, pairs: np.ndarray) -> np.ndarray:
    """One photo from each linked set, so that its copies do not crowd out its other partners."""
    return np.unique(link(count, pairs), return_index=True)[1]


def _as_pairs(pairs: Sequence[Sequence[int]]) -> np.ndarray:
    return np.array([pair[:2] for pair in pairs], dtype=np.int64).reshape(-1, 2)


def _grey(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def _spectrum(thumbnail: np.ndarray) -> np.ndarray:
    """A unit vector that flips and quarter turns leave alone: they only negate and swap cosines."""
    strengths = np.abs(cv2.dct(_grey(thumbnail).astype(np.float32))[:_FREQUENCIES, :_FREQUENCIES])
    rows, columns = np.triu_indices(_FREQUENCIES)
    vector = (strengths + strengths.T)[rows, columns] * (rows + columns)
    return (vector / (np.linalg.norm(vector) + 1e-6)).astype(np.float32)


def whole_copies(thumbnails: np.ndarray, photos: np.ndarray, workers: int | None) -> np.ndarray:
    """Resized, recompressed, flipped and quarter-turned copies."""
    spectra = np.array([_spectrum(thumbnails[photo]) for photo in photos])
    nearest, distances = Neighbours(spectra).nearest(spectra, count=5, effort=256)
    rows, places = np.nonzero(distances < _MAX_DISTANCE)
    near = np.unique(np.sort(photos[np.column_stack([rows, nearest[rows, places]])]), axis=0)
    near = near[near[:, 0] != near[:, 1]]

    def is_copy(pair: np.ndarray) -> bool:
        first, second = thumbnails[pair]
        poses = [
            np.rot90(side, turns).copy() for side in (first, first[::-1]) for turns in range(4)
        ]
        first = min(poses, key=lambda pose: cv2.norm(pose, second))
        mismatch = overlay(_grey(first), _grey(second)).mismatch()
        return mismatch < _MAX_MISMATCH and tones_match(first, second)

    return near[np.fromiter(map_in_order(is_copy, near, workers), dtype=bool)]


def _reframes(warp: np.ndarray) -> bool:
    """Whether the frame moved. If not, and it is no whole copy, this may be a fixed camera."""
    last = keypoints.SKETCH_SIZE - 1
    corners = np.array([[0, 0, 1], [0, last, 1], [last, 0, 1], [last, last, 1]])
    moved = corners @ warp[:2].T
    return bool(np.abs(moved - last * (moved > last / 2)).max() > 2)


def _partial_copies(
    sketches: np.ndarray, points: np.ndarray, photos: np.ndarray, workers: int | None
) -> list[np.ndarray]:
    """Re-cropped copies, alike wherever they overlap; and second shots, alike in their markings.

    Third come pairs a little alike in an unmoved frame, which show how far a backdrop reaches.
    """

    def judge(candidate: tuple[int, int, bool]) -> Literal["crop", "shot", "hint"] | None:
        first, second, mirrored = candidate
        warp = keypoints.align(points[first], points[second], mirrored)
        if warp is None:
            return None
        if abs(np.linalg.det(warp)) < 1:
            # Shrink the closer view: enlarging the other would leave it blurred.
            first, second, warp = second, first, np.linalg.inv(warp)
        views = sketches[second], sketches[first]
        laid = overlay(*views, warp)
        agreement = laid.agreement()
        if agreement > _WORTH_REFINING and laid.mismatch() >= _MAX_MISMATCH:
            laid = overlay(*views, refine(*views, warp))
            agreement = max(agreement, laid.agreement())
        if agreement > _CROP_AGREEMENT and laid.mismatch() < _MAX_MISMATCH:
            return "crop" if _reframes(warp) else "shot"
        if agreement > _SHOT_AGREEMENT:
            return "shot"
        return "hint" if agreement > _WORTH_REFINING and not _reframes(warp) else None

    candidates = keypoints.candidates(points, photos, workers)
    verdicts = list(zip(candidates, map_in_order(judge, candidates, workers), strict=True))
    kinds = ("crop", "shot", "hint")
    return [_as_pairs([pair for pair, verdict in verdicts if verdict == kind]) for kind in kinds]

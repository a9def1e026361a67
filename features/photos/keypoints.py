"""SIFT keypoints: which photos may show the same thing, and how one lies on the other."""

import cv2
import numpy as np

from features.photos.decoding import shrink
from features.photos.neighbours import Neighbours
from features.photos.parallel import map_in_order

SKETCH_SIZE = 128
_KEYPOINTS = 80
# A keypoint is a row of bytes: x and y in half pixels of the sketch, angle in 1/256 turns, SIFT.
SHAPE = (_KEYPOINTS, 3 + 128)

# Mirroring a photo reverses a descriptor's rows and negates its directions.
_MIRROR = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()
_DETECTION_SIZE = 144
_INDEX_DIMENSIONS = 32
_NEIGHBOURS = 5
_TURNS = 8
_MIN_VOTES = 4
_CANDIDATES = 4
_MIN_INLIERS = 7


def sketch(pixels: np.ndarray) -> np.ndarray:
    """The photo as a small grey square."""
    return shrink(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), SKETCH_SIZE)


def detect(pixels: np.ndarray) -> np.ndarray:
    """The strongest keypoints, as uint8 of `SHAPE`, padded with rows of zeros."""
    sides = np.array(pixels.shape[1::-1], dtype=float)
    sides = np.clip(np.rint(sides * _DETECTION_SIZE / np.sqrt(sides.prod())), 16, 512).astype(int)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    grey = cv2.resize(grey, sides.tolist(), interpolation=cv2.INTER_AREA)
    sift = cv2.SIFT.create(_KEYPOINTS, contrastThreshold=0.008, enable_precise_upscale=True)
    points, descriptors = sift.detectAndCompute(grey, None)
    rows = np.zeros(SHAPE, np.uint8)
    if points:
        places = (np.array([point.pt for point in points]) + 0.5) / sides * SKETCH_SIZE - 0.5
        angles = np.array([point.angle for point in points]) * 256 // 360 % 256
        found = np.column_stack([np.rint(2 * places).clip(0, 255), angles, descriptors])
        # OpenCV's order follows its threads.
        found = found[np.lexsort(found[:, :3].T)][:_KEYPOINTS]
        rows[: len(found)] = found
    return rows


def candidates(
    keypoints: np.ndarray, photos: np.ndarray, workers: int | None
) -> list[tuple[int, int, bool]]:
    """Likely pairs among `photos`, each with whether one of the two is mirrored.

    A keypoint votes for the photos of its nearest neighbours. Votes count together only if they
    agree on the turn between the two photos.
    """
    found = {photo: _rows(keypoints[photo]) for photo in photos.tolist()}
    found = {photo: rows for photo, rows in found.items() if len(rows) >= _MIN_INLIERS}
    if len(found) < 2:
        return []
    sampled = _describe(np.concatenate(list(found.values())[:: 1 + len(found) // 500]))
    axes = np.linalg.eigh(np.cov(sampled.T))[1][:, -_INDEX_DIMENSIONS:].astype(np.float32)
    owners = np.repeat(list(found), list(map(len, found.values())))
    angles = np.concatenate([rows[:, 2] for rows in found.values()]).astype(int)
    index = Neighbours(np.concatenate([_describe(rows) @ axes for rows in found.values()]))

    def partners(photo: int) -> list[tuple[int, int, bool]]:
        rows = found[photo]
        queries = np.vstack([_describe(rows), _describe(rows, mirrored=True)]) @ axes
        nearest, _ = index.nearest(queries, _NEIGHBOURS, effort=32)
        mirrored = np.repeat([0, 1], len(rows))[:, None]
        own = np.tile(rows[:, 2], 2)[:, None] * (1 - 2 * mirrored)
        # Bins are centred on the quarter turns.
        turns = ((angles[nearest] - own) * _TURNS + 128) // 256 % _TURNS
        ballots = ((2 * owners[nearest] + mirrored) * _TURNS + turns)[owners[nearest] != photo]
        choices, votes = np.unique(ballots, return_counts=True)
        best = np.argsort(-votes, kind="stable")[:_CANDIDATES]
        chosen = (choices[best[votes[best] >= _MIN_VOTES]] // _TURNS).tolist()
        return [(min(photo, each // 2), max(photo, each // 2), bool(each % 2)) for each in chosen]

    return sorted({pair for pairs in map_in_order(partners, found, workers) for pair in pairs})


def align(first: np.ndarray, second: np.ndarray, mirrored: bool) -> np.ndarray | None:
    """The 3×3 map from the first photo's sketch onto the second's, if keypoints agree on one."""
    first, second = _rows(first), _rows(second)
    likeness = _describe(first, mirrored) @ _describe(second).T
    partners = likeness.argmax(axis=1)
    mutual = likeness.argmax(axis=0)[partners] == np.arange(len(first))
    mutual &= likeness.max(axis=1) > 0.88
    # SIFT repeats a place once for each strong direction there.
    places = np.unique(np.hstack([first[mutual, :2], second[partners[mutual], :2]]), axis=0)
    if len(places) < _MIN_INLIERS:
        return None
    source, target = np.hsplit(places.astype(np.float32) / 2, 2)
    matrix, inliers = cv2.estimateAffine2D(
        source.copy(), target.copy(), ransacReprojThreshold=2, maxIters=300
    )
    if matrix is None or inliers.sum() < _MIN_INLIERS:
        return None
    longest, shortest = np.linalg.svd(matrix[:, :2], compute_uv=False)
    return np.vstack([matrix, [0, 0, 1]]) if shortest > 1 / 3 and longest < 3 else None


def _rows(keypoints: np.ndarray) -> np.ndarray:
    return np.asarray(keypoints)[: np.count_nonzero(keypoints.any(axis=1))]


def _describe(rows: np.ndarray, mirrored: bool = False) -> np.ndarray:
    """RootSIFT: unit vectors whose dot product matches better than SIFT's own distance."""
    descriptors = rows[:, 3:].astype(np.float32)
    descriptors = descriptors[:, _MIRROR] if mirrored else descriptors
    return np.sqrt(descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True), 1))

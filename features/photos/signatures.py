"""Recognising copies of photos that are no longer at hand, such as those a model trained on."""

import cv2
import numpy as np

from features.photos.copies import THUMBNAIL_SIZE, whole_copies
from features.photos.decoding import shrink
from features.photos.grouping import link
from features.photos.loading import PhotoSet

_HUE_SIZE = 8
_GREY_BYTES = THUMBNAIL_SIZE**2
_SIGNATURE_BYTES = _GREY_BYTES + 2 * _HUE_SIZE**2


def copy_signatures(photos: PhotoSet, rows: np.ndarray) -> np.ndarray:
    """About 4 KB of uint8 for each of `rows`: a grey thumbnail, and its hues more coarsely."""
    thumbnails = photos.pixels(THUMBNAIL_SIZE)
    signatures = np.empty((len(rows), _SIGNATURE_BYTES), np.uint8)
    for signature, row in zip(signatures, rows, strict=True):
        channels = cv2.cvtColor(thumbnails[row], cv2.COLOR_RGB2YCrCb)
        signature[:_GREY_BYTES] = channels[..., 0].ravel()
        signature[_GREY_BYTES:] = shrink(channels, _HUE_SIZE)[..., 1:].ravel()
    return signatures


def copies_of(photos: PhotoSet, signatures: np.ndarray) -> np.ndarray:
    """Whether each photo is a resized, recompressed, flipped or turned copy of a signed one."""
    both = np.concatenate([copy_signatures(photos, np.arange(len(photos))), signatures])
    thumbnails = np.array([_thumbnail(signature) for signature in both])
    sets = link(len(both), whole_copies(thumbnails, np.arange(len(both)), workers=None))
    return np.isin(sets[: len(photos)], sets[len(photos) :])


def _thumbnail(signature: np.ndarray) -> np.ndarray:
    grey = signature[:_GREY_BYTES].reshape(THUMBNAIL_SIZE, THUMBNAIL_SIZE)
    hues = signature[_GREY_BYTES:].reshape(_HUE_SIZE, _HUE_SIZE, 2)
    channels = np.dstack([grey, shrink(hues, THUMBNAIL_SIZE, "bilinear")])
    return cv2.cvtColor(channels, cv2.COLOR_YCrCb2RGB)

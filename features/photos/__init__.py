"""Labelled photos: finding, decoding, copies, splits, the audit and the drawn samples."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from features.photos.audit import audit_photos
    from features.photos.loading import PhotoSet, load_photos
    from features.photos.sample import draw_sample
    from features.photos.signatures import copies_of, copy_signatures
    from features.photos.splits import Split, grouped_folds, grouped_subsample, split_photos

__all__ = [
    "PhotoSet",
    "Split",
    "audit_photos",
    "copies_of",
    "copy_signatures",
    "draw_sample",
    "grouped_folds",
    "grouped_subsample",
    "load_photos",
    "split_photos",
]

_MODULES = {
    "PhotoSet": "loading",
    "Split": "splits",
    "audit_photos": "audit",
    "copies_of": "signatures",
    "copy_signatures": "signatures",
    "draw_sample": "sample",
    "grouped_folds": "splits",
    "grouped_subsample": "splits",
    "load_photos": "loading",
    "split_photos": "splits",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

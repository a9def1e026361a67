"""Architecture search over the 16-gene CNN, and the engine for every search."""

from importlib import import_module
from typing import Any

_MODULES = {
    "Anatomy": "anatomy",
    "Examples": "training",
    "GENE_NAMES": "genome",
    "GeneticSearcher": "searcher",
    "Genome": "genome",
    "Layout": "genome",
    "Ranges": "genome",
    "Recipe": "recipe",
    "build_network": "network",
    "predict_logits": "training",
    "train": "training",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

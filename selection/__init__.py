"""Feature masks: their searches, their fitness, and scikit-learn selectors."""

from importlib import import_module
from typing import Any

_HOMES = {
    "CLASSIFIERS": "classifiers",
    "ButterflySearcher": "searchers",
    "ButterflySelector": "selectors",
    "ClusterRefinement": "clustering",
    "DeviceCost": "costs",
    "GeneticSelector": "selectors",
    "MaskFitness": "fitness",
    "RedDeerSearcher": "searchers",
    "RedDeerSelector": "selectors",
    "baseline_masks": "baselines",
    "compare_masks": "baselines",
    "make_classifier": "classifiers",
    "make_optimizer": "optimizers",
    "out_of_fold_scores": "classifiers",
    "rank_features": "ranking",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

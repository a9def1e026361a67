"""Pretrained networks as feature extractors. Each takes raw RGB and normalises it inside."""

from importlib import import_module
from typing import Any

_HOMES = {
    "BACKBONES": "catalogue",
    "Backbone": "weights",
    "MissingWeights": "weights",
    "load_backbone": "weights",
    "missing_weights": "weights",
    "Stage": "network",
    "build_network": "network",
    "measure_stages": "network",
    "Extractor": "extraction",
    "fastest_precision": "precision",
    "FeatureStore": "store",
    "FineTuning": "tuning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

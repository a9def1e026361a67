"""Figures and cautions in the words that both the report and the console use."""

from collections.abc import Mapping
from typing import Any

_WEAK_RECALL = 0.8
_FEW_PHOTOS = 10
_CUES = {"border": "background", "size": "pixel size", "camera": "camera"}


def percent(share: float | None) -> str:
    """A share with one decimal. Only a perfect score reads 100.0%."""
    if share is None:
        return "–"
    return f"{min(share, 0.999) if share < 1 else share:.1%}"


def file_size(count: float) -> str:
    """Bytes as KB or MB, of 1,000 each."""
    kilobytes = count / 1000
    return f"{kilobytes:.1f} KB" if kilobytes < 1000 else f"{kilobytes / 1000:.1f} MB"


def milliseconds(time: float) -> str:
    """A time with no more digits than a measurement deserves."""
    return f"{time:.2g} ms" if time < 10 else f"{time:,.0f} ms"


def score_cautions(test: Mapping[str, Any]) -> list[str]:
    """What the accuracy alone would hide."""
    cautions = []
    if test["interval"][0] <= test["majority_share"] < 1:
        cautions.append(
            "These test photos cannot show that the model beats always naming the commonest "
            f"class, which scores {percent(test['majority_share'])}."
        )
    scores = test["per_class"]
    weak = [
        f"{name} ({percent(score['recall'])})"
        for name, score in scores.items()
        if score["photos"] and score["recall"] < _WEAK_RECALL
    ]
    if weak:
        cautions.append(f"It finds too few of some classes: {_listed(weak)}.")
    few = [f"{name} ({s['photos']})" for name, s in scores.items() if s["photos"] < _FEW_PHOTOS]
    if few:
        cautions.append(f"Some classes have too few test photos to judge: {_listed(few)}.")
    return cautions


def verdict(result: Mapping[str, Any]) -> list[str]:
    """What a reader must know before relying on a run's test score."""
    cautions, audit = score_cautions(result["test"]), result.get("audit", {})
    if cues := [_CUES[each["cue"]] for each in audit.get("shortcuts", []) if each["found"]]:
        cautions.append(
            f"The class partly shows in things other than the crop ({', '.join(cues)}), so the "
            "model may do worse on photos taken elsewhere. The audit has the figures."
        )
    if result.get("model", {}).get("faithful") is False:
        cautions.append(
            f"The file agrees with its float model on only {percent(result['model']['agreement'])} "
            "of photos, and no closer number type fits the size limit. The score is the file's own."
        )
    if audit.get("conflicts"):
        cautions.append("Some copies of one photo have different labels. The audit names them.")
    if not result.get("data", {}).get("grouped"):
        cautions.append(
            "The photos came with no groups, so the model was not tested on another day or "
            "camera. Expect less on photos taken differently."
        )
    return cautions


def _listed(items: list[str], most: int = 6) -> str:
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest

"""The almond search's part of `result.json`."""

import math
from typing import Any

from nas.anatomy import Anatomy
from nas.search.journal import candidate_id
from nas.search.optimizer import Candidate, Optimizer, Score
from pipelines.almond.search import SEARCH
from pipelines.almond.winner import Finalist

_MOST_POINTS = 400


def describe(optimizer: Optimizer, winner: Finalist, front: list[Finalist]) -> dict[str, Any]:
    """The winning network, and the course of the search that found it."""
    run, settings = winner.run, winner.run.settings
    network = Anatomy(winner.genome, settings.network, len(run.photos.classes), winner.image_size)
    published = settings.search.algorithm == "published"
    measure, label = (
        ("macro_f1", "Validation macro F1") if published else ("loss", "Validation loss")
    )

    def point(score: Score) -> dict[str, float]:
        return {"quality": score.metrics[measure], "size": score.metrics["parameters"]}

    def named_point(candidate: Candidate) -> dict[str, Any]:
        return {"trial": candidate_id(SEARCH, candidate), **point(optimizer.scores[candidate])}

    history, best = [], -math.inf
    for count, candidate in enumerate(optimizer.asked, start=1):
        if (score := optimizer.scores[candidate]).fitness > best:
            best = score.fitness
            history.append({"evaluated": count, "best": score.metrics[measure]})
    history.append({"evaluated": len(optimizer.asked), "best": history[-1]["best"]})
    results, validation = optimizer.results(), dict(optimizer.scores[winner.candidate].metrics)
    return {
        "model": {"macs": network.macs, "ram_bytes": network.ram_bytes, "layers": _layers(network)},
        "search": {
            "optimizer": "given genome" if settings.genome else f"{settings.search.algorithm} GA",
            "evaluated": len(optimizer.asked),
            "failed": len(optimizer.asked) - len(results),
            "winner": {
                "trial": winner.trial,
                "genome": str(winner.genome),
                "genes": winner.genome.named(),
                "validation": {key: validation[key] for key in ("loss", "accuracy", "macro_f1")},
            },
            "curve": validation["curve"],
            "quality_label": label,
            "higher_is_better": published,
            "size_label": "Parameters",
            "history": history,
            "history_label": label,
            "points": [point(s) for _, s in results[:: math.ceil(len(results) / _MOST_POINTS)]],
            "front": [named_point(finalist.candidate) for finalist in front],
        },
    }


def _layers(network: Anatomy) -> list[dict[str, Any]]:
    size, dense = network.image_size, network.genome.dense
    layers = [("Photo", "RGB", [size, size, 3])]
    for stage in network.stages:
        block = stage.block
        kernel, pool = f"{block.kernel}×{block.kernel}", f"{block.pool_size}×{block.pool_size}"
        layers += [
            (
                "Convolution",
                f"{kernel}, {block.activation}",
                [stage.convolved] * 2 + [block.filters],
            ),
            (f"{block.pool.capitalize()} pool", pool, [stage.pooled] * 2 + [block.filters]),
        ]
    head = "Global average" if network.layout.head == "pooled" else "Flatten"
    layers += [
        (head, "", [network.head_inputs]),
        ("Dense", "relu", [dense]),
        ("Classes", "softmax", [network.classes]),
    ]
    return [{"name": name, "detail": detail, "shape": shape} for name, detail, shape in layers]

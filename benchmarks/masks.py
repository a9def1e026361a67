"""Mask searches on the leaves' ResNet-18 features, judged on folds that they never saw.

    python -m benchmarks.masks --data FOLDER [--seeds 0] [--folds 5] [--searches butterfly:tuned]

Every search goes through a selector with about as many masks as the tuned defaults score, so the
published ones run for fewer generations than in their papers. All have the same fitness.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pipelines  # noqa: F401  # Turns telemetry off before any library is imported.
from benchmarks.record import record

SIZE = 224
CLASSIFIERS = ["nearest", "cubic_svm"]
GENERATIONS = {
    "red_deer:tuned": None,
    "butterfly:tuned": None,
    "genetic:tuned": None,
    "red_deer:published": 8,
    "butterfly:published": 28,
    "butterfly:chaotic": 28,
    "genetic:published": 12,
    "random:published": 12,
}


def leaf_features(data: Path, backbones: Sequence[str]) -> tuple[Any, Any, Any]:
    """The pooled stages of the backbones side by side, the labels and the groups."""
    import numpy as np

    from features.cache import hash_of, load_array, save_array
    from features.photos import load_photos

    photos, blocks = load_photos(data / "apple_leaves.csv"), []
    for name in backbones:
        key = hash_of(["mask benchmark", photos.fingerprint, name])
        if (block := load_array(key)) is None:
            from features.backbones import Extractor, load_backbone

            block = Extractor(load_backbone(name), SIZE)(photos.pixels(SIZE))
            save_array(key, block)
        blocks.append(block)
    return np.hstack(blocks), photos.labels, photos.groups


def search_fold(
    x: Any, y: Any, groups: Any, classifier: str, searches: Sequence[str], seed: int
) -> Iterator[tuple[str, Any, dict[str, float]]]:
    """Each method's name, mask and further figures, from these photos alone."""
    import numpy as np

    from selection import baseline_masks, rank_features
    from selection.selectors import MaskSelector

    yield "all features", np.ones(x.shape[1], dtype=bool), {}
    for search in searches:
        name, variant = search.split(":")
        kind = type(name, (MaskSelector,), {"algorithm": name})
        selector = kind(
            classifier,
            variant=variant,
            generations=GENERATIONS[search],
            random_state=seed,
        )
        started = time.perf_counter()
        mask = selector.fit(x, y, groups).support_
        speed = selector.n_evaluations_ / (time.perf_counter() - started)
        figures = {"validation %": 100 * selector.best_score_, "masks": selector.n_evaluations_}
        yield f"{name} {variant}", mask, figures | {"masks/s": speed}
        if variant == "tuned":
            rivals = baseline_masks(x, y, mask.sum(), seed)
            rivals["ranking"] = [
                rank_features(x, y, groups, classifier, seed).argsort() < mask.sum()
            ]
            for rival in ("ranking", "anova", "random"):
                for each in rivals[rival]:
                    yield f"{rival}, as many as {name}", each, {}


def measure(given: argparse.Namespace) -> Iterator[dict[str, Any]]:
    import numpy as np

    from features.photos import grouped_folds
    from selection import MaskFitness

    x, y, groups = leaf_features(given.data, ["resnet18"])
    for classifier in given.classifiers:
        runs: dict[str, list[dict[str, float]]] = defaultdict(list)
        for seed in given.seeds:
            for fit, test in grouped_folds(y, groups, 5, seed)[: given.folds]:
                held_out = MaskFitness(x, y, [(fit, test)], classifier)
                found = search_fold(x[fit], y[fit], groups[fit], classifier, given.searches, seed)
                for method, mask, figures in found:
                    accuracy = 100 * held_out.accuracy(mask)
                    runs[method].append({"held-out %": accuracy, "kept": mask.sum(), **figures})
        for method, rows in runs.items():
            means = {key: round(float(np.mean([row[key] for row in rows])), 2) for key in rows[0]}
            yield {"classifier": classifier, "method": method, **means}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description="Mask searches against simple baselines.")
    parser.add_argument("--data", type=Path, required=True, help="folder with apple_leaves.csv")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--folds", type=int, default=5, help="how many of the 5 held-out folds")
    parser.add_argument("--classifiers", nargs="+", choices=CLASSIFIERS, default=CLASSIFIERS)
    parser.add_argument("--searches", nargs="+", choices=GENERATIONS, default=list(GENERATIONS))
    parser.add_argument("--name", default="masks", help="name of the results file")
    given = parser.parse_args(argv)
    record(given.name, list(measure(given)))
    return 0


if __name__ == "__main__":
    raise SystemExit(main())

"""Mask search against sklearn-genetic-opt and NiaPy: same features, folds, classifier and cores.

    python -m benchmarks.mask_peers --data FOLDER [--seconds 300] [--widths 960 6000] [--seeds 0]

Each peer is set up as its own guide to feature selection has it, and stopped by the clock.
"Seconds to target" is when a side first scored a mask that validates as well as the better peer's
best; Orchard's includes ranking the features. Validation scores flatter every side, and Orchard's
most, as its ranking has seen those photos: the test column is the fair one.
"""

import argparse
import contextlib
import math
import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import pipelines  # noqa: F401  # Turns telemetry off: sklearn-genetic-opt imports MLflow.
from benchmarks.curves import draw_races
from benchmarks.masks import CLASSIFIERS, leaf_features
from benchmarks.record import record

BACKBONES = ["resnet18", "mobilenet_v2", "densenet121"]
"""A pool is the first columns of these, side by side."""
MIN_FEATURES = {"nearest": 1, "cubic_svm": 128}


class OutOfTime(Exception):
    """Ends a peer's search."""


@dataclass
class Trace:
    """Every mask that a side scored in its time, with when and how well."""

    limit: float
    started: float = field(default_factory=time.perf_counter)
    entries: list[tuple[float, float, Any]] = field(default_factory=list)

    def add(self, mask: Any, accuracy: float) -> None:
        seconds = time.perf_counter() - self.started
        if seconds > self.limit and self.entries:
            raise OutOfTime
        self.entries.append((seconds, accuracy, np.array(mask, dtype=bool)))

    def best(self) -> tuple[float, float, Any]:
        return max(self.entries, key=lambda entry: (entry[1], -entry[2].sum()))

    def curve(self) -> list[tuple[float, float]]:
        """The seconds and percentage of each new best, and of the end."""
        times, scores, _ = zip(*self.entries, strict=True)
        best = 100 * np.maximum.accumulate(scores)
        return [(times[n], best[n]) for n in (*np.unique(best, return_index=True)[1], -1)]

    def seconds_to(self, target: float) -> float | None:
        return next((at for at, accuracy, _ in self.entries if accuracy >= target - 1e-9), None)


@dataclass(frozen=True)
class Work:
    x: Any
    y: Any
    groups: Any
    folds: Any
    classifier: str
    seed: int


def genetic_opt(work: Work, trace: Trace) -> Any:
    from sklearn_genetic import GAFeatureSelectionCV

    from selection import make_classifier

    class Traced(GAFeatureSelectionCV):
        def evaluate(self, individual: Any) -> Any:
            fitness = super().evaluate(individual)
            trace.add(individual, fitness[0])
            return fitness

    random.seed(work.seed)
    np.random.seed(work.seed)
    estimator = make_classifier(work.classifier)
    search = Traced(
        estimator, cv=work.folds, population_size=30, generations=10_000, n_jobs=-1, verbose=False
    )
    with contextlib.suppress(OutOfTime):
        search.fit(work.x, work.y)
    return trace.best()[2]


def niapy(work: Work, trace: Trace) -> Any:
    from niapy.algorithms.basic import ParticleSwarmOptimization
    from niapy.problems import Problem
    from niapy.task import Task
    from sklearn.model_selection import cross_val_score

    from selection import make_classifier

    def cost(mask: Any, accuracy: float) -> float:
        return 0.99 * (1 - accuracy) + 0.01 * mask.mean()

    class Selection(Problem):
        def _evaluate(self, position: Any) -> float:
            if not (mask := position > 0.5).any():
                return 1.0
            estimator = make_classifier(work.classifier)
            scores = cross_val_score(estimator, work.x[:, mask], work.y, cv=work.folds, n_jobs=-1)
            trace.add(mask, scores.mean())
            return cost(mask, scores.mean())

    task = Task(Selection(dimension=work.x.shape[1], lower=0, upper=1), max_iters=100_000)
    with contextlib.suppress(OutOfTime):
        ParticleSwarmOptimization(population_size=10, seed=work.seed).run(task)
    return min(trace.entries, key=lambda entry: cost(entry[2], entry[1]))[2]


def orchard(work: Work, trace: Trace) -> Any:
    from joblib import delayed

    from selection import MaskFitness, make_optimizer, rank_features
    from selection.selectors import workers

    fitness = MaskFitness(work.x, work.y, work.folds, work.classifier)
    optimizer = make_optimizer(
        "red_deer" if work.classifier == "nearest" else "butterfly",
        "tuned",
        work.x.shape[1],
        ranking=rank_features(work.x, work.y, work.groups, work.classifier, work.seed),
        min_features=MIN_FEATURES[work.classifier],
        seed=work.seed,
    )

    def traced(genes: Sequence[int]) -> Any:
        score = fitness.score(genes)
        trace.add(genes, score.metrics["accuracy"])
        return score

    with workers(fitness, None) as parallel:
        optimizer.run(lambda batch: parallel(delayed(traced)(each.genes) for each in batch))
    return np.array(optimizer.best()[0].genes, dtype=bool)


SIDES = {"Orchard": orchard, "sklearn-genetic-opt": genetic_opt, "NiaPy": niapy}


def leaf_pool(data: Path, width: int) -> tuple[Any, Any, Any]:
    """At least `width` features of the leaves, their labels and their groups."""
    from features.backbones import BACKBONES as KNOWN

    ends = np.cumsum([sum(KNOWN[name].widths) for name in BACKBONES])
    if width > ends[-1]:
        raise SystemExit(f"--widths must be at most {ends[-1]}")
    return leaf_features(data, BACKBONES[: np.searchsorted(ends, width) + 1])


def race(
    x: Any, y: Any, groups: Any, classifier: str, seed: int, seconds: float
) -> Iterator[tuple[str, Trace, dict[str, Any]]]:
    """Each side's name, trace and figures."""
    import sklearn_genetic  # noqa: F401  # Its slow import stays off its clock.

    from features.photos import grouped_folds
    from selection import MaskFitness

    fit, test = grouped_folds(y, groups, 5, seed)[0]
    folds = grouped_folds(y[fit], groups[fit], 5, seed)
    work, traces, masks = Work(x[fit], y[fit], groups[fit], folds, classifier, seed), {}, {}
    for name, side in SIDES.items():
        traces[name] = Trace(math.inf if side is orchard else seconds)
        masks[name] = side(work, traces[name])
    target = max(trace.best()[1] for name, trace in traces.items() if name != "Orchard")
    held_out = MaskFitness(x, y, [(fit, test)], classifier)
    for name, trace in traces.items():
        figures = {
            "masks": len(trace.entries),
            "seconds": trace.entries[-1][0],
            "best validation %": 100 * trace.best()[1],
            "seconds to target": trace.seconds_to(target),
            "kept": int(masks[name].sum()),
            "test %": 100 * held_out.accuracy(masks[name]),
        }
        yield name, trace, figures


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description="Mask search against two peers.")
    parser.add_argument("--data", type=Path, required=True, help="folder with apple_leaves.csv")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--seconds", type=float, default=300, help="each peer's time limit")
    parser.add_argument("--widths", type=int, nargs="+", default=[960, 6000])
    parser.add_argument("--classifiers", nargs="+", choices=CLASSIFIERS, default=CLASSIFIERS)
    parser.add_argument("--name", default="mask_peers", help="name of the results file")
    given, rows, races = parser.parse_args(argv), [], defaultdict(dict)
    pool, y, groups = leaf_pool(given.data, max(given.widths))
    for seed, width, classifier in product(given.seeds, given.widths, given.classifiers):
        heat = {"classifier": classifier, "pool": width, "seed": seed}
        for side, trace, figures in race(
            pool[:, :width], y, groups, classifier, seed, given.seconds
        ):
            rows.append(heat | {"side": side} | figures)
            races[f"{classifier}, {width:,} features", seed][side] = trace.curve()
        # After every race, since all of them take hours.
        record(given.name, rows)
        draw_races(given.name, races, "Best validation accuracy, %", floor=94)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())

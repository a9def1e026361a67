"""The searcher alone: Orchard's breeding, random search and NSGA-II, all with Orchard's recipe.

Each has the same allowed genomes and the same training cost, in the seconds of
`Anatomy.step_seconds`. A front is scored by the area that it dominates in log validation loss
against log parameters.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import optuna

from benchmarks.record import record
from features.jitter import Jitter
from features.photos import load_photos, split_photos
from nas.breeding import Breeder
from nas.genome import GENE_NAMES, Layout
from nas.halving import Rung, training
from nas.pareto import front
from nas.plan import SCREENING_SIZE, plan_search
from nas.recipe import Recipe
from pipelines.almond.settings import AlmondSettings
from pipelines.almond.sizing import network_space
from pipelines.almond.trials import Workbench, run_trials

STEPS, POPULATION = 150, 10
WORST_LOSS, MOST_PARAMETERS = 1.0, 200_000


@dataclass
class Ledger:
    """Trains genomes, and notes the front's area against the cost so far."""

    bench: Workbench
    seconds: float
    spent: float = 0.0
    losses: dict[tuple[int, ...], float] = field(default_factory=dict)
    areas: list[tuple[float, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.space = network_space(AlmondSettings.load(preset="default"), "x" * self.bench.classes)
        self.genes = self.space.genes()

    @property
    def open(self) -> bool:
        return self.spent < self.seconds

    def loss(self, genes: Sequence[int]) -> float:
        candidate = training(genes, Rung.SCREENING, STEPS, SCREENING_SIZE)
        if self.open and candidate.genes not in self.losses:
            (outcome,) = run_trials(self.bench, [candidate], np.inf)
            self.losses[candidate.genes] = outcome.value.metrics["loss"]
            self.spent += STEPS * self.space.anatomy(genes, SCREENING_SIZE).step_seconds
            self.areas.append((self.spent, self._area()))
        return self.losses.get(candidate.genes, WORST_LOSS)

    def _area(self) -> float:
        quality = np.log(WORST_LOSS / np.array(list(self.losses.values()))).clip(0)
        sizes = np.array([self.space.anatomy(genes).parameters for genes in self.losses])
        best = front(quality, sizes)
        edges = np.log([*sizes[best].clip(None, MOST_PARAMETERS), MOST_PARAMETERS])
        return float(quality[best] @ np.diff(edges))


def bred(ledger: Ledger, seed: int) -> None:
    plan = plan_search(ledger.space, ledger.seconds, 1, STEPS)
    breeder = Breeder(ledger.space, plan, np.random.default_rng(seed))
    while ledger.open:
        elders = dict(ledger.losses)
        for genes in (
            breeder.offspring(elders, POPULATION) if elders else breeder.founders(POPULATION)
        ):
            ledger.loss(genes)


def drawn(ledger: Ledger, seed: int) -> None:
    rng = np.random.default_rng(seed)
    while ledger.open:
        ledger.loss(ledger.genes.draw(rng))


def nsga2(ledger: Ledger, seed: int) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.NSGAIISampler(population_size=POPULATION, seed=seed)
    study = optuna.create_study(directions=["minimize", "minimize"], sampler=sampler)
    while ledger.open:
        trial = study.ask()
        genes = [
            trial.suggest_int(name, values[0], values[-1])
            if isinstance(values, range)
            else trial.suggest_categorical(name, values)
            for name, values in zip(GENE_NAMES, ledger.genes.values, strict=True)
        ]
        if ledger.genes.allowed(np.array(genes)):
            study.tell(trial, [ledger.loss(genes), ledger.space.anatomy(genes).parameters])
        else:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)


SEARCHERS: dict[str, Callable[[Ledger, int], None]] = {
    "random search": drawn,
    "Optuna NSGA-II": nsga2,
    "Orchard": bred,
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with almonds.csv")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--seconds", type=float, default=80, help="each searcher's training cost")
    options = parser.parse_args(argv)
    photos, rows = load_photos(options.data / "almonds.csv"), []
    pixels = {
        SCREENING_SIZE: [np.array(photos.pixels(SCREENING_SIZE, m)) for m in ("area", "bilinear")]
    }
    for seed in options.seeds:
        folds, classes = split_photos(photos, seed).folds, len(photos.classes)
        bench = Workbench(
            pixels, photos.labels, classes, folds, Layout(), Recipe("muon"), Jitter(), seed, False
        )
        ledgers = {name: Ledger(bench, options.seconds) for name in SEARCHERS}
        for name, ledger in ledgers.items():
            SEARCHERS[name](ledger, seed)
            goal = ledgers["random search"].areas[-1][1]
            reached = next((cost for cost, area in ledger.areas if area >= goal), np.nan)
            row = {"searcher": name, "seed": seed, "genomes": len(ledger.losses)}
            row |= {
                "area": ledger.areas[-1][1],
                "share of cost to match random": reached / options.seconds,
            }
            rows.append(row)
    record("searchers", rows)


if __name__ == "__main__":
    main()

"""The default architecture search: a GA that screens briefly and trains the promising for longer."""

from collections.abc import Callable, Sequence
from enum import IntEnum

import numpy as np

from nas.breeding import cross_blocks, loss_predictor, merit, mutate
from nas.genome import Genome
from nas.plan import PROMOTION_RATE, SCREENING_SIZE, TRIAL_OVERHEAD, Plan
from nas.search.genetic import Genes
from nas.search.optimizer import Candidate, Optimizer, Waiting
from nas.space import NetworkSpace

_SIZE_WEIGHTS = (0.08, 0.02, 0.14, 0.08)
"""Prices on size that promotions and finalists take in turn, so that they spread along the front."""
_MOST_SIZE_WEIGHT = 0.25
_LITTER = 6
_TRIES = 20


class Rung(IntEnum):
    """How far a training goes. Screening uses one fold; a finalist's weights are kept."""

    SCREENING = 0
    PROMOTED = 1
    FINAL = 2


Losses = dict[Candidate, float]


def training(genes: Genes | Sequence[int], rung: Rung, steps: int, image_size: int) -> Candidate:
    """A genome, and how it is to be trained."""
    return Candidate.of(genes, rung=int(rung), steps=steps, image_size=image_size)


class HalvingGenetic(Optimizer):
    """Successive halving inside a steady GA. Each score must have a `loss` among its metrics.

    The starter genome is trained at every image size to choose one. Each generation screens new
    genomes on small photos and promotes the best so far; the best promoted become finalists.
    """

    def __init__(
        self, space: NetworkSpace, plan: Plan, folds: int = 1, seed: int | None = None
    ) -> None:
        super().__init__(plan.generations, seed)
        self.space, self.plan, self.folds = space, plan, folds
        self.finalists: list[Candidate] = []
        self._genes = space.genes()
        self._screened: list[Candidate] = []
        self._promoted: list[Candidate] = []
        self._seen: set[tuple[int, ...]] = set()

    def evolve(self) -> Waiting[None]:
        starter = self.space.starter()
        sizes = [size for size in self.plan.image_sizes if self.space.fits(starter, size)]
        probes = [self._longer(starter, size) for size in sorted(sizes, reverse=True)]
        self.submit(probes)
        for generation in self.each_generation():
            if generation == 1:
                self._screen(
                    [starter, *(self._founder(starter) for _ in range(self.plan.population - 1))]
                )
                continue
            settled = self._screened[: max(0, len(self._screened) - self.plan.lookahead)]
            screened = yield from self._losses(settled)
            if generation > 2 and screened:
                self._promote(screened, (yield from self._best_size(probes)), len(settled))
            children = range(self.plan.population)
            self._screen(
                self._offspring(screened, len(children))
                if screened
                else [self._founder(starter) for _ in children]
            )
        size = yield from self._best_size(probes)
        self._promote((yield from self._losses(self._screened)), size, len(self._screened))
        promoted = yield from self._losses([self._longer(starter, size), *self._promoted])
        self.finalists = [
            self._final(each) for each in self._leaders(promoted, self.plan.finalists)
        ]
        yield from self.wait(sorted(self.finalists, key=self.seconds, reverse=True))

    def seconds(self, candidate: Candidate) -> float:
        """Roughly how long a candidate trains."""
        fidelity = dict(candidate.fidelity)
        step = self.space.anatomy(candidate.genes, fidelity["image_size"]).step_seconds
        folds = 1 if fidelity["rung"] == Rung.SCREENING else self.folds
        return folds * (fidelity["steps"] * step + TRIAL_OVERHEAD)

    def share_done(self) -> float:
        finals = [each in self.scores for each in self.finalists]
        if finals:
            return 0.55 + 0.45 * sum(finals) / len(finals)
        trials = self.last_generation * self.plan.population * (1 + 1 / PROMOTION_RATE)
        return 0.55 * min(1.0, len(self.scores) / (trials + len(self.plan.image_sizes)))

    def _losses(self, candidates: Sequence[Candidate]) -> Waiting[Losses]:
        pairs = zip(candidates, (yield from self.wait(candidates)), strict=True)
        return {each: score.metrics["loss"] for each, score in pairs if score.error is None}

    def _merits(self, losses: Losses, size_weight: float) -> dict[Candidate, float]:
        return {
            each: merit(loss, self.space.anatomy(each.genes, _size(each)), size_weight)
            for each, loss in losses.items()
        }

    def _leaders(self, losses: Losses, count: int, turn: int = 0) -> list[Candidate]:
        rankings = [self._merits(losses, weight) for weight in _SIZE_WEIGHTS]
        left, leaders = list(losses), []
        for place in range(turn, turn + min(count, len(left))):
            leaders.append(max(left, key=rankings[place % len(rankings)].__getitem__))
            left.remove(leaders[-1])
        return leaders

    def _best_size(self, probes: Sequence[Candidate]) -> Waiting[int]:
        leaders = self._leaders((yield from self._losses(probes)), 1)
        return _size(leaders[0] if leaders else probes[-1])

    def _founder(self, starter: Genes) -> Genes:
        """A near relation of the starter, or the cheapest of a few strangers."""
        if self.rng.random() < 0.6:
            return self._novel(lambda: self._mutant(self._mutant(starter)))
        strangers = [self._novel(lambda: self._genes.draw(self.rng)) for _ in range(3)]
        return min(strangers, key=lambda genes: self.space.anatomy(genes).step_seconds)

    def _offspring(self, screened: Losses, count: int) -> list[Genes]:
        """Each child is the most promising of a litter, at a price on size of its own."""
        elders = list(screened)
        predict = loss_predictor(
            [Genome.from_genes(e.genes) for e in elders], list(screened.values())
        )
        free, dear = (
            np.array([*self._merits(screened, w).values()]) for w in (0, _MOST_SIZE_WEIGHT)
        )
        children = []
        for share in self.rng.random(count):
            best = np.argsort(-(free + share * (dear - free)), kind="stable")[
                : self.plan.population
            ]

            def parent(best: Genes = best) -> Genes:
                return np.array(elders[best[self.rng.integers(len(best), size=2).min()]].genes)

            def promise(genes: Genes, weight: float = share * _MOST_SIZE_WEIGHT) -> float:
                network = self.space.anatomy(genes)
                return merit(predict(network.genome), network, weight)

            def breed() -> Genes:
                return self._mutant(cross_blocks(parent(), parent(), self.rng))

            children.append(max((self._novel(breed) for _ in range(_LITTER)), key=promise))
            self._seen.add(tuple(children[-1].tolist()))
        return children

    def _mutant(self, genes: Genes) -> Genes:
        return mutate(genes, self._genes, self.space.nearest, self.rng)

    def _novel(self, breed: Callable[[], Genes]) -> Genes:
        for _ in range(_TRIES):
            genes = self._genes.first_allowed(breed, self.rng)
            if tuple(genes.tolist()) not in self._seen:
                break
        return genes

    def _screen(self, genomes: Sequence[Genes]) -> None:
        smallest = min(self.plan.image_sizes)
        for genes in genomes:
            small = min(SCREENING_SIZE, smallest)
            size = small if self.space.anatomy(genes, small).possible else smallest
            candidate = training(genes, Rung.SCREENING, self.plan.screening_steps, size)
            if candidate not in self.asked:
                self._screened.append(candidate)
                self._seen.add(candidate.genes)
                self.submit([candidate])

    def _promote(self, screened: Losses, size: int, settled: int) -> None:
        taken = {tuple(self.space.starter().tolist()), *(each.genes for each in self._promoted)}
        waiting = {each: loss for each, loss in screened.items() if each.genes not in taken}
        due = settled // PROMOTION_RATE
        if settled == len(self._screened):
            due = max(due, self.plan.finalists - 1)
        for leader in self._leaders(waiting, due - len(self._promoted), len(self._promoted)):
            self._promoted.append(
                self._longer(leader.genes, self.space.largest_size(leader.genes, size))
            )
        self.submit(self._promoted)

    def _longer(self, genes: Genes | Sequence[int], size: int) -> Candidate:
        return training(genes, Rung.PROMOTED, self.plan.promotion_steps, size)

    def _final(self, promoted: Candidate) -> Candidate:
        step = self.folds * self.space.anatomy(promoted.genes, _size(promoted)).step_seconds
        steps = max(1, min(self.plan.final_steps, int(self.plan.final_seconds / step)))
        return training(promoted.genes, Rung.FINAL, steps, _size(promoted))


def _size(candidate: Candidate) -> int:
    return dict(candidate.fidelity)["image_size"]

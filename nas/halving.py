"""The default architecture search: a GA that screens briefly and trains the promising longer."""

import math
from collections.abc import Iterable, Sequence
from enum import IntEnum

from nas.breeding import Breeder
from nas.merit import merit
from nas.plan import PROMOTION_RATE, SCREENING_SIZE, TRIAL_OVERHEAD, Plan
from nas.search.genetic import Genes
from nas.search.optimizer import Candidate, Optimizer, Waiting
from nas.space import NetworkSpace

# Prices on size that promotions and finalists take in turn, so that they spread along the front.
_SIZE_WEIGHTS = (0.05, 0.02, 0.1, 0.05)
_EXPLORING_SHARE = 0.45
_LONGEST_PROMOTION = 1.25  # Against the starter's, at the same image size.

Losses = dict[Candidate, float]


class Rung(IntEnum):
    """How far a training goes. Screening uses one fold; a finalist's weights are kept."""

    SCREENING = 0
    PROMOTED = 1
    FINAL = 2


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
        self._starter = tuple(space.starter().tolist())
        self._screened: list[Candidate] = []
        self._promoted: list[Candidate] = []

    def evolve(self) -> Waiting[None]:
        plan, breeder = self.plan, Breeder(self.space, self.plan, self.rng)
        sizes = [size for size in plan.image_sizes if self.space.fits(self._starter, size)]
        probes = [self._longer(self._starter, size) for size in sorted(sizes, reverse=True)]
        self.submit(probes)
        for generation in self.each_generation():
            settled = self._screened[: max(0, len(self._screened) - plan.lookahead)]
            losses = yield from self._losses(settled)
            if generation > 2 and losses:
                size = yield from self._best_size(probes)
                self._promote(losses, size, self._promotions_due(len(settled), size))
            if elders := {each.genes: loss for each, loss in losses.items()}:
                self._screen(breeder.offspring(elders, plan.population))
            else:
                self._screen(breeder.founders(plan.population))
        size = yield from self._best_size(probes)
        due = max(self._promotions_due(len(self._screened), size), plan.finalists - 1)
        self._promote((yield from self._losses(self._screened)), size, due)
        losses = yield from self._losses([self._longer(self._starter, size), *self._promoted])
        self.finalists = [self._final(each) for each in self._leaders(losses, plan.finalists)]
        yield from self.wait(sorted(self.finalists, key=self.seconds, reverse=True))

    def seconds(self, candidate: Candidate) -> float:
        """Roughly how long a candidate trains."""
        fidelity = dict(candidate.fidelity)
        step = self.space.anatomy(candidate.genes, fidelity["image_size"]).step_seconds
        folds = 1 if fidelity["rung"] == Rung.SCREENING else self.folds
        return folds * (fidelity["steps"] * step + TRIAL_OVERHEAD)

    def share_done(self) -> float:
        if finals := [each in self.scores for each in self.finalists]:
            return _EXPLORING_SHARE + (1 - _EXPLORING_SHARE) * sum(finals) / len(finals)
        trials = self.last_generation * self.plan.population * (1 + 1 / PROMOTION_RATE)
        return _EXPLORING_SHARE * min(1, len(self.scores) / (trials + len(self.plan.image_sizes)))

    def _losses(self, candidates: Sequence[Candidate]) -> Waiting[Losses]:
        pairs = zip(candidates, (yield from self.wait(candidates)), strict=True)
        return {each: score.metrics["loss"] for each, score in pairs if score.error is None}

    def _leaders(self, losses: Losses, count: int, turn: int = 0) -> list[Candidate]:
        """The best at each price on size in turn."""
        networks = {each: self.space.anatomy(each.genes, _size(each)) for each in losses}
        rankings = [
            iter(sorted(losses, key=lambda c: -merit(losses[c], networks[c], weight)))
            for weight in _SIZE_WEIGHTS
        ]
        leaders: list[Candidate] = []
        for place in range(turn, turn + min(count, len(losses))):
            leaders.append(next(c for c in rankings[place % len(rankings)] if c not in leaders))
        return leaders

    def _best_size(self, probes: Sequence[Candidate]) -> Waiting[int]:
        losses = yield from self._losses(probes)

        def worth(probe: Candidate) -> float:
            network = self.space.anatomy(probe.genes, _size(probe))
            return merit(losses[probe], network, _SIZE_WEIGHTS[0], self.plan.image_price)

        return _size(max(losses, key=worth, default=probes[-1]))

    def _screen(self, genomes: Iterable[Genes]) -> None:
        smallest = min(self.plan.image_sizes)
        small = min(SCREENING_SIZE, smallest)
        for genes in genomes:
            size = small if self.space.anatomy(genes, small).possible else smallest
            candidate = training(genes, Rung.SCREENING, self.plan.screening_steps, size)
            if candidate not in self.asked:
                self._screened.append(candidate)
                self.submit([candidate])

    def _promotions_due(self, screened: int, image_size: int) -> int:
        """The plan reckons on the middle image size, so a larger one gets fewer promotions."""
        sizes = sorted(self.plan.image_sizes)
        dearness = max(1.0, (image_size / sizes[len(sizes) // 2]) ** 2)
        return int(screened / PROMOTION_RATE / dearness)

    def _promote(self, screened: Losses, image_size: int, total: int) -> None:
        """Promote the best that are not yet promoted, until `total` are."""
        taken, done = {self._starter, *(c.genes for c in self._promoted)}, len(self._promoted)
        waiting = {each: loss for each, loss in screened.items() if each.genes not in taken}
        for leader in self._leaders(waiting, total - done, done):
            size = self.space.largest_size(leader.genes, image_size)
            self._promoted.append(self._longer(leader.genes, size))
        self.submit(self._promoted[done:])

    def _longer(self, genes: Sequence[int], image_size: int) -> Candidate:
        """A slow genome gets fewer steps, as it would if it were a finalist."""
        own, usual = (self.space.anatomy(g, image_size) for g in (genes, self._starter))
        share = min(1.0, _LONGEST_PROMOTION * usual.step_seconds / own.step_seconds)
        steps = math.ceil(share * self.plan.promotion_steps)
        return training(genes, Rung.PROMOTED, steps, image_size)

    def _final(self, promoted: Candidate) -> Candidate:
        step = self.folds * self.space.anatomy(promoted.genes, _size(promoted)).step_seconds
        steps = max(1, min(self.plan.final_steps, int(self.plan.final_seconds / step)))
        return training(promoted.genes, Rung.FINAL, steps, _size(promoted))


def _size(candidate: Candidate) -> int:
    return dict(candidate.fidelity)["image_size"]

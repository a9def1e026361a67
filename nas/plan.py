"""The size of the default search, worked out from the time and the workers that it may have."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from nas.space import NetworkSpace

PROMOTION_RATE = 5
"""One screened genome in this many trains for longer."""
REFIT_SHARE = 0.6
"""The refit's steps, as a share of those that its finalist had."""
SCREENING_SIZE = 48
TRIAL_OVERHEAD = 0.4
_ENOUGH_STEPS = 550  # For a finalist. With fewer, smaller photos and more steps do better.
_MOST_BRISK_WORKERS = 12  # More would end the shortest trials faster than MLflow takes them.
_TYPICAL_COST = 1.2  # Of a genome that the search breeds, against the starter.


@dataclass(frozen=True)
class Plan:
    """How much the default search trains. Seconds are those of `Anatomy.step_seconds`.

    Offspring are bred from all but the last `lookahead` genomes asked for, which keeps workers
    busy. A finalist trains for `final_steps`, or as many as fit in `final_seconds`.
    A larger image size must take `image_price` off the log loss for each unit of log training time.
    """

    image_sizes: Sequence[int]
    population: int
    generations: int
    lookahead: int
    screening_steps: int
    promotion_steps: int
    finalists: int
    final_steps: int
    final_seconds: float
    image_price: float = 0.05
    litter: int = 16
    """Children bred for each one that is trained."""
    founder_litter: int = 8
    """Cousins of the starter bred for each that is trained, the one with most untried shapes."""
    small_share: float = 0.3
    """The share of each generation that is bred for the small end of the front."""


def plan_search(
    space: NetworkSpace, seconds: float, workers: int, full_steps: int, folds: int = 1
) -> Plan:
    """A search that takes about `seconds`, refit included. `full_steps` is a whole training."""
    starter, sizes = space.starter(), sorted(space.image_sizes)
    # Finalists differ in length, so a cluster needs two rounds of them to stay busy.
    finalists = 2 * workers if workers > 8 else max(workers, 4 if seconds >= 200 else 2)
    rounds = math.ceil(finalists / workers)
    # With little time, training a plain network well beats comparing many.
    final_share = 0.55 if seconds >= 45 else 0.7
    final_seconds = final_share * seconds / (rounds + REFIT_SHARE / folds)
    final_seconds = min(
        final_seconds, 3 * full_steps * folds * space.anatomy(starter, sizes[-1]).step_seconds
    )
    exploring = (seconds - final_seconds * (rounds + REFIT_SHARE / folds)) * workers
    stretch = max(1, min(workers / _MOST_BRISK_WORKERS, seconds / 60))
    screening_steps = min(round(150 * stretch), full_steps)
    hurried = seconds < 120
    promotion_steps = min(round((300 if hurried else 600) * stretch**0.5), full_steps) // folds

    def trial(size: int, steps: int) -> float:
        return steps * space.anatomy(starter, size).step_seconds + TRIAL_OVERHEAD

    def probing(tried: Sequence[int]) -> float:
        return sum(trial(size, promotion_steps * folds) for size in tried)

    while len(sizes) > 1 and folds * trial(sizes[-1], _ENOUGH_STEPS) > final_seconds:
        sizes.pop()
    # Fine detail is worth more than further steps, so with no time to compare, the largest stays.
    while len(sizes) > 1 and (hurried or probing(sizes) > 0.3 * exploring):
        sizes.pop(0)
    screening = trial(min(SCREENING_SIZE, sizes[0]), screening_steps)
    promotion = trial(sizes[len(sizes) // 2], promotion_steps * folds)
    each_genome = _TYPICAL_COST * (screening + promotion / PROMOTION_RATE)
    genomes = max(4.0, (exploring - probing(sizes)) / each_genome)
    population = max(4, min(max(10, 2 * workers), round(genomes / 2)))
    return Plan(
        image_sizes=tuple(sizes),
        population=population,
        generations=max(1, round(genomes / population)),
        lookahead=2 * workers if workers <= 4 else 4 * workers,
        screening_steps=screening_steps,
        promotion_steps=max(1, promotion_steps),
        finalists=finalists,
        final_steps=full_steps,
        final_seconds=math.ceil(10 * final_seconds) / 10,
    )

"""Running the architecture search, and keeping it to the budget."""

import math
import time

from nas.genome import Genome
from nas.halving import HalvingGenetic, Rung, training
from nas.pareto import front
from nas.plan import REFIT_SHARE
from nas.search.baselines import Listed
from nas.search.genetic import Genetic
from nas.search.journal import candidate_id
from nas.search.optimizer import Candidate, Optimizer, Score
from pipelines.almond.settings import AlmondSettings
from pipelines.almond.sizing import (
    SHIPPING_SECONDS,
    network_space,
    plan_of,
    published_generation_seconds,
)
from pipelines.almond.trials import Workbench, run_trials
from pipelines.run.progress import clock, say
from pipelines.run.session import Run

SEARCH = "genomes"
REFIT_START_SECONDS = 5.0
_SHORTEST_TRAINING = 0.5


def search_genomes(run: Run[AlmondSettings], bench: Workbench) -> Optimizer:
    """Search on Ray Tune, and return the optimizer with all its scores."""
    optimizer, last_start = _optimizer(run)

    def allowance(name: str, candidates: list[Candidate]) -> float:
        return _allowance(run, optimizer, candidates[0])

    def drop_beaten_weights() -> None:
        if isinstance(optimizer, Genetic):
            kept = dict(fully_trained_front(optimizer))
            for candidate in optimizer.scores.keys() - kept.keys():
                run.folder.drop_arrays(candidate_id(SEARCH, candidate))

    run.search(
        "Training the genome" if run.settings.genome else "Searching",
        {SEARCH: optimizer},
        run_trials,
        bench,
        gpu=True,
        deadline=last_start,
        describe=lambda name, candidate: Genome.from_genes(candidate.genes).named(),
        prepare=allowance,
        best=_leader,
        after_trial=drop_beaten_weights,
    )
    return optimizer


def fully_trained(optimizer: Optimizer) -> list[tuple[Candidate, Score]]:
    """The finalists that did not fail."""
    return [(c, score) for c, score in optimizer.results() if _rung(c) == Rung.FINAL]


def fully_trained_front(optimizer: Optimizer) -> list[tuple[Candidate, Score]]:
    """The finalists that no other beats on both fitness and size, smallest first."""
    finalists = fully_trained(optimizer)
    scores = [score for _, score in finalists]
    places = front([s.fitness for s in scores], [s.metrics["parameters"] for s in scores])
    return [finalists[place] for place in places]


def _optimizer(run: Run[AlmondSettings]) -> tuple[Optimizer, float]:
    """The optimizer that the settings name, and when its last generation may begin."""
    settings, search, folds = run.settings, run.settings.search, len(run.split.folds)
    space, plan = network_space(settings, run.photos.classes), plan_of(settings)
    if settings.genome:
        genes = Genome.parse(settings.genome).genes()
        sizes = [size for size in sorted(plan.image_sizes, reverse=True) if space.fits(genes, size)]
        return Listed(training(genes, Rung.FINAL, plan.final_steps, s) for s in sizes), math.inf
    if search.algorithm == "halving":
        # A quarter more than the finals themselves, for the trials that are under way.
        last_start = (
            run.deadline - SHIPPING_SECONDS - 1.25 * _finals_seconds(run)
            if settings.budget
            else math.inf
        )
        return HalvingGenetic(space, plan, folds, settings.seed), last_start
    generation = published_generation_seconds(settings, space, folds, run.cluster.workers(gpu=True))
    say(f"The published search may take about {clock(generation * plan.generations)} here.")
    fidelity = dict(training((), Rung.FINAL, plan.final_steps, min(plan.image_sizes)).fidelity)
    rates = search.crossover, search.mutation, search.elites
    genetic = Genetic(
        space.genes(), plan.population, plan.generations, *rates, fidelity, settings.seed
    )
    return genetic, run.deadline - SHIPPING_SECONDS - generation


def _finals_seconds(run: Run[AlmondSettings]) -> float:
    """The time planned for the finalists and the refit."""
    plan = plan_of(run.settings)
    rounds = math.ceil(plan.finalists / run.cluster.workers(gpu=True))
    return plan.final_seconds * (rounds + REFIT_SHARE / len(run.split.folds)) + REFIT_START_SECONDS


def _allowance(run: Run[AlmondSettings], optimizer: Optimizer, candidate: Candidate) -> float:
    """The seconds that a trial may take if all that must follow it is to fit in the budget."""
    if not run.settings.budget:
        return math.inf
    left = run.deadline - time.time() - SHIPPING_SECONDS - REFIT_START_SECONDS
    workers, waiting = run.cluster.workers(gpu=True), len(optimizer.asked) - len(optimizer.scores)
    if _rung(candidate) == Rung.FINAL:
        share = left / (math.ceil(waiting / workers) + REFIT_SHARE / len(run.split.folds))
    else:
        share = (left - 0.6 * _finals_seconds(run)) / 2
    return max(_SHORTEST_TRAINING, share)


def _leader(optimizer: Optimizer) -> str:
    _, score = max(optimizer.results(), key=lambda result: (_rung(result[0]), result[1].fitness))
    accuracy, parameters = score.metrics["accuracy"], score.metrics["parameters"]
    return f"best {accuracy:.1%} on validation with {parameters:,} parameters"


def _rung(candidate: Candidate) -> int:
    return dict(candidate.fidelity)["rung"]

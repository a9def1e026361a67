"""A run in progress: what a pipeline's steps work with."""

import hashlib
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from nas.search.campaign import Batch, Campaign, Report
from nas.search.journal import Journal, candidate_id
from nas.search.optimizer import Candidate, Optimizer, Score
from pipelines.run.cluster import Cluster, connect
from pipelines.run.folder import RunFolder
from pipelines.run.progress import stage
from pipelines.run.settings import Settings

if TYPE_CHECKING:
    from features.photos import PhotoSet, Split
    from pipelines.run.worker import Objective, Outcome

S = TypeVar("S", bound=Settings)
_SHOWING_SHARE = 0.02


def _best_fitness(optimizer: Optimizer) -> str:
    return f"best fitness {optimizer.best()[1].fitness:.4f}"


@dataclass
class Run(Generic[S]):
    """Settings, photos and folder, with searches and jobs that are journalled and so resume."""

    settings: S
    folder: RunFolder
    journal: Journal
    photos: "PhotoSet"
    split: "Split"
    started: float
    resources: ExitStack
    notes: list[str] = field(default_factory=list)
    """Plain sentences for the result and the report."""

    @cached_property
    def cluster(self) -> Cluster:
        """Ray, started when first needed: a run with nothing left to train never starts it."""
        return self.resources.enter_context(connect(self.settings.cluster))

    @property
    def deadline(self) -> float:
        """When the command must have ended, as `time.time`; infinite without a budget."""
        return self.started + (self.settings.budget_seconds or math.inf)

    def seconds_left(self) -> float:
        """What remains of the budget."""
        return self.deadline - time.time()

    def note(self, sentence: str) -> None:
        """Add to the notes, once."""
        if sentence not in self.notes:
            self.notes.append(sentence)

    def search(
        self,
        title: str,
        optimizers: Mapping[str, Optimizer],
        objective: "Objective",
        shared: Any,
        *,
        batch_size: int = 1,
        gpu: bool = False,
        deadline: float = math.inf,
        describe: Callable[[str, Candidate], Mapping[str, Any]] | None = None,
        prepare: Callable[[str, list[Candidate]], Any] | None = None,
        best: Callable[[Any], str] = _best_fitness,
        after_trial: Callable[[], None] = lambda: None,
    ) -> None:
        """Run named optimizers to their ends in one Tune run; read the results from them.

        On a worker, `objective(shared, candidates)` gives a `Score` for each candidate, or an
        `Outcome` of one with arrays to keep under its `candidate_id`. With `prepare`, which runs
        here, it gets `prepare(name, candidates)` as a third argument. `describe` gives the params
        that MLflow shows for a trial's first candidate. No generation begins after `deadline`.
        A name must stand for one objective and one set of data for the life of the run folder.
        """
        budget = self.settings.budget_seconds
        campaign = Campaign(
            optimizers,
            self.journal,
            batch_size,
            lambda: self.cluster.workers(gpu),
            deadline,
            budget,
        )

        def arguments(batch: Batch) -> list[Any]:
            prepared = [prepare(batch.search, list(batch.candidates))] if prepare else []
            return [batch.candidates, *prepared]

        def report(batch: Batch, outcomes: "list[Outcome]", facts: dict[str, Any]) -> Report:
            for candidate, outcome in zip(batch.candidates, outcomes, strict=True):
                if outcome.arrays:
                    self.folder.save_arrays(candidate_id(batch.search, candidate), outcome.arrays)
            scores: list[Score] = [outcome.value for outcome in outcomes]
            params = dict(describe(batch.search, batch.candidates[0])) if describe else {}
            return Report(scores, facts | {"params": params})

        with stage(title) as update:
            next_shown = 0.0

            def show() -> None:
                update(*_standing(list(optimizers.values()), best))

            def trial_ended() -> None:
                nonlocal next_shown
                after_trial()
                # Finding the best reads every score, so a long search is shown less often.
                if (began := time.monotonic()) >= next_shown:
                    show()
                    next_shown = began + (time.monotonic() - began) / _SHOWING_SHARE

            if first := campaign.ask():
                from pipelines.run.tuning import run_on_tune

                work = (objective, shared)
                run_on_tune(
                    campaign, first, self.cluster, gpu, work, arguments, report, trial_ended
                )
            campaign.require_results()
            show()
        self.notes += [
            f"The budget ended the search after generation {each.last_generation} "
            f"of {each.generations}."
            for each in optimizers.values()
            if each.last_generation < each.generations
        ]

    def jobs(
        self,
        title: str,
        function: Callable[[Any, Any], Any],
        jobs: Mapping[str, Any],
        shared: Any = None,
        *,
        gpu: bool = False,
        meanwhile: Callable[[], object] | None = None,
    ) -> dict[str, Any]:
        """Run `function(shared, job)` on the workers for each job that the journal does not hold.

        It gives anything that JSON can hold, or an `Outcome` whose arrays `job_arrays` reads back.
        A job's name must say everything that its result depends on beside the fixed settings.
        `meanwhile` runs here once, while the workers are busy.
        """
        from pipelines.run.worker import Outcome

        done = {record["name"]: record["value"] for record in self.journal.events("job")}
        names = [name for name in jobs if name not in done]
        with stage(title) as update:
            results = self._spread(function, (jobs[n] for n in names), shared, gpu, meanwhile)
            for count, (place, result, facts) in enumerate(results if names else (), start=1):
                outcome = result if isinstance(result, Outcome) else Outcome(result)
                name = names[place]
                if outcome.arrays:
                    self.folder.save_arrays(_job_id(name), outcome.arrays)
                fields = {"id": _job_id(name), "name": name, **facts, "value": outcome.value}
                done[name] = self.journal.append("job", **fields)["value"]
                if len(jobs) > 1:
                    update(count / len(names), f"{len(jobs) - len(names) + count} of {len(jobs)}")
            if meanwhile and not names:
                meanwhile()
        return {name: done[name] for name in jobs}

    def job_arrays(self, name: str) -> Mapping[str, Any]:
        """The arrays that a job returned."""
        return self.folder.arrays(_job_id(name))

    def stream(
        self,
        function: Callable[[Any, Any], Any],
        items: Iterable[Any],
        shared: Any = None,
        *,
        gpu: bool = False,
    ) -> Iterator[tuple[int, Any]]:
        """Like `jobs` but unjournalled, for what a cache keeps: (place, result) as each ends."""
        return ((place, result) for place, result, _ in self._spread(function, items, shared, gpu))

    def _spread(self, *arguments: Any) -> Iterator[tuple[int, Any, dict[str, Any]]]:
        from pipelines.run.jobs import spread

        yield from spread(self.cluster, *arguments)


def _job_id(name: str) -> str:
    return "j" + hashlib.sha256(name.encode()).hexdigest()[:12]


def _standing(optimizers: list[Optimizer], best: Callable[[Any], str]) -> tuple[float, str]:
    done = sum(optimizer.share_done() for optimizer in optimizers) / len(optimizers)
    scored = f"{sum(len(optimizer.scores) for optimizer in optimizers):,} scored"
    only, *others = optimizers
    if others:
        ended = sum(optimizer.finished for optimizer in optimizers)
        return done, f"{ended} of {len(optimizers)} searches, {scored}"
    leader = [best(only)] if any(score.error is None for score in only.scores.values()) else []
    generation = f"generation {only.generation} of {only.last_generation}"
    return done, ", ".join([generation, scored, *leader])

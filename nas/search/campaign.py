"""Several searches behind one ask and tell: replayed from the journal, batched and kept to time."""

import math
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from nas.search.errors import SearchError
from nas.search.journal import Journal, candidate_id, recorded_score, score_record
from nas.search.optimizer import Candidate, Optimizer, Score

ATTEMPTS = 4
"""A trial whose worker dies this many times is taken to be the cause, and scores worst."""


@dataclass(frozen=True)
class Batch:
    """The candidates of one trial, all from one search."""

    search: str
    candidates: tuple[Candidate, ...]
    attempt: int = 1


@dataclass(frozen=True)
class Report:
    """A trial's scores, with facts for the journal such as its time and node."""

    scores: Sequence[Score]
    facts: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class Campaign:
    """Asks only for what the journal does not hold, in batches spread over `workers`.

    No generation begins after `deadline` (as `time.time`). That stop is journalled, and holds for
    any later campaign with the same `budget` and generations.
    """

    optimizers: Mapping[str, Optimizer]
    journal: Journal
    batch_size: int = 1
    workers: Callable[[], int] = lambda: 1
    deadline: float = math.inf
    budget: float | None = None

    def __post_init__(self) -> None:
        self._known: dict[str, dict[str, Score]] = {name: {} for name in self.optimizers}
        self._restarts: Counter[str] = Counter()
        for record in (r for r in self.journal.records if r.get("search") in self.optimizers):
            known = self._known[record["search"]]
            if record["event"] == "trial":
                known.update((score["id"], recorded_score(score)) for score in record["scores"])
            elif record["event"] == "restart":
                known.clear()
                self._restarts[record["search"]] += 1
        self._retries: list[Batch] = []
        self._stale = set(self.optimizers)
        self._replayed = False
        for stop in self.journal.events("stop"):
            optimizer = self.optimizers.get(stop["search"])
            if optimizer and stop["limits"] == [optimizer.generations, self.budget]:
                optimizer.last_generation = stop["generation"]

    @property
    def finished(self) -> bool:
        """Whether every search has ended."""
        return all(optimizer.finished for optimizer in self.optimizers.values())

    def ask(self) -> list[Batch]:
        """The batches that can be scored now."""
        batches, self._retries = self._retries, []
        for name in sorted(self._stale):
            if self._replayed:
                self._keep_to_time(name)
            fresh = self._unscored(name)
            if not fresh:
                continue
            size = min(self.batch_size, math.ceil(len(fresh) / self.workers()))
            batches += [Batch(name, tuple(fresh[i : i + size])) for i in range(0, len(fresh), size)]
        self._stale.clear()
        self._replayed = True
        return batches

    def hand_back(self, batch: Batch) -> None:
        """Offer a batch again whose trial never began, which is no mark against it."""
        self._retries.append(batch)

    def tell(self, batch: Batch, report: Report | None) -> None:
        """Journal a batch's scores and pass them on. None means that its worker was lost."""
        if report is None:
            if batch.attempt < ATTEMPTS:
                self.hand_back(replace(batch, attempt=batch.attempt + 1))
                return
            died = Score.failure(f"its worker died {ATTEMPTS} times, perhaps for want of memory")
            report = Report([died] * len(batch.candidates))
        pairs = zip(batch.candidates, report.scores, strict=True)
        scores = [score_record(batch.search, each, score.checked()) for each, score in pairs]
        optimizer, restarts = self.optimizers[batch.search], self._restarts[batch.search]
        record = self.journal.append(
            "trial",
            id=scores[0]["id"] + (f"-{restarts + 1}" if restarts else ""),
            search=batch.search,
            generation=optimizer.asked[batch.candidates[0]],
            **report.facts,
            scores=scores,
        )
        # Scores pass through their written form, so a resumed search sees exactly the same ones.
        for candidate, written in zip(batch.candidates, record["scores"], strict=True):
            optimizer.tell(candidate, recorded_score(written))
        self._stale.add(batch.search)

    def require_results(self) -> None:
        """Fail with the cause if a search has not one good score.

        The cause may be cured, so the next campaign tries afresh rather than replay the failures.
        """
        for name, optimizer in self.optimizers.items():
            if not optimizer.results():
                self.journal.append("restart", search=name)
                causes = [score.error for score in optimizer.scores.values()]
                commonest = max(causes, key=causes.count, default="there was nothing to score")
                raise SearchError(f"all {len(causes)} trials of '{name}' failed: {commonest}")

    def _unscored(self, name: str) -> list[Candidate]:
        optimizer, known, fresh = self.optimizers[name], self._known[name], []
        while asked := optimizer.ask():
            for candidate in asked:
                if known and (score := known.get(candidate_id(name, candidate))):
                    optimizer.tell(candidate, score)
                else:
                    fresh.append(candidate)
        return fresh

    def _keep_to_time(self, name: str) -> None:
        optimizer = self.optimizers[name]
        if time.time() > self.deadline and optimizer.generation < optimizer.last_generation:
            limits = [optimizer.generations, self.budget]
            self.journal.append("stop", search=name, generation=optimizer.generation, limits=limits)
            optimizer.last_generation = optimizer.generation

"""The ask/tell protocol that every search algorithm follows.

An algorithm is one generator, `Optimizer.evolve`, that submits candidates and waits for their
scores. It learns a score only by waiting for it, so its course follows from the seed and the scores
alone, never from the order in which they arrive or the number of workers.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Waiting = Generator[None, None, T]
"""A step of an algorithm that may have to wait for scores: `value = yield from step`."""


@dataclass(frozen=True)
class Candidate:
    """Integer genes (0 or 1 for a mask), and the conditions under which to score them.

    `fidelity` is a tuple of named numbers, such as `(("steps", 200), ("image_size", 48))`.
    """

    genes: tuple[int, ...]
    fidelity: tuple[tuple[str, int], ...] = ()

    @classmethod
    def of(cls, genes: NDArray[Any] | Sequence[int], **fidelity: int) -> "Candidate":
        """Make a candidate from an array of integers or booleans."""
        return cls(
            tuple(np.asarray(genes, dtype=np.int64).tolist()), tuple(sorted(fidelity.items()))
        )


@dataclass(frozen=True)
class Score:
    """A candidate's fitness, higher being better, with any other numbers that JSON can hold."""

    fitness: float
    metrics: Mapping[str, Any] = field(default_factory=dict)
    error: str | None = None

    @classmethod
    def failure(cls, error: str) -> "Score":
        """The worst score, for a candidate that crashed or gave NaN."""
        return cls(-math.inf, error=error)

    def checked(self) -> "Score":
        """This score, or a failure if its fitness is not a finite number."""
        if self.error is None and not math.isfinite(self.fitness):
            return Score.failure(f"the fitness was {self.fitness}")
        return self


class Optimizer(ABC):
    """Base of the search algorithms: `ask` gives candidates and `tell` takes their scores.

    `ask` gives nothing while the algorithm waits, which is not the same as being `finished`.
    No candidate is ever asked twice.
    """

    def __init__(self, generations: int, seed: int | None = None) -> None:
        if generations < 1:
            raise ValueError(f"generations must be at least 1, got {generations}")
        self.generations = generations
        self.generation = 0
        self.last_generation = generations
        """A caller that runs out of time may lower this, to end the search early but in order."""
        self.rng = np.random.default_rng(seed)
        self.asked: dict[Candidate, int] = {}
        """Every candidate in the order asked, with the generation that first asked for it."""
        self.scores: dict[Candidate, Score] = {}
        self._fresh: list[Candidate] = []
        self._course: Waiting[None] | None = None
        self._ended = False

    @abstractmethod
    def evolve(self) -> Waiting[None]:
        """The algorithm, written with `each_generation`, `submit`, `wait` and `score`."""

    def ask(self) -> list[Candidate]:
        """Every candidate that the scores told so far allow."""
        if self._course is None:
            self._course = self.evolve()
        self._ended = next(self._course, "ended") == "ended"
        fresh, self._fresh = self._fresh, []
        return fresh

    def tell(self, candidate: Candidate, score: Score | float) -> None:
        """Record the score of a candidate that was asked, in any order."""
        if candidate not in self.asked:
            raise ValueError("a score was told for a candidate that was never asked")
        self.scores[candidate] = (score if isinstance(score, Score) else Score(score)).checked()

    @property
    def finished(self) -> bool:
        """Whether the algorithm has ended and has all its scores."""
        return self._ended and len(self.scores) == len(self.asked)

    def share_done(self) -> float:
        """Roughly how much of the work is behind, from 0 to 1."""
        return 1.0 if self.finished else max(self.generation - 1, 0) / self.last_generation

    def results(self) -> list[tuple[Candidate, Score]]:
        """The candidates that were scored without failing, in the order asked."""
        scored = ((each, self.scores[each]) for each in self.asked if each in self.scores)
        return [(candidate, score) for candidate, score in scored if score.error is None]

    def best(self) -> tuple[Candidate, Score]:
        """The fittest candidate; of equals, the first asked."""
        return max(self.results(), key=lambda result: result[1].fitness)

    def run(self, evaluate: Callable[[list[Candidate]], Iterable[Score | float]]) -> "Optimizer":
        """Run to the end in this process, scoring each batch of candidates with `evaluate`."""
        while batch := self.ask():
            for candidate, score in zip(batch, evaluate(batch), strict=True):
                self.tell(candidate, score)
        return self

    def each_generation(self) -> Iterator[int]:
        """Count from 1 to `last_generation`."""
        while self.generation < self.last_generation:
            self.generation += 1
            yield self.generation

    def submit(self, candidates: Iterable[Candidate]) -> None:
        """Queue candidates for scoring without waiting for them."""
        for candidate in candidates:
            if candidate not in self.asked:
                self.asked[candidate] = self.generation
                self._fresh.append(candidate)

    def wait(self, candidates: Sequence[Candidate]) -> Waiting[list[Score]]:
        """Submit candidates if need be, and wait for all their scores."""
        self.submit(candidates)
        for candidate in candidates:
            while candidate not in self.scores:
                yield
        return [self.scores[candidate] for candidate in candidates]

    def score(self, genes: NDArray[Any]) -> Waiting[NDArray[np.float64]]:
        """Wait for the fitness of each row of `genes`."""
        scores = yield from self.wait([Candidate.of(row) for row in genes])
        return np.array([score.fitness for score in scores])

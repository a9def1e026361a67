"""Any optimizer as a Ray Tune searcher."""

from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

from ray.tune.search import Searcher

from nas.search.optimizer import Score


class AskTell(Protocol):
    """What a searcher drives: an `Optimizer`, or a `Campaign` of them."""

    @property
    def finished(self) -> bool: ...

    def ask(self) -> list[Any]: ...

    def tell(self, asked: Any, answer: Any, /) -> None: ...


class OptimizerSearcher(Searcher):
    """Gives each candidate to a trial as `to_config(candidate)`, and tells its `metric` back.

    Use it with `num_samples=-1` and `max_concurrent_trials` set. A trial that fails, or reports no
    number, scores worst.
    """

    def __init__(
        self,
        optimizer: AskTell,
        to_config: Callable[[Any], dict[str, Any]],
        metric: str | None = None,
        mode: str | None = None,
    ) -> None:
        super().__init__(metric=metric, mode=mode)
        self.optimizer, self.to_config = optimizer, to_config
        self._queue: deque[Any] = deque()
        self._live: dict[str, Any] = {}

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: dict[str, Any], **spec: Any
    ) -> bool:
        self._metric, self._mode = self.metric or metric, self.mode or mode
        return True

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        if self.metric is None or self.mode is None:
            raise ValueError("give the searcher a metric and a mode")
        self._queue.extend(self.optimizer.ask())
        if not self._queue:
            return Searcher.FINISHED if self.optimizer.finished else None
        self._live[trial_id] = self._queue.popleft()
        return self.to_config(self._live[trial_id])

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        if trial_id in self._live:
            answer = self.read(None if error else result)
            self.optimizer.tell(self._live.pop(trial_id), answer)

    def read(self, result: dict[str, Any] | None) -> Any:
        """What to tell the optimizer, given a trial's last result, or None if it failed."""
        if result is None or result.get(self.metric) is None:
            return Score.failure(f"the trial gave no {self.metric}")
        value = float(result[self.metric])
        return Score(value if self.mode == "max" else -value)

    def __getstate__(self) -> dict[str, Any]:
        # Tune pickles its searcher into snapshots, and a running generator cannot be pickled.
        # Nothing is lost: telling the same scores to a new optimizer restores it.
        return {"_metric": self.metric, "_mode": self.mode}

"""A campaign of searches as one Ray Tune run."""

import logging
import os
import tempfile
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from unittest import mock

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler

from nas.search.campaign import Batch, Campaign, Report
from nas.search.errors import SearchError
from nas.search.searcher import OptimizerSearcher
from pipelines.run.cluster import Cluster
from pipelines.run.worker import Objective, Outcome, score_batch, settle_in, timed

_MOST_TRIALS_AT_ONCE = 4096
_TUNE_ENVIRONMENT = {
    # Only the older console output can be turned off altogether.
    "RAY_AIR_NEW_OUTPUT": "0",
    # Tune would catch Ctrl-C and return as if the search were complete.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    # The journal is what resumes a run, so Tune's snapshots of every trial are wasted work.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
}


@dataclass(repr=False)
class _Parcel:
    """Carries data to or from a trial without Tune copying, printing or keeping it for ever."""

    content: Any

    def __deepcopy__(self, memo: Any) -> "_Parcel":
        return self

    def take(self) -> Any:
        content, self.content = self.content, None
        return content


class _Trial(tune.Trainable):
    """Scores one batch. Its process is reused, so libraries and shared data load once."""

    def setup(self, config: dict[str, Any]) -> None:
        settle_in()
        self.objective, self.shared = ray.get(config["work"].content)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        answer = timed(score_batch, self.objective, self.shared, *self.config["batch"].content)
        best = max(outcome.value.checked().fitness for outcome in answer[0])
        return {"fitness": best, "answer": _Parcel(answer), "done": True}


class _KeepWorkers(FIFOScheduler):
    """Stops Tune from ending a worker the moment no trial is queued for it.

    A search often waits briefly for a score, and a new worker spends seconds importing
    TensorFlow. Tune has no public setting for how many idle workers to keep.
    """

    def __init__(self) -> None:
        super().__init__()
        self._raised = False

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        if not self._raised:
            idle = tune_controller._tune_controller._actor_cache
            idle.increase_max(trial.placement_group_factory, _MOST_TRIALS_AT_ONCE)
            self._raised = True


class _CampaignSearcher(OptimizerSearcher):
    """Hands out a batch only when a worker is free for it, so that none is prepared early."""

    def __init__(
        self,
        campaign: Campaign,
        first: Sequence[Batch],
        arguments: Callable[[Batch], Sequence[Any]],
        report: Callable[[Batch, list[Outcome], dict[str, Any]], Report],
        after_trial: Callable[[], None],
    ) -> None:
        super().__init__(campaign, lambda b: {"batch": _Parcel(arguments(b))}, "fitness", "max")
        self._queue.extend(first)
        self._workers, self._report, self._after_trial = campaign.workers, report, after_trial
        self._room = campaign.workers()
        self._parcels: dict[str, _Parcel] = {}

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        if len(self._live) >= self._room:
            self._room = self._workers()  # Nodes may have joined or left.
            return None
        config = super().suggest(trial_id)
        if isinstance(config, dict):
            self._parcels[trial_id] = config["batch"]
        return config

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        if (batch := self._live.pop(trial_id, None)) is None:
            return
        self._parcels.pop(trial_id).take()
        lost = error or not result or "answer" not in result
        report = self._report(batch, *result["answer"].take()) if result and not lost else None
        self.optimizer.tell(batch, report)
        self._after_trial()


def run_on_tune(
    campaign: Campaign,
    first: Sequence[Batch],
    cluster: Cluster,
    gpu: bool,
    work: tuple[Objective, Any],
    arguments: Callable[[Batch], Sequence[Any]],
    report: Callable[[Batch, list[Outcome], dict[str, Any]], Report],
    after_trial: Callable[[], None],
) -> None:
    """Score `first` and then all else that the campaign asks for, one Tune trial a batch.

    `work` is the objective with the data that every trial shares; it reaches each node once.
    """
    searcher = _CampaignSearcher(campaign, first, arguments, report, after_trial)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    with (
        tempfile.TemporaryDirectory(prefix="orchard-tune-", ignore_cleanup_errors=True) as storage,
        mock.patch.dict(os.environ, _TUNE_ENVIRONMENT),
        warnings.catch_warnings(action="ignore"),
    ):
        tune.Tuner(
            tune.with_resources(_Trial, tune.PlacementGroupFactory([cluster.resources(gpu)])),
            param_space={"work": _Parcel(ray.put(work))},
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=_KeepWorkers(),
                num_samples=-1,
                max_concurrent_trials=_MOST_TRIALS_AT_ONCE,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="search",
                storage_path=storage,
                verbose=0,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if not campaign.finished:
        raise SearchError("Ray Tune ended before the search did.")

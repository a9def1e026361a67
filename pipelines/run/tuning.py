"""A campaign of searches as one Ray Tune run."""

import logging
import os
import shutil
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest import mock

import ray
from ray import tune
from ray.exceptions import RayError
from ray.tune.execution.tune_controller import TuneController
from ray.tune.schedulers import FIFOScheduler

from nas.search.campaign import ATTEMPTS, Batch, Campaign, Report
from nas.search.errors import SearchError
from nas.search.searcher import OptimizerSearcher
from pipelines.run.cluster import Cluster
from pipelines.run.progress import say
from pipelines.run.scratch import scratch_folder
from pipelines.run.trial import BatchTrial, Parcel
from pipelines.run.worker import Objective, Outcome

_MOST_TRIALS_AT_ONCE = 4096
_QUEUED_SECONDS = 120
_TUNE_ENVIRONMENT = {
    # Only the older console output can be turned off altogether.
    "RAY_AIR_NEW_OUTPUT": "0",
    # Tune would catch Ctrl-C and return as if the search were complete.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    # The journal is what resumes a run, so Tune's snapshots of every trial are wasted work.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
}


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

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Tune starts queued trials anyway, and choosing would scan all past ones at each step."""


_reuse_worker = TuneController._maybe_reuse_cached_actor


def _reuse_unless_starting(controller: Any, trial: Any) -> bool:
    """Tune ends a starting worker whenever an idle one can take its trial instead.

    A search whose generations are shorter than a start-up would then never get a second worker.
    """
    own = controller._trial_to_actor.get(trial)
    starting = own is not None and controller._actor_manager.is_actor_started(own)
    return not starting and bool(_reuse_worker(controller, trial))


class _CampaignSearcher(OptimizerSearcher):
    """Hands out a batch only when a worker is free for it, so that none is prepared early."""

    def __init__(
        self,
        campaign: Campaign,
        first: Sequence[Batch],
        arguments: Callable[[Batch], Sequence[Any]],
    ) -> None:
        super().__init__(campaign, lambda b: {"batch": Parcel(arguments(b))}, "fitness", "max")
        self._queue.extend(first)
        self._workers = campaign.workers

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        return super().suggest(trial_id) if self._workers() > len(self._live) else None

    def on_trial_complete(self, *arguments: Any, **options: Any) -> None:
        """Left to `_Referee`: Tune would take a full disk here for a failed trial, and hang."""

    def recall(self, trial_id: str) -> Batch | None:
        """The batch of a trial that has ended, the first time that it is asked for."""
        return self._live.pop(trial_id, None)


class _Ended(Exception):
    """Leaves Tune once the search is over, before it writes out every trial again."""


class _Referee(tune.Callback):
    """Between Tune's steps, tells the campaign how each trial ended."""

    def __init__(
        self,
        campaign: Campaign,
        searcher: _CampaignSearcher,
        report: Callable[[Batch, list[Outcome], dict[str, Any]], Report],
        after_trial: Callable[[], None],
    ) -> None:
        self._campaign, self._searcher = campaign, searcher
        self._report, self._after_trial = report, after_trial
        self._begun: set[str] = set()
        self._ended: list[Any] = []
        self._false_starts = self._most_at_once = 0
        self._queued_since: float | None = time.monotonic()
        self.trials: list[Any] = []

    def on_trial_start(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        self._begun.add(trial.trial_id)
        self._most_at_once = max(self._most_at_once, len(self._begun))
        self._false_starts, self._queued_since = 0, None

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        self._ended.append(trial)

    on_trial_error = on_trial_complete

    def on_step_end(self, iteration: int, trials: list[Any], **info: Any) -> None:
        self.trials = trials
        while self._ended:
            self._settle(self._ended.pop(0))
        if self._campaign.finished:
            raise _Ended
        if self._queued_since and time.monotonic() - self._queued_since > _QUEUED_SECONDS:
            self._queued_since = None
            say("No trial has begun yet. Other jobs may hold the cluster: see `ray status`.")

    def settle_all(self) -> None:
        """Take back every batch that is out, when Tune itself has given up."""
        self._ended.clear()
        for trial in self.trials:
            self._settle(trial)

    def _settle(self, trial: Any) -> None:
        if (batch := self._searcher.recall(trial.trial_id)) is None:
            return
        trial.config["batch"].take()
        begun, result = trial.trial_id in self._begun, trial.run_metadata.last_result
        error = Path(trial.error_file).read_text().strip() if trial.error_file else ""
        self._begun.discard(trial.trial_id)
        shutil.rmtree(trial.local_path, ignore_errors=True)
        if "answer" in result:
            self._campaign.tell(batch, self._report(batch, *result["answer"].take()))
            self._after_trial()
        elif "lacking" in result:
            raise SearchError(
                f"the node {result['hostname']} cannot run trials: {result['lacking']}. "
                "Install Orchard's libraries on every node."
            )
        elif begun:
            self._campaign.tell(batch, None)
        else:
            # Every idle worker may have died or retired. Beyond that, new ones do not start.
            self._false_starts += 1
            if self._false_starts > self._most_at_once + ATTEMPTS * self._campaign.workers():
                raise SearchError(f"the workers do not start: {error[-500:]}")
            self._campaign.hand_back(batch)

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its callbacks into a snapshot that nothing reads.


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
    searcher = _CampaignSearcher(campaign, first, arguments)
    referee = _Referee(campaign, searcher, report, after_trial)
    needs, shared = cluster.resources(gpu), Parcel(ray.put(work))
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    while not campaign.finished:
        try:
            with suppress(_Ended):
                _fit(searcher, referee, needs, shared)
        except RuntimeError as error:
            # Tune gives up on some ways of losing a worker, such as Ray ending it for memory.
            if not isinstance(error.__cause__, RayError):
                raise
            referee.settle_all()
        finally:
            for trial in referee.trials[:1]:
                shutil.rmtree(Path(trial.local_experiment_path).parent, ignore_errors=True)


def _fit(
    searcher: _CampaignSearcher, referee: _Referee, needs: dict[str, float], work: Parcel
) -> None:
    with (
        scratch_folder() as storage,
        # Only Python's view: adding to the real environment can crash Ray's running threads.
        mock.patch.object(os, "environ", os.environ | _TUNE_ENVIRONMENT),
        mock.patch.object(TuneController, "_maybe_reuse_cached_actor", _reuse_unless_starting),
        warnings.catch_warnings(action="ignore"),
    ):
        tune.Tuner(
            tune.with_resources(BatchTrial, tune.PlacementGroupFactory([needs])),
            param_space={"work": work},
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=_KeepWorkers(),
                num_samples=-1,
                max_concurrent_trials=_MOST_TRIALS_AT_ONCE,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name=storage.name,
                storage_path=str(storage),
                verbose=0,
                callbacks=[referee],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()

"""One Tune trial, as its worker sees it."""

import os
import shutil
from dataclasses import dataclass
from typing import Any

import ray
from ray import tune

from pipelines.run.worker import score_batch, settle_in, timed, worn_out


@dataclass(repr=False)
class Parcel:
    """Carries data to or from a trial without Tune copying, printing or keeping it for ever."""

    content: Any

    def __deepcopy__(self, memo: Any) -> "Parcel":
        return self

    def take(self) -> Any:
        content, self.content = self.content, None
        return content


class BatchTrial(tune.Trainable):
    """Scores one batch. Its process is reused, so libraries and shared data load once."""

    def setup(self, config: dict[str, Any]) -> None:
        settle_in()
        self.objective, self.shared = ray.get(config["work"].content)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        if worn_out():
            self._leave_no_folder()
            ray.actor.exit_actor()  # The batch has not begun, so it just goes to a new worker.
        return True

    def step(self) -> dict[str, Any]:
        self._leave_no_folder()
        batch = self.config["batch"].take()
        try:
            answer = timed(score_batch, self.objective, self.shared, *batch)
        except ImportError as error:
            return {"fitness": 0, "lacking": str(error), "done": True}
        best = max(outcome.value.checked().fitness for outcome in answer[0])
        return {"fitness": best, "answer": Parcel(answer), "done": True}

    def _leave_no_folder(self) -> None:
        """Tune makes one for each trial, which would stay on the node until Ray is stopped."""
        os.chdir(os.environ["TUNE_ORIG_WORKING_DIR"])
        shutil.rmtree(self.logdir, ignore_errors=True)

"""Keeps MLflow up with the journal from a thread, so that a slow or absent server holds up nothing."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from features.secrets import redacted
from nas.search.journal import Journal
from pipelines.run.progress import say
from pipelines.run.settings import Settings

if TYPE_CHECKING:
    from pipelines.run.tracking import Mirror

_POLL_SECONDS = 1.0
_RETRY_SECONDS = 5.0
_STOP_PATIENCE = 4.0


def tracking_uri() -> str:
    """Where runs are tracked, fit to show."""
    return redacted(os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db")


class Tracker(threading.Thread):
    """Follows the journal until `finish`. After an outage it finds out what is missing."""

    def __init__(self, settings: Settings, folder: Path, journal: Journal) -> None:
        super().__init__(name="mlflow", daemon=True)
        self.settings, self.folder, self.journal = settings, folder, journal
        self.result: Mapping[str, Any] | None = None
        self.caught_up = False
        self._mirror: Mirror | None = None
        self._position = 0
        self._warned = False
        self._ending = threading.Event()
        self._status = "FINISHED"

    def run(self) -> None:
        while not self._ending.is_set():
            self._ending.wait(_POLL_SECONDS if self._attempt(end=False) else _RETRY_SECONDS)
        self.caught_up = self._attempt(end=True)

    def finish(self, status: str) -> None:
        """Write what remains and close the parent run. A stopped run does not wait long for it."""
        self._status = status
        self._ending.set()
        self.join(_STOP_PATIENCE if status == "KILLED" else None)

    def _attempt(self, end: bool) -> bool:
        try:
            self._catch_up(end)
        except Exception as error:
            self._mirror = None
            if not self._warned:
                self._warned = True
                cause = redacted(str(error).strip().partition("\n")[0])[:200]
                say(
                    f"MLflow at {tracking_uri()} cannot be written to ({cause}). "
                    "The run goes on, and MLflow will catch up from the journal."
                )
            return False
        return True

    def _catch_up(self, end: bool) -> None:
        from pipelines.run.tracking import Mirror

        if self._mirror is None:
            self._mirror = Mirror(self.settings, self.folder, self.journal.records[0])
            self._position = 0
        while self._position < len(self.journal.records) and self._status != "KILLED":
            if (record := self.journal.records[self._position])["event"] == "trial":
                self._mirror.log_trial(record)
            self._position += 1
        if end:
            if self.result:
                self._mirror.publish(self.result, self.result["search"].get("curve", []))
            self._mirror.end(self._status)


@contextmanager
def tracked(settings: Settings, folder: Path, journal: Journal) -> Iterator[Tracker]:
    """Mirror the journal while the block runs. Set the tracker's `result` to publish it."""
    # The tracker does its own retrying; MLflow's would hold it up for minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
    tracker = Tracker(settings, folder, journal)
    tracker.start()
    status = "FAILED"
    try:
        yield tracker
        status = "FINISHED"
    except KeyboardInterrupt:
        status = "KILLED"
        raise
    finally:
        tracker.finish(status)

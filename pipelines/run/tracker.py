"""Keeps MLflow up with the journal from a thread, so that an absent server holds up nothing."""

import os
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from features.secrets import redacted
from nas.search.journal import Journal
from pipelines.run.progress import say
from pipelines.run.settings import Settings

_POLL_SECONDS = 1.0
_RETRY_SECONDS = 5.0
_SILENCE_SECONDS = 30.0
_BRIEF_SECONDS = 3.0
_SWITCH_SECONDS = 0.0005
_LONG_BACKLOG = 100


def tracking_uri() -> str:
    """Where runs are tracked, fit to show."""
    return redacted(os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db")


class Tracker(threading.Thread):
    """Follows the journal until `finish`. After an outage it finds out what is missing."""

    def __init__(self, settings: Settings, folder: Path, journal: Journal) -> None:
        # Here, not in the thread: two threads importing one library can see it half made.
        from pipelines.run.tracking import Mirror

        super().__init__(name="mlflow", daemon=True)
        self.journal = journal
        self._open_mirror = partial(Mirror, settings, folder, journal.records[0], self._hear)
        self.result: Mapping[str, Any] | None = None
        self.caught_up = False
        self._mirror: Mirror | None = None
        self._position = self._failures = 0
        self._warned = False
        self._ending = threading.Event()
        self._status = "FINISHED"
        self._heard = time.monotonic()

    @property
    def page(self) -> str | None:
        """The parent run's place in MLflow's pages, once MLflow has caught up."""
        mirror = self._mirror if self.caught_up else None
        return f"/#/experiments/{mirror.experiment}/runs/{mirror.parent}" if mirror else None

    def run(self) -> None:
        while not self._ending.is_set():
            self._attempt(end=False)
            self._ending.wait(_RETRY_SECONDS if self._failures > 1 else _POLL_SECONDS)
        self.caught_up = self._attempt(end=True) or self._attempt(end=True)

    def finish(self, status: str) -> None:
        """Write what remains and close the parent run, for as long as MLflow keeps answering."""
        self._status, self._heard = status, time.monotonic()
        self._ending.set()
        self.join(_BRIEF_SECONDS)
        if status == "KILLED":
            return
        if len(self.journal.records) - self._position > _LONG_BACKLOG and not self._failures:
            say("Bringing MLflow up to date ...")
        while self.is_alive():
            patience = _BRIEF_SECONDS if self._failures > 1 else _SILENCE_SECONDS
            if time.monotonic() - self._heard > patience:
                self._warn("it does not answer")
                return
            self.join(0.1)

    def _attempt(self, end: bool) -> bool:
        try:
            self._catch_up(end)
        except Exception as error:
            self._mirror = None
            self._failures += 1
            # One failure may be only another command that held the database.
            if self._failures > 1:
                self._warn(_cause(error))
            return False
        self._failures = 0
        return True

    def _catch_up(self, end: bool) -> None:
        if self._mirror is None:
            self._mirror = self._open_mirror()
            self._position = 0
        while self._position < len(self.journal.records) and self._status != "KILLED":
            began, length = time.monotonic(), len(self.journal.records)
            if (record := self.journal.records[self._position])["event"] == "trial":
                self._mirror.log_trial(record)
            if len(self.journal.records) > length:
                # Trials are ending as fast as they are mirrored: handing them out comes first.
                self._ending.wait(2 * (time.monotonic() - began))
            self._position += 1
        if end:
            if self.result:
                self._mirror.publish(self.result, self.result["search"].get("curve", []))
            self._mirror.end(self._status)

    def _hear(self) -> None:
        self._heard = time.monotonic()
        # A store that always fails at the same write must still come to be reported.
        self._failures = min(self._failures, 1)

    def _warn(self, cause: str) -> None:
        if not self._warned:
            self._warned = True
            say(
                f"MLflow at {tracking_uri()} cannot be written to ({cause}). "
                "The run goes on, and MLflow will catch up from the journal."
            )


def _cause(error: Exception) -> str:
    uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    if redacted(uri) != uri and not isinstance(error, ImportError):
        # Clients quote the pieces of an address that they misread, and one may be the password.
        return str(getattr(error, "error_code", None) or type(error).__name__)
    return redacted(str(error).strip()).partition("\n")[0][:200]


@contextmanager
def tracked(settings: Settings, folder: Path, journal: Journal) -> Iterator[Tracker]:
    """Mirror the journal while the block runs. Set the tracker's `result` to publish it."""
    # The tracker does its own retrying; MLflow's would hold it up for minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
    tracker = Tracker(settings, folder, journal)
    # At Python's usual 5 ms, the driver would wait that long for the thread after every call out.
    switch_interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    tracker.start()
    status = "FAILED"
    try:
        yield tracker
        status = "FINISHED"
    except KeyboardInterrupt:
        status = "KILLED"
        raise
    finally:
        sys.setswitchinterval(switch_interval)
        tracker.finish(status)

"""Running one of Orchard's commands as a user would, and measuring it."""

import json
import os
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

_MEMORY_INTERVAL = 3.0


@dataclass(frozen=True)
class Measured:
    """A finished command. `lines` pairs each line that it printed with the seconds until then."""

    seconds: float
    peak_gb: float
    lines: list[tuple[float, str]]

    def span(self, title: str) -> float:
        """The seconds between the first and the last line of a stage."""
        times = [when for when, line in self.lines if line.startswith(title)]
        return times[-1] - times[0]


def orchard(place: Path, *words: object) -> Measured:
    """Run `orchard WORDS` in `place`, which also holds its cache and its MLflow database."""
    environment = {k: v for k, v in os.environ.items() if k != "MLFLOW_TRACKING_URI"}
    environment["ORCHARD_CACHE"] = str(place / "cache")
    program = [sys.executable, "-m", "pipelines", *map(str, words)]
    started, peaks, ended = time.perf_counter(), [0], threading.Event()
    with psutil.Popen(
        program, cwd=place, env=environment, stdout=subprocess.PIPE, text=True
    ) as job:

        def watch() -> None:
            while not ended.wait(_MEMORY_INTERVAL):
                peaks.append(_memory(job))

        threading.Thread(target=watch, daemon=True).start()
        lines = [(time.perf_counter() - started, line) for line in job.stdout]
    ended.set()
    if job.returncode:
        raise subprocess.CalledProcessError(job.returncode, program)
    return Measured(time.perf_counter() - started, max(peaks) / 1e9, lines)


def result_of(folder: Path) -> dict[str, Any]:
    """A run folder's `result.json`."""
    return json.loads((folder / "result.json").read_bytes())


def _memory(job: psutil.Process) -> int:
    """Bytes held by a process and all below it, with pages that they share counted once."""
    total = 0
    try:
        for process in [job, *job.children(recursive=True)]:
            memory = process.memory_full_info()
            total += getattr(memory, "pss", memory.rss)
    except psutil.Error:
        pass  # A process ended meanwhile, and this sample is short.
    return total

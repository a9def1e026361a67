"""Each pipeline's whole command at its default settings, from a cold cache."""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.command import orchard, result_of
from benchmarks.record import RESULTS, record
from nas.search.journal import Journal
from pipelines.run.cluster import local_cores

JOBS = {
    "almonds": ("almond-nas", "almonds.csv"),
    "leaves": ("almond-nas", "apple_leaves.csv"),
    "scab": ("apple-scab", "apple_scab_leaves.csv"),
    "leaf": ("apple-leaf", "apple_leaves.csv"),
    "quick": ("almond-nas", "almonds.csv", "--preset", "quick"),
    "almonds-minute": ("almond-nas", "almonds.csv", "--budget", "1m"),
    "leaves-minute": ("almond-nas", "apple_leaves.csv", "--budget", "1m"),
    "sample": ("almond-nas", None),
}


def measure(job: str, data: Path, seed: int) -> dict[str, Any]:
    """Run one job, and keep its run folder under `results/runs`."""
    command, source, *options = JOBS[job]
    folder = (RESULTS / "runs" / f"{job}-{seed}").resolve()
    shutil.rmtree(folder, ignore_errors=True)
    options += ["--data", str(data.resolve() / source)] if source else []
    with tempfile.TemporaryDirectory() as place:
        run = orchard(Path(place), command, *options, "--seed", seed, "--out", folder)
    result = result_of(folder)
    model = result["model"]
    row = {
        "job": job,
        "seed": seed,
        "accuracy %": 100 * result["test"]["accuracy"],
        "parameters": model["parameters"],
        "KB": model["bytes"] / 1000,
        "ms a photo": model["latency_ms"],
        "seconds": run.seconds,
        "GB": run.peak_gb,
    }
    if "selection" in result:
        everything = result["selection"]["baselines"]
        whole = max(everything, key=lambda baseline: baseline["kept"])
        return row | {"kept": result["selection"]["kept"], "all features %": 100 * whole["test"]}
    # A worker's first trial also imports TensorFlow, which is not training.
    trials = sum(trial["seconds"] for trial in Journal(folder / "journal.jsonl").events("trial"))
    training = trials / local_cores() - _import_seconds()
    return row | {"px": model["image_size"], "busy %": 100 * training / run.span("Searching")}


@cache
def _import_seconds() -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import nas.training"], capture_output=True, check=True)
    return time.perf_counter() - started


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with the manifests")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    options = parser.parse_args(argv)
    for job in options.jobs:
        rows = [measure(job, options.data, seed) for seed in options.seeds]
        means = {key: statistics.fmean(row[key] for row in rows) for key in list(rows[0])[2:]}
        record(f"targets_{job}", [*rows, {"job": job, "seed": "mean", **means}])


if __name__ == "__main__":
    main()

"""Many workers, many trials and many photos.

    python -m benchmarks.scale workers [--workers 64] [--seconds 600]
    python -m benchmarks.scale trials [--trials 2500]
    python -m benchmarks.scale photos [--photos 3000 30000] [--pipelines almond-nas] [--preset NAME]

`workers` gives the default search trials that sleep for as long as they would train, and then
trials that take no time. `trials` trains random genomes for a few steps each. `photos` runs whole
commands on drawn photos with a cold cache. All go through Tune, the journal and MLflow.
"""

import argparse
import math
import os
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import pipelines  # noqa: F401  # Turns telemetry off before any library is imported.
from benchmarks.command import orchard
from benchmarks.record import record
from features.jitter import Jitter
from features.photos.drawing import LEAVES
from features.photos.sample import draw_photos
from nas.halving import HalvingGenetic, Rung, training
from nas.plan import REFIT_SHARE, SCREENING_SIZE, plan_search
from nas.recipe import Recipe
from nas.search.baselines import Listed, RandomSearch
from nas.search.journal import Journal, Record
from nas.search.optimizer import Candidate, Score
from pipelines.almond.settings import AlmondSettings
from pipelines.almond.sizing import network_space
from pipelines.run.folder import claim
from pipelines.run.session import Run
from pipelines.run.tracker import tracked

Row = dict[str, Any]
CLASSES = ("a", "b", "c", "d")
FULL_STEPS = 6500  # 200 epochs of about a thousand photos.
PIPELINES = ("almond-nas", "apple-scab", "apple-leaf")


@contextmanager
def bare_run(workers: int | None) -> Iterator[Run[AlmondSettings]]:
    """A tracked run with no photos, in a folder that is thrown away."""
    settings = AlmondSettings.load(cluster={"workers": workers, "address": "local"})
    with ExitStack() as stack:
        place = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(chdir(place))
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{place}/mlflow.db"
        folder = stack.enter_context(claim(place / "run"))
        journal = Journal(folder.path / "journal.jsonl")
        journal.append("run", id=uuid.uuid4().hex, started=time.time(), fingerprint="", versions={})
        stack.enter_context(tracked(settings, folder.path, journal))
        nothing: Any = None
        yield Run(settings, folder, journal, nothing, nothing, time.time(), stack)


def sleep(_: None, candidates: list[Candidate], acted: tuple[float, float]) -> list[Score]:
    seconds, loss = acted
    time.sleep(seconds)
    return [Score(-loss, {"loss": loss})]


def act(search: HalvingGenetic, candidate: Candidate) -> tuple[float, float]:
    """A trial's length, and a loss that rewards size enough to keep genomes near the starter's."""
    fidelity, space = dict(candidate.fidelity), search.space
    own = space.anatomy(candidate.genes, fidelity["image_size"])
    usual = space.anatomy(space.starter(), SCREENING_SIZE)
    lack = usual.parameters / own.parameters + usual.step_seconds / own.step_seconds
    noise = np.random.default_rng(candidate.genes).random()
    return search.seconds(candidate), (10 + lack + noise) / fidelity["steps"]


def warmed(trials: list[Record]) -> tuple[float, float]:
    """When the last worker began its first trial, and when the last trial ended."""
    firsts = {trial["worker"]: trial["started"] for trial in reversed(trials)}
    return max(firsts.values()), max(trial["started"] + trial["seconds"] for trial in trials)


def many_workers(workers: int, seconds: float, seed: int) -> Iterator[Row]:
    space = network_space(AlmondSettings.load(), CLASSES)
    plan = plan_search(space, seconds, workers, FULL_STEPS)
    search = HalvingGenetic(space, plan, seed=seed)
    with bare_run(workers) as run:
        began = time.time()
        run.search(
            "Sleeping", {"real": search}, sleep, None, prepare=lambda _, c: act(search, c[0])
        )
        trials = list(run.journal.events("trial"))
        start, end = warmed(trials)
        spans = [(max(t["started"], start), t["started"] + t["seconds"]) for t in trials]
        yield {
            "trials of": "real lengths",
            "workers": workers,
            "trials": len(trials),
            "planned s": seconds - REFIT_SHARE * plan.final_seconds,
            "took s": end - began,
            "start-up s": start - began,
            "busy after start-up": sum(max(0, b - a) for a, b in spans) / workers / (end - start),
            "busy in all": sum(trial["seconds"] for trial in trials) / workers / (end - began),
            "trials a second": len(trials) / (end - began),
        }
    instant = Listed(Candidate.of([n], steps=1) for n in range(len(trials)))
    with bare_run(None) as run:
        run.search("Not sleeping", {"instant": instant}, sleep, None, prepare=lambda *_: (0, 0))
        trials = list(run.journal.events("trial"))
        start, end = warmed(trials)
        yield {
            "trials of": "no length",
            "workers": run.cluster.workers(),
            "trials": len(trials),
            "trials a second": sum(t["started"] >= start for t in trials) / (end - start),
        }


def many_trials(count: int, seed: int) -> Iterator[Row]:
    from pipelines.almond.trials import Workbench, run_trials

    size, rng = SCREENING_SIZE, np.random.default_rng(seed)
    settings = AlmondSettings.load(search={"image_sizes": [size]})
    rows = np.arange(100)
    bench = Workbench(
        {size: [rng.integers(0, 256, (len(rows), size, size, 3), dtype=np.uint8)]},
        rows % len(CLASSES),
        len(CLASSES),
        [(rows[:70], rows[70:])],
        settings.network,
        Recipe("muon"),
        Jitter(True, True, 0.2),
        seed,
        by_f1=False,
    )
    fidelity = dict(training((), Rung.SCREENING, 5, size).fidelity)
    genes = network_space(settings, CLASSES).genes()
    search = RandomSearch(genes, 10, math.ceil(count / 10), fidelity, seed)
    driver: list[int] = []
    with bare_run(None) as run:
        run.search(
            "Training",
            {"random": search},
            run_trials,
            bench,
            prepare=lambda *_: math.inf,
            after_trial=lambda: driver.append(psutil.Process().memory_info().rss),
        )
        trials = list(run.journal.events("trial"))
    for part in np.array_split(np.arange(len(trials)), 5):
        some = [trials[place] for place in part]
        yield {
            "trials": f"{part[0] + 1} to {part[-1] + 1}",
            "worker MB, median": np.median([trial["worker_mb"] for trial in some]),
            "worker MB, most": max(trial["worker_mb"] for trial in some),
            "driver MB": driver[part[-1]] // 10**6,
            "s in a trial, median": np.median([trial["seconds"] for trial in some]),
            "s between trials": np.ptp([trial["started"] for trial in some]) / (len(some) - 1),
            "processes so far": len({trial["worker"] for trial in trials[: part[-1] + 1]}),
        }


def many_photos(names: Sequence[str], count: int, preset: str, seed: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as photos:
        draw_photos(Path(photos), "leaves", count // len(LEAVES), seed)
        flags = ["--data", photos, "--preset", preset, "--seed", seed, "--address", "local"]
        for pipeline in names:
            with tempfile.TemporaryDirectory() as place:
                run = orchard(Path(place), pipeline, *flags)
            print(*(f"{at:6.0f} s  {line}" for at, line in run.lines), sep="", file=sys.stderr)
            yield {"pipeline": pipeline, "photos": count, "seconds": run.seconds, "GB": run.peak_gb}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("many", choices=("workers", "trials", "photos"))
    parser.add_argument("--workers", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=600, help="the search is sized for these")
    parser.add_argument("--trials", type=int, default=2500)
    parser.add_argument("--photos", type=int, nargs="+", default=[3000, 30000])
    parser.add_argument("--pipelines", nargs="+", choices=PIPELINES, default=PIPELINES)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(argv)
    if args.many == "workers":
        rows = list(many_workers(args.workers, args.seconds, args.seed))
    elif args.many == "trials":
        rows = list(many_trials(args.trials, args.seed))
    else:
        sets = (many_photos(args.pipelines, n, args.preset, args.seed) for n in args.photos)
        rows = [row for each in sets for row in each]
    record(f"scale_{args.many}", rows)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())

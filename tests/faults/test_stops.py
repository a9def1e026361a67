"""The driver stopped, killed, or out of disk."""

import json
import os
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

import pytest

from tests.faults.processes import python
from tests.faults.runs import (
    SETTINGS,
    assert_mirrored,
    assert_same_outcome,
    mlflow_runs,
    records,
    scores,
)
from tests.faults.sleeper import fitness, optimizer

STOP_SECONDS = 10


def one_more_trial(folder):
    before = len(records(folder))
    return lambda: len(records(folder)) > before


def test_a_search_survives_sigkill_and_ctrl_c_and_refuses_a_second_command(start, tmp_path):
    run, sleeper = tmp_path / "run", python("tests.faults.sleeper", "run")
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        killed = start(sleeper, TMPDIR=scratch)
        killed.until(one_more_trial(run))
        run.with_suffix(".hold").touch()
        assert "another command is using" in start(sleeper).ends(2)
        killed.popen.kill()
        killed.leaves_no_orphans()
        assert list(Path(scratch).glob("orchard-*"))
        run.with_suffix(".hold").unlink()

        stopped = start(sleeper, TMPDIR=scratch)
        stopped.until(one_more_trial(run))
        os.killpg(stopped.popen.pid, signal.SIGINT)  # A terminal signals the whole group.
        assert "same command resumes" in stopped.ends(130, STOP_SECONDS)
        stopped.leaves_no_orphans()

        start(sleeper, TMPDIR=scratch).ends()
        assert not list(Path(scratch).glob("orchard-*")) + list(Path(scratch).glob("ray"))
    expected = optimizer().run(fitness).scores.values()
    assert sorted(scores(run).values()) == sorted(score.fitness for score in expected)
    assert_mirrored(mlflow_runs(tmp_path / "mlflow.db", run), run)


STUBBORN = """
import time
from pipelines.run import command

def job():
    while True:
        try:
            print("working", flush=True)
            time.sleep(60)
        except KeyboardInterrupt:
            {}

command._TIDYING_SECONDS = 1
raise SystemExit(command.exit_status(job, "It resumes."))
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("reaction", ["raise", "pass", "return", "raise ImportError"])
def test_a_stop_holds_whatever_a_library_does_with_it(start, number, reaction):
    command = start([sys.executable, "-c", STUBBORN.format(reaction)])
    command.until("working")
    command.popen.send_signal(number)
    assert command.ends(130, STOP_SECONDS).endswith("Stopped. It resumes.\n")


@pytest.mark.slow
def test_every_stage_stops_promptly_and_says_how_to_resume(start, tmp_path, unbroken):
    almonds, run = unbroken("almond_nas"), tmp_path / "run"

    def ray_is_starting():
        return any(each.name() == "gcs_server" for each in command.family())

    moments = ["Reading the photos", ray_is_starting, one_more_trial(run), "Refitting", "Exporting"]
    for turn, moment in enumerate(moments):
        command = start(almonds.again(run))
        command.until(moment)
        command.popen.send_signal(signal.SIGTERM if turn % 2 == 0 else signal.SIGINT)
        assert "same command resumes" in command.ends(130, STOP_SECONDS)
        command.leaves_no_orphans()
    start(almonds.again(run)).ends()
    assert_same_outcome(run, almonds.folder)
    assert_mirrored(mlflow_runs(tmp_path / "mlflow.db", run), run)


KILLS = {
    "almond_nas": {"Searching": 8, "a trial": 4, "Refitting": 4, "Exporting": 4},
    "apple_scab": {"Extracting": 1, "a trial": 1, "Exporting": 1},
    "apple_leaf": {"Extracting": 1, "a trial": 1, "Exporting": 1},
}


@pytest.mark.slow
@pytest.mark.parametrize("pipeline", SETTINGS)
def test_sigkill_at_random_moments_loses_nothing(start, tmp_path, unbroken, pipeline):
    whole, run, rng = unbroken(pipeline), tmp_path / "run", random.Random(0)
    resume, kept = whole.again(run, "--workers", 1), b""
    for moment in (moment for moment, count in KILLS[pipeline].items() for _ in range(count)):
        (run / "result.json").unlink(missing_ok=True)  # In case the last kill came too late.
        left = len(scores(whole.folder)) - len(scores(run))
        command = start(resume, ORCHARD_CACHE=tmp_path / "cache")
        if moment == "a trial":
            command.until(one_more_trial(run) if left else "Searching")
        else:
            command.until(moment)
        time.sleep(rng.uniform(0, {"a trial": 0.5, "Exporting": 2}.get(moment, 6)))
        command.popen.kill()
        command.leaves_no_orphans()
        journal = (run / "journal.jsonl").read_bytes()
        assert journal.startswith(kept)
        kept = journal[: journal.rfind(b"\n") + 1]
        if (run / "result.json").exists():
            size = json.loads((run / "result.json").read_bytes())["model"]["bytes"]
            assert (run / "model.tflite").stat().st_size == size
    start(resume, ORCHARD_CACHE=tmp_path / "cache").ends()
    assert_same_outcome(run, whole.folder)
    assert_mirrored(mlflow_runs(tmp_path / "mlflow.db", run), run)
    assert not list(run.rglob(".draft-*"))


@pytest.mark.slow
def test_a_full_disk_is_a_clear_error_and_the_run_resumes(host, start, tmp_path, unbroken):
    almonds, disk = unbroken("almond_nas"), tmp_path / "disk"
    disk.mkdir()
    host.run("mount", "-t", "tmpfs", "small", disk)
    seen = Path(f"/proc/{host.pid}/root") / disk.relative_to("/") / "run"
    searched = sum(p.stat().st_size + 4096 for p in (almonds.folder / "trials").iterdir())
    # Room for the first few trials, and then for all but the export.
    for size, stage in ((40_000, "Searching"), (searched + 100_000, "Exporting")):
        host.run("mount", "-o", f"remount,size={size}", disk)
        output = start(almonds.again(disk / "run", "--workers", 1), host).ends(1)
        assert stage in output and "The disk is full" in output and "resumes" in output
        assert not (seen / "result.json").exists() and not list(seen.rglob(".draft-*"))
    host.run("mount", "-o", "remount,size=100m", disk)
    start(almonds.again(disk / "run"), host).ends()
    assert_same_outcome(seen, almonds.folder)


@pytest.mark.slow
def test_two_runs_share_the_database_and_a_damaged_cache(start, tmp_path, unbroken):
    almonds, cache = unbroken("almond_nas"), tmp_path / "cache"
    start(python("pipelines.audit", "--data", almonds.photos), ORCHARD_CACHE=cache).ends()
    files = [path for path in cache.rglob("*") if path.is_file() and path.stat().st_size]
    assert files
    for path in files:
        path.write_bytes(path.read_bytes()[:-7] + b"damaged")
    runs = [tmp_path / "first", tmp_path / "second"]
    commands = [start(almonds.again(run, "--workers", 1), ORCHARD_CACHE=cache) for run in runs]
    for run, command in zip(runs, commands, strict=True):
        assert "MLflow is behind" not in command.ends()
        assert_same_outcome(run, almonds.folder)
        assert_mirrored(mlflow_runs(tmp_path / "mlflow.db", run), run)

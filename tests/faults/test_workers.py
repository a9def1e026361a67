"""Workers that die, retire or lack a library, on the tests' shared Ray."""

import os
import signal
import time

import psutil
import pytest

from nas.search.baselines import Listed
from nas.search.campaign import ATTEMPTS
from nas.search.errors import SearchError
from nas.search.optimizer import Candidate, Score
from pipelines.run.worker import Outcome
from tests.faults.processes import wait_for
from tests.faults.runs import records, scores
from tests.faults.sleeper import fitness, open_run, optimizer


@pytest.fixture
def run(cluster, tmp_path):
    with open_run(tmp_path / "run") as run:
        yield run


def listed(count):
    return {"listed": Listed(Candidate((number,)) for number in range(count))}


def test_killed_workers_busy_or_idle_change_nothing(run, tmp_path):
    def objective(mark, candidates):
        if not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return [Score(1 + sum(candidate.genes)) for candidate in candidates]

    def kill_the_worker_that_has_just_finished():
        if len(trials := records(run.folder.path)) == 4:
            os.kill(trials[-1]["worker"], signal.SIGKILL)

    search, after = optimizer(2), kill_the_worker_that_has_just_finished
    run.search("Searching", {"genes": search}, objective, tmp_path / "died", after_trial=after)
    assert (tmp_path / "died").exists()
    assert len(scores(run.folder.path)) == len(search.scores) > 4
    assert search.scores == optimizer(2).run(fitness).scores


def test_generations_shorter_than_a_start_up_still_get_every_worker(run):
    run.search("Searching", {"genes": optimizer()}, lambda _, c: [Score(1.0)] * len(c), None)
    assert len({trial["worker"] for trial in records(run.folder.path)}) == 2


@pytest.mark.slow
def test_a_candidate_that_always_kills_its_worker_scores_worst(run, tmp_path):
    def objective(deaths, candidates):
        if candidates[0].genes == (1,):
            with deaths.open("a") as file:
                file.write("x")
            os.kill(os.getpid(), signal.SIGKILL)
        return [Score(1.0)]

    searches = listed(3)
    run.search("Searching", searches, objective, tmp_path / "deaths")
    errors = [searches["listed"].scores[Candidate((number,))].error for number in range(3)]
    assert errors[0] is errors[2] is None and "worker died" in errors[1]
    assert len((tmp_path / "deaths").read_text()) == ATTEMPTS


def test_a_worker_that_has_grown_retires_and_costs_no_attempt(run, monkeypatch):
    def leak(_, candidates):
        from pipelines.run import worker

        vars(worker).setdefault("leaked", []).append(b"x" * 10_000_000)
        return [Score(1.0)]

    monkeypatch.setattr("nas.search.campaign.ATTEMPTS", 1)
    run.settings = run.settings.changed({"cluster.workers": 1})
    run.search("Searching", listed(70), leak, None)
    assert len(scores(run.folder.path)) == 70
    first, *_, last = (trial["worker"] for trial in records(run.folder.path))
    assert first != last
    wait_for(lambda: not psutil.pid_exists(first), 60)


@pytest.mark.slow
def test_a_node_without_a_library_stops_the_search_and_marks_no_candidate(run):
    def objective(_, candidates):
        import a_library_that_the_node_lacks  # noqa: F401

    with pytest.raises(SearchError, match="cannot run trials: No module named 'a_library"):
        run.search("Searching", listed(2), objective, None)
    assert records(run.folder.path) == []


@pytest.mark.slow
def test_workers_that_cannot_start_are_an_error_and_no_endless_loop(run):
    class Unreadable:
        def __reduce__(self):
            return int, ("not a number",)

    run.settings = run.settings.changed({"cluster.workers": 1})
    with pytest.raises(SearchError, match=r"(?s)the workers do not start.*not a number"):
        run.search("Searching", listed(1), lambda *_: [], Unreadable())
    assert records(run.folder.path) == []


def test_weights_that_cannot_be_kept_end_the_search_unjournalled(run):
    (run.folder.path / "trials").touch()
    with pytest.raises(OSError, match="trials"):
        run.search("Searching", listed(1), lambda *_: [Outcome(Score(1.0), {"w": [1]})], None)
    assert records(run.folder.path) == []


def test_a_job_whose_worker_is_killed_is_tried_again(run, tmp_path):
    def double(mark, number):
        if not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return 2 * number

    assert run.jobs("Doubling", double, {"a": 1, "b": 2}, tmp_path / "died") == {"a": 2, "b": 4}
    assert (tmp_path / "died").exists()


@pytest.mark.slow
def test_a_failed_job_gives_its_cause_and_takes_the_others_with_it(run, tmp_path):
    def job(mark, fails):
        if not fails:
            mark.write_text(str(os.getpid()))
            time.sleep(3600)
        while not mark.exists():
            time.sleep(0.05)
        raise ValueError("no such fold")

    with pytest.raises(SearchError, match="ValueError: no such fold"):
        run.jobs("Failing", job, {"a": False, "b": True}, tmp_path / "pid")
    wait_for(lambda: not psutil.pid_exists(int((tmp_path / "pid").read_text())), 60)

"""MLflow down, hanging or half made, and the team server."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from nas.search.campaign import Campaign, Report
from pipelines.run import tracker
from tests.faults.processes import ROOT, python, wait_for
from tests.faults.runs import (
    RUNS_QUERY,
    assert_mirrored,
    assert_same_outcome,
    mlflow_runs,
    records,
)
from tests.faults.sleeper import fitness, open_run, optimizer

PASSWORD = "hunter2"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A run with a generation of trials in its journal."""
    monkeypatch.chdir(tmp_path)
    with open_run(tmp_path / "run") as run:
        campaign = Campaign({"genes": optimizer()}, run.journal)
        for batch in campaign.ask():
            campaign.tell(batch, Report(fitness(batch.candidates)))
        yield run


@pytest.fixture
def port():
    """A port of this test's own, which refuses connections until it is told to listen."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound


def mirror(run, monkeypatch, uri):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    with tracker.tracked(run.settings, run.folder.path, run.journal) as tracking:
        pass
    return tracking


@pytest.mark.parametrize(
    "form",
    [
        "http://me:{}@{}",
        "http://me:{}/x@{}",
        "http://me:x@{}@{}",
        "htp://me:{}@{}",
        "http://{1}?key={0}",
    ],
)
def test_an_absent_server_is_named_once_and_without_its_password(
    run, port, monkeypatch, capfd, form
):
    address = f"127.0.0.1:{port.getsockname()[1]}"
    assert not mirror(run, monkeypatch, form.format(PASSWORD, address)).caught_up
    output = "".join(capfd.readouterr())
    assert output.count("cannot be written to") == 1 and address in output
    assert PASSWORD not in output


def test_a_server_that_never_answers_does_not_hold_the_end_up(run, port, monkeypatch, capsys):
    port.listen()
    monkeypatch.setattr(tracker, "_SILENCE_SECONDS", 0.5)
    tracking = mirror(run, monkeypatch, f"http://127.0.0.1:{port.getsockname()[1]}")
    assert tracking.is_alive() and not tracking.caught_up
    port.close()
    tracking.join()
    assert capsys.readouterr().out.count("cannot be written to (it does not answer)") == 1


def test_a_half_made_database_and_an_open_child_are_put_right(run, tmp_path, monkeypatch):
    from mlflow import MlflowClient

    monkeypatch.setattr(tracker, "_SILENCE_SECONDS", 600)
    (tmp_path / ".mlflow.db.draft").write_text("left by a command that was killed")
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    assert mirror(run, monkeypatch, uri).caught_up
    client = MlflowClient()
    for each in client.search_runs([client.get_experiment_by_name("orchard").experiment_id])[:2]:
        client.update_run(each.info.run_id, "RUNNING")
    assert mirror(run, monkeypatch, uri).caught_up
    assert_mirrored(mlflow_runs(tmp_path / "mlflow.db", run.folder.path), run.folder.path)
    assert not list(tmp_path.glob(".mlflow*"))


class TeamServer:
    """`mlflow/server.sh` on a host with no route out."""

    def __init__(self, start, host, data):
        self.start, self.host, self.data = start, host, data

    def up(self):
        self.process = self.start([ROOT / "mlflow/server.sh", self.data, "--workers", 1], self.host)
        self.process.until("Application startup complete")

    def down(self):
        self.process.popen.terminate()
        self.process.popen.wait(60)
        wait_for(lambda: not (self.data / "postgres/postmaster.pid").exists(), 60)

    def ask(self, query):
        command = ["psql", "-AtX", "-h", self.data / "postgres", "-U", "mlflow", "postgres", "-c"]
        answer = subprocess.run([*command, query], check=True, capture_output=True, text=True)
        return [line.split("|") for line in answer.stdout.splitlines()]

    def runs(self, folder):
        return self.ask(RUNS_QUERY.format(records(folder, "run")[0]["id"]))


@pytest.fixture
def server(start, host):
    pytest.importorskip("psycopg2")
    if not list(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or os.geteuid():
        pytest.skip("this needs Debian's postgresql, and root to run it in a namespace")
    data = Path(tempfile.mkdtemp())  # PostgreSQL's own user cannot reach pytest's folders.
    server = TeamServer(start, host, data)
    try:
        server.up()
        yield server
    finally:
        server.down()
        shutil.rmtree(data)


@pytest.mark.slow
def test_the_team_server_catches_up_after_going_down(server, host, start, tmp_path, unbroken):
    uri, run = f"http://me:{PASSWORD}@127.0.0.1:5000", tmp_path / "sleeper"
    assert host.listening() == {"127.0.0.1"}
    run.with_suffix(".hold").touch()
    sleeper = start(python("tests.faults.sleeper", run), host, MLFLOW_TRACKING_URI=uri)
    sleeper.until(lambda: records(run, "run") and server.runs(run))
    server.down()
    run.with_suffix(".hold").unlink()
    assert sleeper.ends().count("cannot be written to") == 1
    server.up()
    start(python("tests.faults.sleeper", run), host, MLFLOW_TRACKING_URI=uri).ends()
    assert_mirrored(server.runs(run), run)

    almonds, run = unbroken("almond_nas"), tmp_path / "almonds"
    values = {"data": almonds.photos, "out": run, "config": almonds.folder / "config.yaml"}
    project = ["run", ROOT / "mlflow", "-e", "almond_nas", "--env-manager", "local"]
    project += [word for key, value in values.items() for word in ("-P", f"{key}={value}")]
    variables = {"MLFLOW_TRACKING_URI": uri, "MLFLOW_DISABLE_TELEMETRY": "true"}
    variables["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"  # The launcher's own last words.
    output = start(python("mlflow", *project), host, **variables).ends()
    assert_same_outcome(run, almonds.folder)
    assert_mirrored(server.runs(run), run)
    assert server.ask("select name from model_versions") == [["almond_nas-photos"]]
    assert list((server.data / "artifacts").rglob("report.html"))
    written = [path.read_bytes() for path in run.rglob("*") if path.is_file()]
    stored = str(server.ask("select value from tags union select value from params"))
    assert PASSWORD.encode() not in b"".join(
        [*written, (output + sleeper.output + stored).encode()]
    )
    assert host.attempts_to_leave() == 0

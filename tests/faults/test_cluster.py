"""A head and two workers started with `ray start`, each on a host of its own."""

import secrets
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.faults.conftest import starting
from tests.faults.processes import ROOT, Host, python
from tests.faults.runs import SETTINGS, assert_same_outcome, records, scores
from tests.faults.sleeper import fitness, optimizer

ADDRESS, JOB_SERVER = "192.0.2.1:6379", "http://127.0.0.1:8265"
PACKAGES = ("configs", "features", "nas", "pipelines", "selection")
REFUSAL_SECONDS = 30


class Nodes:
    """Hosts 192.0.2.1 (the head) to .3 on one bridge. The workers see neither photos nor code."""

    def __init__(self, start, folder, hidden):
        self.start, self.folder, self.running = start, folder, {}
        self.hosts = [Host(start, folder)]
        self.head = head = self.hosts[0]
        head.run("ip", "link", "add", "switch", "up", "type", "bridge")
        head.run("ip", "address", "add", "192.0.2.1/24", "dev", "switch")
        for number in (2, 3):
            self.hosts.append(host := Host(start, folder, head))
            wire = f"wire{number} up master switch type veth peer name eth0 netns {host.pid}"
            head.run("ip", "link", "add", *wire.split())
            host.run("ip", "address", "add", f"192.0.2.{number}/24", "dev", "eth0")
            host.run("ip", "link", "set", "eth0", "up")
            host.hide(*(ROOT / package for package in PACKAGES), hidden)
        (folder / "ray_bootstrap_config.yaml").write_text("{}")  # Or Ray asks which cloud this is.
        self.variables = {
            "HOME": folder,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_USAGE_STATS_ENABLED": 0,
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
            "RAY_worker_niceness": 0,
        }

    def up(self, number, cpus=1):
        role = ["--address", ADDRESS]
        if number == 1:
            dashboard = f"--include-dashboard={bool(find_spec('aiohttp_cors'))}"
            role = ["--head", dashboard, "--temp-dir", self.folder / "ray"]
        command = ["ray", "start", "--block", *role, f"--node-ip-address=192.0.2.{number}"]
        command += [
            f"--num-cpus={cpus}",
            "--object-store-memory=300000000",
            '--resources={"TPU":0}',
        ]
        variables = self.variables | {"PYTHONUNBUFFERED": 1}
        self.running[number] = self.start(command, self.hosts[number - 1], **variables)
        self.running[number].until("Ray runtime started")

    def down(self, number):
        self.running.pop(number).kill_family()

    def only(self, *numbers):
        for number in {2, 3} & self.running.keys() - set(numbers):
            self.down(number)
        for number in set(numbers) - self.running.keys():
            self.up(number)


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    """The head has no CPUs, as on most real clusters."""
    if not Host.possible():
        pytest.skip("no network namespace can be made here")
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as short,  # Ray's sockets need a short path.
        starting(Path(short)) as start,
    ):
        nodes = Nodes(start, Path(short), tmp_path_factory.getbasetemp())
        nodes.up(1, cpus=0)
        yield nodes


def refusal(start, host, *flags, status=2, **variables):
    command = start(python("pipelines.almond_nas", "--out", "run", *flags), host, **variables)
    return command.ends(status, REFUSAL_SECONDS)


def test_a_cluster_out_of_reach_is_refused(start, host, tmp_path):
    output = refusal(start, host, "--address", "127.0.0.1:6379")
    assert "cannot join the Ray cluster at 127.0.0.1:6379" in output
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("127.0.0.1:8000", "does not answer as Ray does"),
        ("head", "Give HOST:PORT"),
        (
            "ray://me:hunter2@127.0.0.1:10001",
            "ray://127.0.0.1:10001 is the address of Ray's client",
        ),
    ],
)
def test_an_address_that_is_no_head_is_refused(start, host, address, words):
    mute = "import socket, time; s = socket.create_server(('127.0.0.1', 8000)); time.sleep(600)"
    start([sys.executable, "-c", mute], host).until(host.listening)
    assert words in refusal(start, host, RAY_ADDRESS=address, RAY_AUTH_TOKEN="any")


@pytest.mark.slow
def test_a_wrong_token_and_a_cluster_without_cpus_are_refused(start, nodes, tmp_path):
    nodes.only()
    for token in ({"RAY_AUTH_TOKEN": "wrong"}, {"HOME": tmp_path}):
        assert "missing or wrong" in refusal(start, nodes.head, "--address", ADDRESS, **token)
    flags = "--address", ADDRESS, "--set", "cluster.patience=2"
    output = refusal(start, nodes.head, *flags, status=1, **nodes.variables)
    assert "no node of the Ray cluster has a CPU" in output


@pytest.mark.slow
def test_a_node_that_joins_gets_work_and_one_that_dies_loses_none(start, nodes, tmp_path):
    nodes.only(2)
    run = nodes.folder / "sleeper"  # Where the workers can see the file that holds them back.
    hold = run.with_suffix(".hold")
    command = python("tests.faults.sleeper", run, "cluster.workers=2", f"cluster.address={ADDRESS}")
    sleeper = start(command, nodes.head, **nodes.variables)
    sleeper.until(lambda: records(run))
    hold.touch()
    nodes.up(3)
    nodes.down(2)
    hold.unlink()
    sleeper.ends()
    assert len({trial["node"] for trial in records(run)}) == 2
    expected = optimizer().run(fitness).scores.values()
    assert sorted(scores(run).values()) == sorted(score.fitness for score in expected)
    assert not list(nodes.folder.glob("ray/session_latest/artifacts/*/*/*/*"))


@pytest.mark.slow
@pytest.mark.parametrize("pipeline", SETTINGS)
def test_a_cluster_finds_what_one_machine_finds(start, nodes, unbroken, tmp_path, pipeline):
    local, run = unbroken(pipeline), tmp_path / "run"
    nodes.only(2, 3)
    variables = nodes.variables | {"RAY_ADDRESS": ADDRESS, "ORCHARD_CACHE": tmp_path / "cache"}
    start(local.again(run), nodes.head, **variables).ends()
    assert_same_outcome(run, local.folder)
    assert len({trial["node"] for trial in records(run)}) == 2


@pytest.mark.slow
def test_a_submitted_job_keeps_its_own_modules_and_its_results(start, nodes, unbroken, tmp_path):
    pytest.importorskip("aiohttp_cors", reason="the job server needs ray[default]")
    local = unbroken("almond_nas")
    nodes.only(2, 3)
    (tmp_path / "job/extra").mkdir(parents=True)
    (tmp_path / "job/extra/__init__.py").touch()
    shutil.copy(local.folder / "config.yaml", tmp_path / "job")
    submit = ["ray", "job", "submit", "--address", JOB_SERVER, "--working-dir", "job"]
    submit += ["--runtime-env-json", '{"py_modules": ["job/extra"]}', "--"]
    job = python("pipelines.almond_nas", "--config", "config.yaml", "--out", "submitted")
    start([*submit, *job], nodes.head, **nodes.variables).ends()
    assert_same_outcome(nodes.folder / "submitted", local.folder)

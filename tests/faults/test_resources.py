"""Keeping to a container's or a batch job's share, and sharing out GPUs."""

import json
import math
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from pipelines.run import limits

GB = 10**9


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Lays out control groups on a machine of 64 cores and 256 GB."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=256 * GB))
    for name in (*limits._CORE_VARIABLES, "SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU"):
        monkeypatch.delenv(name, raising=False)

    def lay_out(listing, files):
        files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
        for name, text in (files | {"proc/self/cgroup": listing}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return tmp_path

    return lay_out


V1 = "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n1:name=systemd:/"
PERIOD = {"cpu,cpuacct/cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("listing", "files", "cores", "memory", "workers"),
    [
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64, math.inf, 64),
        ("0::/", {"cpu.max": "250000 100000", "memory.max": 8 * GB}, 2, 8 * GB, 2),
        ("0::/", {"cpu.max": "50000 100000", "memory.max": GB}, 1, GB, 1),
        ("0::/job/step", {"job/memory.max": 6 * GB, "job/step/memory.max": "max"}, 64, 6 * GB, 4),
        (V1, PERIOD | {"cpu,cpuacct/cpu.cfs_quota_us": 400000}, 4, math.inf, 4),
        (V1, PERIOD | {"cpu,cpuacct/cpu.cfs_quota_us": -1}, 64, math.inf, 64),
        (V1, {"memory/memory.limit_in_bytes": 2**63 - 4096}, 64, math.inf, 64),
        (V1, {"memory/docker/a/memory.limit_in_bytes": 4 * GB}, 64, 4 * GB, 2),
    ],
)
def test_control_groups_bound_the_workers(machine, listing, files, cores, memory, workers):
    root = machine(listing, files)
    assert limits.local_cores(root) == cores
    assert limits.memory_limit(root) == memory
    assert limits.local_workers(root) == workers


def test_slurm_bounds_them_without_control_groups(machine, monkeypatch):
    root = machine("0::/", {})
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "8")
    assert limits.local_workers(root) == 8
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "512")
    assert (limits.memory_limit(root), limits.local_workers(root)) == (2**32, 2)


PRIVATE_RAY = """
import json, os, time
from pathlib import Path
from nas.search.baselines import Listed
from nas.search.optimizer import Candidate, Score
from pipelines.run.cluster import Cluster, connect
from pipelines.run.settings import ClusterSettings
from tests.faults.sleeper import open_run
import ray

def together(place, candidates):
    (place / str(os.getpid())).touch()
    while len(list(place.iterdir())) < 2:
        time.sleep(0.05)
    names = "CUDA_VISIBLE_DEVICES", "TF_FORCE_GPU_ALLOW_GROWTH"
    return [Score(1.0, {name: os.environ[name] for name in names})]

settings = ClusterSettings(workers=3, gpu_share=0.5)
with connect(settings, gpus=1) as real, open_run(Path("run")) as run:
    run.cluster, search = Cluster(settings, lambda: True), Listed(Candidate((n,)) for n in (1, 2))
    Path("met").mkdir()
    run.search("Searching", {"s": search}, together, Path("met").absolute(), gpu=True)
    facts = {
        "on the card": run.cluster.workers(gpu=True),
        "on the cores": run.cluster.workers(),
        "without CUDA": real.workers(gpu=True),
        "trials": [score.metrics for score in search.scores.values()],
        "plain job": run.jobs("Job", lambda *_: os.environ["CUDA_VISIBLE_DEVICES"], {"a": 0}),
        "store": ray.cluster_resources()["object_store_memory"],
    }
Path("facts.json").write_text(json.dumps(facts))
"""


@pytest.mark.slow
def test_trials_share_a_logical_gpu_and_use_every_core_without_cuda(start, tmp_path):
    if Path("/dev/nvidiactl").exists():
        pytest.skip("this machine's GPU is a real one")
    output = start([sys.executable, "-c", PRIVATE_RAY], SLURM_MEM_PER_NODE=4000).ends()
    facts = json.loads((tmp_path / "facts.json").read_text())
    assert (facts["on the card"], facts["on the cores"], facts["without CUDA"]) == (2, 3, 3)
    assert (
        facts["trials"] == [{"CUDA_VISIBLE_DEVICES": "0", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}] * 2
    )
    assert facts["plain job"] == {"a": ""}
    assert output.count("TensorFlow cannot use the GPU") == 1
    assert facts["store"] < 4000 * 2**20 / 3

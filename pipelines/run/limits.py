"""The cores and memory that this process was given, by its container or its batch job."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

_CORE_VARIABLES = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NCPUS", "NSLOTS")
# With TensorFlow loaded. The driver's share includes Ray's own processes.
_DRIVER_BYTES, _WORKER_BYTES = 1.5e9, 1.0e9


def local_cores(root: Path = Path("/")) -> int:
    """The cores that this process may use: its affinity, its quota and its batch job's share."""
    affinity = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    limits: list[float] = [len(affinity) or os.cpu_count() or 1, *_variables(*_CORE_VARIABLES)]
    for group in _control_groups("cpu", root):
        quota = _numbers(group / "cpu.max") or [
            *_numbers(group / "cpu.cfs_quota_us"),
            *_numbers(group / "cpu.cfs_period_us"),
        ]
        if len(quota) == 2:
            limits.append(quota[0] / quota[1])
    return max(1, int(min(limits)))


def memory_limit(root: Path = Path("/")) -> float:
    """The bytes that this process and its children may use; infinite if only the machine limits."""
    mebibytes = _variables("SLURM_MEM_PER_NODE")
    mebibytes += [each * local_cores(root) for each in _variables("SLURM_MEM_PER_CPU")]
    limits = [each << 20 for each in mebibytes]
    for group in _control_groups("memory", root):
        limits += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    return min((n for n in limits if n < psutil.virtual_memory().total), default=math.inf)


def local_workers(root: Path = Path("/")) -> int:
    """One for each core, or as many as the memory holds."""
    memory = min(memory_limit(root), psutil.virtual_memory().total)
    return max(1, min(local_cores(root), int((memory - _DRIVER_BYTES) / _WORKER_BYTES)))


def _control_groups(controller: str, root: Path) -> Iterator[Path]:
    """This process's group and all above it. Ray and joblib read only the top, so miss a job's."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, place = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top, own = root / "sys/fs/cgroup" / controllers, Path(place.lstrip("/"))
            yield from (top / part for part in (own, *own.parents))


def _numbers(path: Path) -> list[int]:
    """The numbers in a control file. No limit is written as `max` or -1."""
    try:
        return [int(word) for word in path.read_text().split() if word.isdecimal()]
    except OSError:
        return []


def _variables(*names: str) -> list[int]:
    values = (os.environ.get(name, "") for name in names)
    return [int(value) for value in values if value.isdecimal() and int(value)]

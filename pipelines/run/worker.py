"""What runs on a Ray worker, which needs no disk, photos or network of its own."""

import os
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import psutil
import ray
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from nas.search.optimizer import Candidate, Score

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Outcome:
    """A score or any other value that JSON can hold, with arrays for the run folder to keep."""

    value: Any
    arrays: Arrays = field(default_factory=dict)


Objective = Callable[..., Sequence[Score | Outcome]]
"""`objective(shared, candidates)`, or with `prepare`, `objective(shared, candidates, prepared)`."""

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "TF_NUM_INTEROP_THREADS",
    "TF_NUM_INTRAOP_THREADS",
)


# TensorFlow's cache of kernels fills over a worker's first networks, at about 9 MB each, and then
# stays full. What grows after that is a leak.
_WARMING_TURNS, _MOST_GROWTH, _MOST_GROWTH_BYTES = 50, 1.15, 10**9
_memory: list[int] = []
"""This worker's own memory, without libraries and photos, after each trial and job."""


def settle_in() -> None:
    """Keep this worker to one thread, and off the GPUs unless it was given one."""
    _use_one_thread()
    if not ray.get_gpu_ids():
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


@cache
def _use_one_thread() -> None:
    """Quicker overall, and the same sums whatever the machine's count of cores."""
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    threadpool_limits(1)


def worn_out() -> bool:
    """Whether this worker has grown enough to be worth the seconds that a new one takes."""
    if not _memory:
        return False
    warm = _memory[:_WARMING_TURNS][-1]
    return _memory[-1] > min(_MOST_GROWTH * warm, _memory[0] + _MOST_GROWTH_BYTES)


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, dict[str, Any]]:
    """A function's result, with when and where it ran."""
    settle_in()
    started = time.time()
    result = function(*arguments)
    node = f"{socket.gethostname()}/{ray.get_runtime_context().get_node_id()[:6]}"
    used = psutil.Process().memory_info()
    _memory.append(used.rss - getattr(used, "shared", 0))
    facts = {"started": started, "seconds": time.time() - started, "node": node}
    return result, facts | {"worker": os.getpid(), "worker_mb": _memory[-1] // 10**6}


def score_batch(
    objective: Objective, shared: Any, candidates: Sequence[Candidate], *prepared: Any
) -> list[Outcome]:
    """An objective's outcomes. If it crashes, its candidates score worst and the cause is kept."""
    try:
        results = objective(shared, list(candidates), *prepared)
    except ImportError:
        raise  # The node's fault, not the candidates'.
    except Exception as error:
        return [Outcome(Score.failure(f"{type(error).__name__}: {error}"[:1000]))] * len(candidates)
    return [result if isinstance(result, Outcome) else Outcome(result) for result in results]

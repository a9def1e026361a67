"""What runs on a Ray worker, which needs no disk, photos or network of its own."""

import os
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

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


@cache
def settle_in() -> None:
    """Keep this worker to one thread: quicker overall, and the same sums on any machine's count."""
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    threadpool_limits(1)
    if not ray.get_gpu_ids():
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, dict[str, Any]]:
    """A function's result, with when and where it ran."""
    settle_in()
    started = time.time()
    result = function(*arguments)
    node = f"{socket.gethostname()}/{ray.get_runtime_context().get_node_id()[:6]}"
    return result, {"started": started, "seconds": time.time() - started, "node": node}


def score_batch(
    objective: Objective, shared: Any, candidates: Sequence[Candidate], *prepared: Any
) -> list[Outcome]:
    """An objective's outcomes. If it crashes, its candidates score worst and the cause is kept."""
    try:
        results = objective(shared, list(candidates), *prepared)
    except Exception as error:
        return [Outcome(Score.failure(f"{type(error).__name__}: {error}"[:1000]))] * len(candidates)
    return [result if isinstance(result, Outcome) else Outcome(result) for result in results]

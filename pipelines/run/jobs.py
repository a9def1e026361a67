"""Plain jobs on Ray: refits, folds and feature extraction."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import ray

from features.errors import InputError
from nas.search.campaign import ATTEMPTS
from nas.search.errors import SearchError
from pipelines.run.cluster import Cluster
from pipelines.run.worker import timed

# A worker grows with each network that it builds, so it retires after this many jobs. Left to
# itself Ray would never replace it, or with a GPU would replace it after every job.
_MOST_JOBS = 100


def _run_job(work: tuple[Callable[[Any, Any], Any], Any], item: Any) -> tuple[Any, dict[str, Any]]:
    function, shared = work
    return timed(function, shared, item)


def spread(
    cluster: Cluster,
    function: Callable[[Any, Any], Any],
    items: Iterable[Any],
    shared: Any = None,
    gpu: bool = False,
    meanwhile: Callable[[], object] | None = None,
) -> Iterator[tuple[int, Any, dict[str, Any]]]:
    """Run `function(shared, item)` on the workers, giving (place, result, facts) as each ends.

    `shared` reaches each node once. Items are drawn only as workers need them, so memory stays
    bounded. `meanwhile` runs here once the first are on their way. A lost job is tried again.
    """
    needs = cluster.resources(gpu)
    job = ray.remote(
        num_cpus=needs["CPU"], num_gpus=needs["GPU"], max_retries=ATTEMPTS - 1, max_calls=_MOST_JOBS
    )(_run_job)
    waiting, work = enumerate(items), None
    running: dict[Any, int] = {}
    try:
        while True:
            for place, item in islice(waiting, max(0, cluster.workers(gpu) - len(running))):
                work = work or ray.put((function, shared))
                running[job.remote(work, item)] = place
            if meanwhile:
                meanwhile()
                meanwhile = None
            if not running:
                return
            for reference in ray.wait(list(running), timeout=1)[0]:
                yield running.pop(reference), *_result(reference)
    finally:
        # A Ray that the caller started outlives this run, and would go on with its jobs.
        for reference in running if ray.is_initialized() else ():
            ray.cancel(reference, force=True)


def _result(reference: Any) -> tuple[Any, dict[str, Any]]:
    try:
        result, facts = ray.get(reference)
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None) or error
        if isinstance(cause, InputError):
            raise cause from None
        raise SearchError(f"a job failed: {type(cause).__name__}: {cause}") from error
    return result, facts

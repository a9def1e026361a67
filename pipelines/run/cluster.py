"""Starting a private Ray on this machine, or joining a cluster."""

import logging
import math
import os
import secrets
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from unittest import mock

from nas.search.errors import SearchError
from pipelines.run.environment import variables
from pipelines.run.joining import join
from pipelines.run.limits import local_cores, local_workers, memory_limit
from pipelines.run.progress import say
from pipelines.run.scratch import scratch_folder
from pipelines.run.settings import ClusterSettings
from pipelines.run.undertaker import undertaker

__all__ = ["Cluster", "cluster_address", "connect", "local_cores"]

_QUIET: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}
_LOOK_SECONDS = 1.0
_GPU_CHECK_SECONDS = 120
_STORE_SHARE, _LARGEST_STORE = 0.3, 9e9  # Ray refuses over 10 GB where shared memory is small.


def _tensorflow_has_gpu() -> bool:
    import tensorflow as tf

    return bool(tf.config.list_physical_devices("GPU"))


@dataclass
class Cluster:
    """A running Ray, and how Orchard's work fits on it. `gpu_works` is asked on a GPU's node."""

    settings: ClusterSettings
    gpu_works: Callable[[], bool] = _tensorflow_has_gpu
    _seen: list[dict[str, float]] = field(default_factory=list, init=False)
    _seen_at: float = field(default=-math.inf, init=False)

    def resources(self, gpu: bool) -> dict[str, float]:
        """What one trial or job takes. `gpu` says whether it could use one."""
        return {"CPU": 1, "GPU": self._gpu_share if gpu else 0}

    def workers(self, gpu: bool = False) -> int:
        """How many trials can run at once, on the nodes that there are now."""
        fit = self._places(self.resources(gpu)["GPU"])
        return min(fit, self.settings.workers or fit)

    def _places(self, share: float) -> int:
        def on(node: dict[str, float]) -> int:
            cores = int(node.get("CPU", 0))
            return min(cores, int(node.get("GPU", 0)) * int(1 / share)) if share else cores

        deadline = time.monotonic() + self.settings.patience
        while not (places := sum(map(on, self._nodes()))):
            if time.monotonic() > deadline:
                raise SearchError(
                    f"no node of the Ray cluster has {'a GPU and ' if share else ''}a CPU for a "
                    "trial. Add one with `ray start --address`, or raise cluster.patience to wait "
                    f"more than {self.settings.patience:g} s for it."
                )
            time.sleep(_LOOK_SECONDS / 4)
        return places

    def _nodes(self) -> list[dict[str, float]]:
        import ray

        if time.monotonic() - self._seen_at > _LOOK_SECONDS:
            self._seen = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            self._seen_at = time.monotonic()
        return self._seen

    @cached_property
    def _gpu_share(self) -> float:
        """Settled once, so that all of a run's trials use one kind of hardware."""
        import ray

        self._places(0)
        share = self.settings.gpu_share
        if not share or not any(node.get("GPU") and node.get("CPU") for node in self._nodes()):
            return 0
        answer = ray.remote(num_cpus=1, num_gpus=share)(self.gpu_works).remote()
        try:
            if ray.get(answer, timeout=_GPU_CHECK_SECONDS):
                return share
        except ray.exceptions.GetTimeoutError:
            ray.cancel(answer)
            return share  # Other people's jobs hold the cards, so they work.
        except ray.exceptions.RayError:
            pass
        say(
            "TensorFlow cannot use the GPU that Ray found, so the trials use the cores. "
            "`pip install '.[gpu]'` adds CUDA."
        )
        return 0


def cluster_address(settings: ClusterSettings) -> str | None:
    """The cluster to join, or None for a private Ray."""
    address = settings.address or os.environ.get("RAY_ADDRESS")
    return None if address in (None, "", "local") else address


@contextmanager
def connect(settings: ClusterSettings | None = None, gpus: int | None = None) -> Iterator[Cluster]:
    """Ray for the length of the block. One that the caller has started is used and left running.

    A private Ray finds this machine's GPUs, unless `gpus` says how many to assume.
    """
    import ray

    settings = settings or ClusterSettings()
    with ExitStack() as started:
        if not ray.is_initialized():
            address = cluster_address(settings)
            with warnings.catch_warnings(action="ignore"), _own_termination():
                if address:
                    started.callback(ray.shutdown)
                    join(address, **_QUIET)
                else:
                    _start_private(settings.workers or local_workers(), gpus, started)
        yield Cluster(settings)


@contextmanager
def _own_termination() -> Iterator[None]:
    """Take SIGTERM back from Ray, which would print a stack trace and exit without a word."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    except SystemExit:
        raise KeyboardInterrupt from None
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def _start_private(cores: int, gpus: int | None, started: ExitStack) -> None:
    """Start Ray so that it listens on loopback only and contacts no one."""
    import ray
    from ray._private import ray_constants, services

    # A token keeps this machine's other users out of the private Ray.
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    memory = memory_limit()
    store = int(min(_STORE_SHARE * memory, _LARGEST_STORE)) if memory < math.inf else None
    folder, marks = started.enter_context(scratch_folder()), started.enter_context(undertaker())
    started.callback(ray.shutdown)
    with (
        variables(**marks),
        # The variable binds Ray's processes to loopback; the constant is this process's copy.
        variables(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        # At Ray's usual low priority, any other busy program would all but stop the search.
        variables(RAY_worker_niceness="0"),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # The API server asks cloud metadata addresses where it is running, even with the
        # dashboard and usage statistics off. Nothing here needs it.
        mock.patch.object(services, "start_api_server", return_value=(None, None)),
    ):
        ray.init(
            "local",
            num_cpus=cores,
            num_gpus=gpus,
            resources={"TPU": 0},
            object_store_memory=store,
            include_dashboard=False,
            _temp_dir=str(folder),
            **_QUIET,
        )

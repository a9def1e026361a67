"""Starting a private Ray on this machine, or joining a cluster."""

import importlib
import logging
import os
import secrets
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest import mock

from pipelines.run.settings import ClusterSettings

_PACKAGES = ("configs", "features", "nas", "pipelines", "selection")
_QUIET: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}


def local_cores() -> int:
    """The cores that this process may use, given its affinity and its container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


@dataclass(frozen=True)
class Cluster:
    """A running Ray, and how Orchard's work fits on it."""

    settings: ClusterSettings

    def resources(self, gpu: bool) -> dict[str, float]:
        """What one trial or job takes. `gpu` says whether it could use one."""
        import ray

        share = self.settings.gpu_share if gpu and ray.cluster_resources().get("GPU") else 0
        return {"CPU": 1, "GPU": share}

    def workers(self, gpu: bool = False) -> int:
        """How many trials can run at once, on the nodes that there are now."""
        import ray

        total, needs = ray.cluster_resources(), self.resources(gpu)
        fit = int(min(total.get(name, 0) / need for name, need in needs.items() if need))
        return max(1, min(fit, self.settings.workers or fit))


def cluster_address(settings: ClusterSettings) -> str | None:
    """The cluster to join, or None for a private Ray."""
    address = settings.address or os.environ.get("RAY_ADDRESS")
    return None if address in (None, "", "local") else address


@contextmanager
def connect(settings: ClusterSettings | None = None) -> Iterator[Cluster]:
    """Ray for the length of the block. One that the caller has started is used and left running."""
    settings = settings or ClusterSettings()
    address = cluster_address(settings)
    if address is None:
        # A token keeps this machine's other users out of the private Ray.
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    import ray

    if ray.is_initialized():
        yield Cluster(settings)
        return
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        with warnings.catch_warnings(action="ignore"):
            if address is None:
                _start_private(settings.workers or local_cores())
            else:
                modules = [importlib.import_module(name) for name in _PACKAGES]
                ray.init(address, runtime_env={"py_modules": modules}, **_QUIET)
        if signal.getsignal(signal.SIGTERM) is not on_terminate:
            signal.signal(signal.SIGTERM, on_terminate)
        yield Cluster(settings)
    finally:
        ray.shutdown()


def _start_private(cores: int) -> None:
    """Start Ray so that it listens on loopback only and contacts no one."""
    import ray
    from ray._private import ray_constants, services

    with (
        # The variable binds Ray's processes to loopback; the constant is this process's copy.
        mock.patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        # At Ray's usual low priority, any other busy program would all but stop the search.
        mock.patch.dict(os.environ, RAY_worker_niceness="0"),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # The API server asks cloud metadata addresses where it is running, even with the
        # dashboard and usage statistics off. Nothing here needs it.
        mock.patch.object(services, "start_api_server", return_value=(None, None)),
    ):
        ray.init("local", num_cpus=cores, include_dashboard=False, resources={"TPU": 0}, **_QUIET)

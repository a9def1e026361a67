"""Joining a running Ray cluster, or saying quickly why that cannot be done."""

import importlib
import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any

from features.errors import InputError
from features.secrets import redacted
from pipelines.deploy.silence import silenced
from pipelines.run.environment import variables
from pipelines.run.progress import say

_PACKAGES = ("configs", "features", "nas", "pipelines", "selection")
_JOB_CONFIG = "RAY_JOB_CONFIG_JSON_ENV_VAR"  # Set by `ray job submit`.
_CONNECTING_SECONDS, _ANSWER_SECONDS = 10, 15
_LIST_NODES = """
import sys
from ray._raylet import GcsClient
nodes = GcsClient(address=sys.argv[1]).get_all_node_info()
print(*(name.hex() for name, node in nodes.items() if node.state == node.ALIVE))
"""
_FORM = "Give HOST:PORT as `ray start --head` printed it (port 6379 by default), or auto."


def join(address: str, **options: Any) -> None:
    """Connect as a driver, sending this copy of Orchard to each node once."""
    import ray

    if "://" in address:
        raise InputError(
            f"{redacted(address)} is the address of Ray's client or job server. "
            f"{_FORM} From outside the cluster, use `ray job submit`."
        )
    submitted = json.loads(os.environ.get(_JOB_CONFIG, "{}")).get("runtime_env") or {}
    own = (importlib.import_module(name).__path__[0] for name in _PACKAGES)
    modules = [*submitted.get("py_modules", ()), *own]
    code = {"py_modules": modules, "excludes": ["__pycache__"]}
    try:
        # Without the variable, Ray refuses a submitted job that has modules or excludes too.
        with silenced(), variables(RAY_OVERRIDE_JOB_RUNTIME_ENV="1"):
            _require_node_here(address)
            ray.init(address, runtime_env=code, **options)
    except InputError:
        raise
    except ray.exceptions.AuthenticationError:
        raise InputError(
            f"the token for the Ray cluster at {address} is missing or wrong. Set RAY_AUTH_TOKEN "
            "to what `ray get-auth-token` prints on its head. If it was started with "
            "RAY_AUTH_MODE=disabled, set that here too."
        ) from None
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(
            f"cannot join the Ray cluster at {address}: {str(error).strip().rstrip('.')}. {_FORM} "
            "To use this machine alone, give --address local."
        ) from None


def leave_job_folder() -> None:
    """In a submitted job, move from Ray's copy of the working folder, which Ray will delete."""
    if _JOB_CONFIG in os.environ and "runtime_resources" in Path.cwd().parts:
        os.chdir(Path.home())
        say(f"Ray deletes a job's working folder, so relative outputs go under {Path.cwd()}.")


def _require_node_here(address: str) -> None:
    """Check what `ray.init` would wait minutes for: a head that answers, and a local node of it."""
    from ray._private import services
    from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
    from ray.exceptions import AuthenticationError

    head = services.canonicalize_bootstrap_address(address)
    host, _, port = head.rpartition(":")
    socket.create_connection((host.strip("[]"), int(port)), _CONNECTING_SECONDS).close()
    ensure_token_if_auth_enabled(create_token_if_missing=False)
    try:
        # In a process of its own, because Ray's client can be neither hurried nor interrupted.
        asking = [sys.executable, "-c", _LIST_NODES, head]
        answer = subprocess.run(asking, capture_output=True, timeout=_ANSWER_SECONDS)
    except subprocess.TimeoutExpired:
        answer = None
    if answer and b"AuthenticationError" in answer.stderr:
        raise AuthenticationError("")
    if not answer or answer.returncode:
        raise ConnectionError("what listens there does not answer as Ray does")
    if not any(node.encode() in answer.stdout for node in services.find_node_ids()):
        raise InputError(
            f"this machine is not a node of the Ray cluster at {address}. Make it one with "
            f"`ray start --address {address} --num-cpus 0`, or run the command on the head."
        )

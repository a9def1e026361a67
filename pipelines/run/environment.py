"""Environment variables that libraries read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_SILENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "TUNE_DISABLE_AUTO_INIT": "1",
    "KERAS_BACKEND": "tensorflow",
}
_QUIET = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def quieten_libraries() -> None:
    """Turn every library's telemetry off, and its chatter too unless the user asked for it."""
    os.environ.update(_SILENT)
    for name, value in _QUIET.items():
        os.environ.setdefault(name, value)


@contextmanager
def variables(**values: str) -> Iterator[None]:
    """Set variables for a block that starts Ray, and afterwards undo only what has changed.

    Ray's threads read the environment, and crash if it is rebuilt under them, as `mock` would.
    """
    before = dict(os.environ)
    os.environ.update(values)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before.items() - os.environ.items())

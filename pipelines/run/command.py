"""How every command ends: an exit status, and a short message in place of a traceback."""

import os
import signal
import sys
from collections.abc import Callable

from features.errors import InputError
from nas.search.errors import SearchError


def exit_status(job: Callable[[], object]) -> int:
    """Run a command's job: 0 when complete, 2 for bad input, 1 for a failure, 130 if stopped."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        job()
    except InputError as error:
        return _fail(f"error: {error}", 2, error)
    except BrokenPipeError:
        # The reader, such as `head`, has left; Python would complain again on flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (SearchError, OSError) as error:
        return _fail(f"error: {error}", 1, error)
    except KeyboardInterrupt as stop:
        return _fail("Stopped.", 130, stop)
    return 0


def _fail(message: str, status: int, cause: BaseException) -> int:
    print(message, *getattr(cause, "__notes__", ()), sep="\n", file=sys.stderr)
    return status

"""How every command ends: an exit status, and a short message in place of a traceback."""

import errno
import io
import os
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from features.errors import InputError
from features.secrets import redacted
from nas.search.errors import SearchError

_STOPS = (signal.SIGINT, signal.SIGTERM)
_STOPPED = 130
_TIDYING_SECONDS = 7.0


def exit_status(job: Callable[[], object], hint: str = "") -> int:
    """Run a command's job: 0 when complete, 2 for bad input, 1 for a failure, 130 if stopped.

    `hint` says how to carry on after a stop, where the job itself has not.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For names that the locale cannot spell.
    farewell = f"Stopped. {hint}".strip()
    quiet = warnings.catch_warnings(action=None if sys.warnoptions else "ignore")
    with quiet, _prompt_stops(farewell) as stopping:
        try:
            job()
            if stopping.is_set():
                raise KeyboardInterrupt  # A library swallowed the first.
        except BrokenPipeError:
            # The reader, such as `head`, has left; Python would complain again on flushing at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        except (Exception, KeyboardInterrupt) as error:
            notes = getattr(error, "__notes__", [])
            # An interrupted library often raises an error of its own instead.
            if isinstance(error, KeyboardInterrupt) or stopping.is_set():
                return _fail(["Stopped.", *notes] if notes else [farewell], _STOPPED)
            if not isinstance(error, InputError | SearchError | OSError):
                raise
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                notes = ["The disk is full. Make room on it.", *notes]
            return _fail([f"error: {error}", *notes], 2 if isinstance(error, InputError) else 1)
    return 0


def _fail(lines: list[str], status: int) -> int:
    print(redacted("\n".join(lines)), file=sys.stderr)
    return status


@contextmanager
def _prompt_stops(farewell: str) -> Iterator[threading.Event]:
    """Make Ctrl-C and SIGTERM interrupt the block, and end the process if that does not work.

    Python handles a signal only between calls into C, and libraries can swallow the interrupt.
    Leaving abruptly is safe: files are written whole, and Ray's processes die with this one.
    """
    stopping, ended = threading.Event(), threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield stopping
        return

    def interrupt(*_: object) -> None:
        stopping.set()
        raise KeyboardInterrupt

    def watch() -> None:
        while number := signals.recv(1):
            if number[0] in _STOPS and not ended.wait(_TIDYING_SECONDS):
                os.write(console, f"{farewell}\n".encode())
                os._exit(_STOPPED)

    (signals, bell), console = socket.socketpair(), os.dup(2)
    bell.setblocking(False)
    watcher = threading.Thread(target=watch, name="stops", daemon=True)
    watcher.start()
    old_bell = signal.set_wakeup_fd(bell.fileno(), warn_on_full_buffer=False)
    handlers = {number: signal.signal(number, interrupt) for number in _STOPS}
    try:
        yield stopping
    finally:
        ended.set()
        for number, handler in handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)
        signal.set_wakeup_fd(old_bell)
        bell.shutdown(socket.SHUT_WR)
        watcher.join()
        bell.close()
        signals.close()
        os.close(console)

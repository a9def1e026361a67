"""What the user sees while a run works: a live line on a terminal, plain lines elsewhere."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn
from rich.table import Column

_PLAIN_INTERVAL = 10.0


class Update(Protocol):
    def __call__(self, done: float, detail: str) -> None:
        """Show that the share `done` of a stage is behind."""


def clock(seconds: float) -> str:
    """A span of time to the precision that a person wants."""
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 6000:
        return f"{seconds / 60:.1f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86400:.1f} days"


def say(text: str) -> None:
    """Print a line. Users' text in it is never markup, and never a terminal's control code."""
    shown = "".join(c if c == "\n" or c.isprintable() else repr(c)[1:-1] for c in text)
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(shown.encode(encoding, "backslashreplace").decode(encoding), flush=True)


@contextmanager
def stage(title: str) -> Iterator[Update]:
    """Show a stage while the block runs, with the time left once it can be told."""
    console = Console(force_terminal=sys.stdout.isatty() and os.environ.get("TERM") != "dumb")
    display = Progress(
        SpinnerColumn(),
        # Wrapped, or a narrow terminal would cut off the time left.
        TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=False)),
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stderr=False,
    )
    task = display.add_task(title)
    began = printed = time.monotonic()
    origin: tuple[float, float] | None = None
    last = ""

    def update(done: float, detail: str) -> None:
        nonlocal origin, printed, last
        now, last = time.monotonic(), detail
        # Measuring from the first update leaves out start-up, and what a resumed run replayed.
        origin = origin or (now, done)
        gained, line = done - origin[1], f"{title}: {detail}"
        if gained > 0.02 and done < 1:
            line += f", about {clock((now - origin[0]) * (1 - done) / gained)} left"
        display.update(task, description=line)
        if not console.is_terminal and now - printed >= _PLAIN_INTERVAL:
            printed = now
            say(f"  {line}")

    if console.is_terminal:
        with display:
            yield update
    else:
        say(f"{title} ...")
        yield update
    if console.is_terminal or last:
        say(f"{title}{f': {last}' if last else ''} ({clock(time.monotonic() - began)})")

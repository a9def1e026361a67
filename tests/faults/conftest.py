import copy
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
import yaml

pytest.register_assert_rewrite("tests.faults.processes", "tests.faults.runs")

from tests.faults.processes import Host, Process, python  # noqa: E402
from tests.faults.runs import PHOTOS, SETTINGS  # noqa: E402


@contextmanager
def starting(folder):
    with ExitStack() as started:

        def start(command, host=None, **variables):
            process = Process(command, folder, host, **variables)
            started.callback(process.kill_family)
            return process

        yield start


@pytest.fixture
def start(tmp_path):
    """Starts commands in `tmp_path`. None of their processes outlives the test."""
    with starting(tmp_path) as start:
        yield start


@pytest.fixture
def host(start, tmp_path):
    if not Host.possible():
        pytest.skip("no network namespace can be made here")
    return Host(start, tmp_path)


@dataclass
class Unbroken:
    """A pipeline's local run that nothing disturbed, and what was seen of its network."""

    pipeline: str
    photos: Path
    folder: Path
    output: str = ""
    listening: set | None = None
    attempts_to_leave: int | None = None

    def again(self, out, *more):
        config = self.folder / "config.yaml"
        return python(f"pipelines.{self.pipeline}", "--config", config, "--out", out, *more)


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """`unbroken(pipeline)` runs it once for all tests, on a host of its own where one can be."""
    from features.backbones.weights import locate_weights
    from features.photos.sample import draw_photos

    @cache
    def run(pipeline):
        place = tmp_path_factory.mktemp(pipeline)
        seen = Unbroken(pipeline, place / "photos", place / "run")
        draw_photos(seen.photos, *PHOTOS[pipeline])
        settings = copy.deepcopy(SETTINGS[pipeline])
        if "features" in settings:
            settings["features"]["weights"] = {"mobilenet_v2": str(locate_weights("mobilenet_v2"))}
        (place / "small.yaml").write_text(yaml.safe_dump(settings))
        flags = ["--config", "small.yaml", "--data", "photos", "--out", "run", "--workers", 1]
        with starting(place) as start:
            host = Host(start, place) if Host.possible() else None
            command = start(python(f"pipelines.{pipeline}", *flags), host)
            if host:
                seen.listening = set()
                for moment in ("Searching", "Exporting"):
                    command.until(moment)
                    seen.listening |= host.listening()
            seen.output = command.ends()
            command.leaves_no_orphans()
            seen.attempts_to_leave = host and host.attempts_to_leave()
        return seen

    return run


@pytest.fixture(
    params=["almond_nas", *(pytest.param(p, marks=pytest.mark.slow) for p in list(SETTINGS)[1:])]
)
def each_unbroken(request, unbroken):
    return unbroken(request.param)

import csv
import time
from contextlib import ExitStack

import pytest

from features.photos import load_photos, split_photos
from features.photos.sample import draw_photos
from nas.search.journal import Journal
from pipelines.run.folder import claim
from pipelines.run.session import Run


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    draw_photos(folder, "scab", 30, 0)
    return folder


@pytest.fixture
def open_run(photos, tmp_path):
    """A run on the drawn photos, with its settings resolved and none of its steps done."""
    with ExitStack() as resources:
        folder, loaded = resources.enter_context(claim(tmp_path / "run")), load_photos(photos)

        def opened(kind, resolve, values):
            settings = kind.load(data=photos, **values)
            journal, split = Journal(folder.path / "journal.jsonl"), split_photos(loaded, seed=0)
            run = Run(settings, folder, journal, loaded, split, time.time(), resources)
            run.settings = resolve(run)
            return run

        yield opened


@pytest.fixture
def read_table():
    def read(folder, name):
        with (folder / "study" / f"{name}.csv").open(encoding="utf-8", newline="") as table:
            return list(csv.DictReader(table))

    return read

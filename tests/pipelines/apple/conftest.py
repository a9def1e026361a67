import time
from contextlib import ExitStack

import pytest

from features.photos import load_photos, split_photos
from features.photos.sample import draw_photos
from nas.search.journal import Journal
from pipelines.apple.budget import resolve
from pipelines.apple.settings import LeafSettings
from pipelines.run.folder import claim
from pipelines.run.session import Run


@pytest.fixture(scope="module", autouse=True)
def own_working_directory(tmp_path_factory):
    """MLflow writes to the working directory."""
    folder = tmp_path_factory.mktemp("work")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder / 'mlflow.db'}")
        yield


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    def draw(kind, per_class, seed=0):
        folder = tmp_path_factory.mktemp(kind)
        draw_photos(folder, kind, per_class, seed)
        return folder

    return draw


@pytest.fixture(scope="session")
def leaves(drawn):
    return drawn("leaves", 25)


@pytest.fixture(scope="session")
def small():
    """Settings that make a run take seconds."""
    return {
        "preset": "quick",
        "features.image_size": 64,
        "features.depth": 2,
        "augment.per_class": 30,
        "search.population": 8,
        "search.generations": 2,
    }


@pytest.fixture
def open_run(leaves, small, tmp_path):
    """A run on the drawn leaves that has done none of its steps."""
    with ExitStack() as resources:
        folder = resources.enter_context(claim(tmp_path / "run"))

        def opened(values=None):
            settings = LeafSettings.load(data=leaves, **small | (values or {}))
            photos, journal = load_photos(leaves), Journal(folder.path / "journal.jsonl")
            split = split_photos(photos, seed=0)
            run = Run(settings, folder, journal, photos, split, time.time(), resources)
            run.settings = resolve(run)
            return run

        yield opened

import shutil

import pytest

from features.photos import load_photos, split_photos
from features.photos.sample import draw_photos


@pytest.fixture(scope="session")
def clean(tmp_path_factory):
    """Class folders `healthy` and `scab` with 15 drawn apples each. Tests leave it untouched."""
    folder = tmp_path_factory.mktemp("clean")
    draw_photos(folder, "scab", per_class=15, seed=100)
    return folder


@pytest.fixture
def folder(clean, tmp_path):
    """A copy of `clean` to change."""
    return shutil.copytree(clean, tmp_path / "photos")


@pytest.fixture(scope="session")
def assert_like_clean(clean):
    """Check that a source gives the clean folder's photos, in its order and with its split."""
    expected = load_photos(clean)

    def check(source):
        photos = load_photos(source)
        assert photos.skipped == {}
        assert photos.classes == expected.classes
        assert photos.digests == expected.digests
        assert photos.fingerprint == expected.fingerprint
        assert split_photos(photos, 3).test.tolist() == split_photos(expected, 3).test.tolist()
        return photos

    return check

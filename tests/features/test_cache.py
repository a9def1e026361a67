import os
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest

from features.cache import cached_folder, growing_array, load_array, save_array
from features.errors import InputError


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ORCHARD_CACHE", str(tmp_path))
    return tmp_path


def age(cache):
    """Make everything so far a day older."""
    for path in cache.glob("*/*"):
        os.utime(path, (path.stat().st_mtime - 86400,) * 2)


@pytest.mark.parametrize("array", [np.eye(3, dtype="f2").T, np.empty((0, 2)), np.array(["a", "é"])])
def test_arrays_come_back_under_any_key(array):
    assert load_array("../a key") is None
    save_array("../a key", array)
    assert np.array_equal(load_array("../a key"), array)


def test_damage_anywhere_counts_as_missing(cache):
    save_array("key", np.arange(4))
    [file] = cache.rglob("*.npy")
    whole = file.read_bytes()
    for place in range(len(whole)):
        for damaged in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :],
        ):
            file.write_bytes(damaged)
            assert load_array("key") is None


def test_the_entry_used_longest_ago_goes_first_and_other_files_stay(cache, monkeypatch):
    monkeypatch.setenv("ORCHARD_CACHE_GB", "0.0025")
    (cache / "mine.npy").write_bytes(bytes(5_000_000))
    for key in "ab":
        save_array(key, np.ones(10**6, np.uint8))
        age(cache)
    load_array("a")
    save_array("c", np.ones(10**6, np.uint8))
    assert [load_array(key) is not None for key in "abc"] == [True, False, True]
    assert (cache / "mine.npy").exists()


def test_a_bad_limit_or_folder_is_named(cache, monkeypatch):
    monkeypatch.setenv("ORCHARD_CACHE_GB", "lots")
    with pytest.raises(InputError, match=r"ORCHARD_CACHE_GB .* 'lots'"):
        save_array("key", np.ones(1))
    (cache / "file").touch()
    monkeypatch.setenv("ORCHARD_CACHE", str(cache / "file"))
    with pytest.raises(InputError, match="Set ORCHARD_CACHE"):
        load_array("key")


def test_a_full_disk_leaves_nothing_behind(cache):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, limits[1]))
    try:
        with pytest.raises(OSError) as caught, growing_array("key", (10**6,), "u1") as rows:
            rows.append(np.ones(10**6))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert "ORCHARD_CACHE" in caught.value.__notes__[0]
    assert not list(cache.glob("*/*"))


def test_the_draft_of_a_killed_process_is_swept_up(cache):
    code = "import os, features.cache as c\nwith c.growing_array('k', (1,), 'u1'): os._exit(0)"
    subprocess.run([sys.executable, "-c", code], check=True)
    [draft] = cache.glob("*/*")
    assert load_array("k") is None
    age(cache)
    save_array("other", np.ones(1))
    assert not draft.exists()


def test_a_folder_is_filled_once_and_again_when_damaged():
    fills = []

    def fill(folder):
        fills.append((folder / "a").write_text("whole"))

    (cached_folder("key", fill) / "a").read_text()
    (cached_folder("key", fill) / "a").write_text("cut")
    assert len(fills) == 1
    assert (cached_folder("key", fill) / "a").read_text() == "whole"


def test_a_folder_is_dropped_only_once_its_users_have_ended(cache, monkeypatch):
    code = (
        "import features.cache as c; c.cached_folder('ended', lambda f: (f / 'b').write_text('b'))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    cached_folder("ours", lambda folder: (folder / "a").write_text("a"))
    monkeypatch.setenv("ORCHARD_CACHE_GB", "0")
    save_array("key", np.ones(1))
    assert [file.name for file in cache.glob("*/*/content/*")] == ["a"]

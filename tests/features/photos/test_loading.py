import errno
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from features.errors import InputError
from features.photos import load_photos, scanning
from features.photos.decoding import decode, shrink


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ORCHARD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def decoded(cache, monkeypatch):
    """The files decoded so far."""
    files, real = [], scanning.decode_with_camera

    def counted(file, box):
        files.append(file)
        return real(file, box)

    monkeypatch.setattr(scanning, "decode_with_camera", counted)
    return files


def assert_pixels_match_files(photos, folder, size, method="area"):
    expected = [shrink(decode(folder / path), size, method) for path in photos.paths]
    assert np.array_equal(photos.pixels(size, method), expected)


def test_each_photo_is_decoded_once_as_prediction_decodes_it(clean, decoded):
    for _ in range(2):
        photos = load_photos(clean, renditions=[(24, "area"), (24, "bilinear"), (64, "area")])
        assert_pixels_match_files(photos, clean, 24)
        assert_pixels_match_files(photos, clean, 24, "bilinear")
    assert len(decoded) == 30
    assert not photos.pixels(24).flags.writeable
    assert [photos.classes[label] for label in photos.labels] == [
        p.split("/")[0] for p in photos.paths
    ]


def test_an_unreadable_photo_is_skipped_and_many_are_refused(folder):
    (folder / "healthy/cut.jpg").write_bytes((folder / "scab/scab_000.jpg").read_bytes()[:900])
    for _ in range(2):
        photos = load_photos(folder)
        assert (len(photos), list(photos.skipped)) == (30, ["healthy/cut.jpg"])
        assert_pixels_match_files(photos, folder, 20)
    (folder / "scab/link.jpg").symlink_to("nowhere")
    with pytest.raises(InputError, match=r"2 of 32 .* 5%: healthy/cut.jpg .*scab/link.jpg"):
        load_photos(folder)


def test_a_changed_photo_is_noticed(folder):
    before = load_photos(folder)
    shutil.copy(folder / "scab/scab_001.jpg", folder / "scab/scab_000.jpg")
    with pytest.raises(InputError, match=r"changed .* scab/scab_000"):
        before.pixels(13)
    after = load_photos(folder)
    assert after.fingerprint != before.fingerprint
    assert_pixels_match_files(after, folder, 13)


def test_a_failing_disk_is_not_remembered_as_a_bad_photo(clean, cache, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch:
        patch.setattr("PIL.Image.open", fail)
        with pytest.raises(InputError, match="input/output error"):
            load_photos(clean)
    assert len(load_photos(clean)) == 30


def test_a_damaged_cache_is_rebuilt(clean, cache):
    expected = load_photos(clean).fingerprint
    for file in cache.rglob("*.npy"):
        content = bytearray(file.read_bytes())
        content[-6] ^= 1
        file.write_bytes(content)
    photos = load_photos(clean)
    assert photos.fingerprint == expected
    assert_pixels_match_files(photos, clean, 64)


def test_a_cache_too_small_for_the_photos_still_works(clean, cache, monkeypatch):
    monkeypatch.setenv("ORCHARD_CACHE_GB", "0")
    photos = load_photos(clean, renditions=[(24, "area")])
    assert_pixels_match_files(photos, clean, 24)
    assert_pixels_match_files(photos, clean, 32)
    assert len(list(cache.rglob("*.npy"))) == 1


def test_renditions_are_never_whole_in_memory(clean, cache):
    photos = load_photos(clean, workers=1)
    tracemalloc.start()
    size = photos.pixels(512).nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 3


def test_two_runs_share_a_cold_cache(clean, cache, tmp_path):
    archive = shutil.make_archive(tmp_path / "photos", "zip", clean)
    code = "import sys, features.photos as p; print(p.load_photos(sys.argv[1]).fingerprint)"
    command = [sys.executable, "-c", code, archive]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert [run.communicate()[0].strip() for run in runs] == [load_photos(clean).fingerprint] * 2


def test_groups_from_subfolders_and_names(folder):
    for file in list(folder.glob("*/*")):
        (file.parent / f"day{file.stem[-1]}").mkdir(exist_ok=True)
        file.rename(file.parent / f"day{file.stem[-1]}" / file.name)
    by_folder = load_photos(folder, groups="subfolder")
    assert by_folder.group_names == tuple(path.split("/")[1] for path in by_folder.paths)
    assert load_photos(folder, groups=r"pattern:(\d)\.jpg").fingerprint == by_folder.fingerprint
    assert len(set(load_photos(folder, groups=r"pattern:\d+").groups)) == 15
    assert load_photos(folder).fingerprint != by_folder.fingerprint


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("subfolder", "no photo in a group"),
        ("pattern:scab", "does not match .* healthy/"),
        ("pattern:(", "not a regular expression"),
        ("column:day", "Give a CSV manifest"),
        ("day", "got 'day'"),
    ],
)
def test_a_rule_that_would_not_group_is_refused(clean, rule, message):
    with pytest.raises(InputError, match=message):
        load_photos(clean, groups=rule)


def test_one_photo_is_enough_outside_training(clean, tmp_path):
    (tmp_path / "scab").mkdir()
    shutil.copy(clean / "scab/scab_000.jpg", tmp_path / "scab")
    assert load_photos(tmp_path, for_training=False).paths == ("scab/scab_000.jpg",)

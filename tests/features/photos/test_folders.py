import os
import shutil
import unicodedata

import pytest

from features.errors import InputError
from features.photos import listing, load_photos, split_photos
from features.photos.listing import find_photo_files


def move(folder, place):
    """Move the nth photo of each class to `place(class, n)`."""
    for name in ("healthy", "scab"):
        for number, file in enumerate(sorted((folder / name).iterdir())):
            target = folder / place(name, number)
            target.mkdir(parents=True, exist_ok=True)
            file.rename(target / file.name)


def test_wrappers_subfolders_and_junk(folder, clean, assert_like_clean):
    move(folder, lambda name, n: f"archive/data set/{name}/" + ("", "a", "b/c")[n % 3])
    inner = folder / "archive/data set"
    for junk in (".DS_Store", "scab/._x.jpg", "scab/Thumbs.db", "scab/notes.txt", "docs/read.me"):
        (inner / junk).parent.mkdir(exist_ok=True)
        (inner / junk).write_text("BM is not a bitmap")
    for hidden in (
        "__MACOSX",
        "archive/data set/.ipynb_checkpoints",
        "archive/data set/scab/@eaDir",
    ):
        shutil.copytree(clean, folder / hidden)
    assert assert_like_clean(folder).paths[0].startswith("archive/data set/healthy/")


def test_an_earlier_runs_plots_are_not_a_class(folder, clean, assert_like_clean):
    for plots in ("runs/first/plots", "mlruns/1/artifacts"):
        shutil.copytree(clean / "scab", folder / plots)
    (folder / "runs/first/journal.jsonl").touch()
    assert_like_clean(folder)


def test_file_names_do_not_matter(folder, assert_like_clean):
    decomposed = unicodedata.normalize("NFD", "kopyası é 한.JPG")
    names = ["a b (1) [2].jpeg", decomposed, "no extension", "wrong.png", "wrong.txt", "苹果.jpg"]
    for file, name in zip(sorted((folder / "scab").iterdir()), names, strict=False):
        file.rename(file.with_name(name))
    assert "scab/kopyası é 한.JPG" in assert_like_clean(folder).paths


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="other systems forbid such names")
def test_a_name_that_is_not_utf8_can_still_be_printed(folder, assert_like_clean):
    (folder / "scab/scab_000.jpg").rename(folder / os.fsdecode(b"scab/caf\xe9.jpg"))
    assert "scab/caf\\xe9.jpg" in assert_like_clean(folder).paths


def test_symbolic_links_and_loops(tmp_path, clean, assert_like_clean):
    root = tmp_path / "links"
    (root / "scab").mkdir(parents=True)
    (root / "healthy").symlink_to(clean / "healthy")
    for file in (clean / "scab").iterdir():
        (root / "scab" / file.name).symlink_to(file)
    (root / "scab/up").symlink_to(root)
    (root / "scab/higher").symlink_to(tmp_path)
    (root / "scab/itself").symlink_to(root / "scab/itself")
    os.mkfifo(root / "scab/pipe.jpg")
    assert_like_clean(root)


def test_classes_are_text_in_natural_order(folder):
    names = ["10", "2", "NA", "1", unicodedata.normalize("NFD", "Çiğ"), "Çiğ"]
    move(folder, lambda name, n: names[n % 3 + 3 * (name == "scab")])
    assert load_photos(folder).classes == ("1", "2", "10", "NA", "Çiğ")


@pytest.mark.parametrize("val", ["val", "valid", "Validation"])
@pytest.mark.parametrize("layout", ["{0}/{1}", "set/{0}/{0}/{1}", "{1}/{0}"])
def test_ready_made_splits_are_honoured(folder, layout, val):
    move(
        folder, lambda name, n: layout.format(("train", "train", "train", val, "test")[n % 5], name)
    )
    photos = load_photos(folder)
    split = split_photos(photos, 0)
    assert photos.classes == ("healthy", "scab")
    for part, name, count in (
        (split.train, "train", 18),
        (split.val, val, 6),
        (split.test, "test", 6),
    ):
        assert [name in photos.paths[i].split("/") for i in part] == [True] * count


def test_classes_may_be_named_like_splits(folder):
    move(folder, lambda name, n: "train" if name == "scab" else "test")
    photos = load_photos(folder)
    assert (photos.classes, set(photos.given_split)) == (("test", "train"), {None})


def test_a_stray_picture_is_named_and_changes_no_class(folder):
    move(folder, lambda name, n: f"set/{name}")
    shutil.copy(folder / "set/scab/scab_000.jpg", folder / "set/preview.jpg")
    photos = load_photos(folder)
    assert photos.classes == ("healthy", "scab")
    assert photos.skipped == {"set/preview.jpg": "not in a class folder"}


@pytest.mark.parametrize(
    ("place", "message"),
    [
        (lambda name, n: "only", "only one class"),
        (lambda name, n: "wrapper/only", "only one class"),
        (lambda name, n: "", "no class folders"),
        (lambda name, n: "rare" if n == 0 else name, "'rare' has 2. Add photos"),
        (lambda name, n: name.upper() + " " if n % 2 else name, "only in case or spaces"),
        (lambda name, n: f"{name}\nx", "line break"),
        (lambda name, n: f"train/{name}" if n % 2 else "test", "not in a class folder"),
    ],
)
def test_refusals_give_the_cause(folder, place, message):
    move(folder, place)
    with pytest.raises(InputError, match=message):
        load_photos(folder)


def test_sources_that_are_no_data(tmp_path, clean):
    (tmp_path / "labels.xlsx").touch()
    for source, message in [
        (tmp_path / "absent", "does not exist"),
        ("", "does not exist"),
        (tmp_path, "no photos"),
        (tmp_path / "labels.xlsx", "CSV UTF-8"),
        (clean / "scab/scab_000.jpg", "not a folder"),
    ]:
        with pytest.raises(InputError, match=message):
            load_photos(source)


def test_home_is_expanded(clean, monkeypatch, assert_like_clean):
    monkeypatch.setenv("HOME", str(clean.parent))
    assert_like_clean(f"~/{clean.name}")


def test_too_many_photos_are_refused(clean, monkeypatch):
    monkeypatch.setattr(listing, "MAX_PHOTOS", 29)
    with pytest.raises(InputError, match="limit of 29 photos"):
        load_photos(clean)


def test_files_and_folders_for_prediction(folder):
    named = folder / "notes.txt"
    named.write_text("named, so it is tried")
    assert find_photo_files([named, folder / "scab"]) == [named, *sorted(folder.glob("scab/*"))]
    with pytest.raises(InputError, match="does not exist"):
        find_photo_files([folder / "absent"])

import json
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from features.photos import audit_photos, draw_sample, load_photos, split_photos
from features.photos.sample import draw_photos


def shortcuts(audit):
    return [shortcut["cue"] for shortcut in audit["shortcuts"] if shortcut["found"]]


def test_the_almond_sample_is_repeatable_and_has_no_copies_or_shortcuts(tmp_path):
    photos = load_photos(draw_sample("almonds"))
    audit = json.loads(json.dumps(audit_photos(photos, split_photos(photos, 0))))
    assert audit["classes"] == {"broad": 110, "pitted": 110, "ridged": 110, "slender": 110}
    assert (audit["duplicates"], shortcuts(audit), len(audit["shortcuts"])) == ([], [], 1)
    assert "not tested on another day or camera" in audit["findings"][0]
    draw_photos(tmp_path, "almonds", per_class=2)
    assert set(load_photos(tmp_path, for_training=False).digests) < set(photos.digests)


@pytest.mark.parametrize("cue", ["border", "size", "camera"])
def test_a_planted_shortcut_is_named(folder, cue):
    exif = Image.Exif()
    if cue == "camera":
        exif[ExifTags.Base.Model] = "Other"
    for file in (folder / "scab").iterdir():
        photo = Image.open(file)
        if cue == "border":
            photo = ImageOps.expand(ImageOps.crop(photo, 8), 8, "navy")
        photo.resize((150, 150) if cue == "size" else photo.size).save(file, exif=exif, quality=92)
    audit = audit_photos(load_photos(folder))
    assert shortcuts(audit) == [cue]
    assert "100% of photos" in audit["findings"][-1]


def test_the_shortcut_check_never_sees_test_photos(clean):
    photos = load_photos(clean)
    split = split_photos(photos, 0)
    before = audit_photos(photos, split)["shortcuts"]
    photos.labels[split.test] = np.flip(photos.labels[split.test])
    assert audit_photos(photos, split)["shortcuts"] == before != []


def test_a_training_photo_copied_into_the_test_folder_under_another_class(clean, tmp_path):
    shutil.copytree(clean, tmp_path / "train")
    draw_photos(tmp_path / "test", "scab", per_class=3, seed=102)
    ImageOps.mirror(Image.open(clean / "scab/scab_004.jpg")).save(
        tmp_path / "test/healthy/leak.jpg"
    )
    photos = load_photos(tmp_path)
    split = split_photos(photos, 0)
    audit = audit_photos(photos, split)
    assert (audit["left_out"], len(split.test)) == (["test/healthy/leak.jpg"], 6)
    assert audit["conflicts"] == [["test/healthy/leak.jpg", "train/scab/scab_004.jpg"]]
    assert sum("leak.jpg" in finding for finding in audit["findings"]) == 2

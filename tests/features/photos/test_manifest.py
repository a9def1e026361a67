import unicodedata

import numpy as np
import pytest

from features.errors import InputError
from features.photos import load_photos
from features.photos.decoding import decode, shrink


def write(folder, header="path,class", row="{path},{label}", edit=str, encoding="utf-8"):
    files = sorted(folder.glob("*/*.jpg"), reverse=True)
    rows = [
        row.format(path=f"{file.parent.name}/{file.name}", label=file.parent.name, day=number % 5)
        for number, file in enumerate(files)
    ]
    manifest = folder / "labels.csv"
    manifest.write_bytes(edit("\n".join([header, *rows, ""])).encode(encoding))
    return manifest


@pytest.mark.parametrize(
    "style",
    [
        {},
        {"encoding": "utf-8-sig"},
        {"edit": lambda text: text.replace(",", ";")},
        {"edit": lambda text: text.replace(",", "\t")},
        {"edit": lambda text: text.replace("\n", "\r\n")},
        {"edit": lambda text: text.replace("\n", "\r")},
        {"edit": lambda text: text.replace("\n", "\n\n,\n")},
        {"edit": lambda text: text.replace("/", "\\")},
        {"edit": lambda text: text + text},
        {"header": "Apples, by class; 2026\n\npath,class"},
        {"header": " File Name , LABEL ", "row": ' "./{path}", {label} '},
        {"header": ",label,note,filename,,", "row": '7,{label},"a,\nb",{path},,'},
    ],
)
def test_manifests_as_spreadsheets_save_them(folder, assert_like_clean, style):
    assert "scab/scab_000.jpg" in assert_like_clean(write(folder, **style)).paths


@pytest.mark.parametrize(("on_disk", "written"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_composed_and_decomposed_names_meet(folder, assert_like_clean, on_disk, written):
    (folder / "scab/scab_000.jpg").rename(folder / unicodedata.normalize(on_disk, "scab/é.jpg"))
    assert_like_clean(write(folder, edit=lambda text: unicodedata.normalize(written, text)))


def test_classes_stay_text(folder):
    manifest = write(
        folder, edit=lambda text: text.replace(",scab", ",NA").replace(",healthy", ",007")
    )
    assert load_photos(manifest).classes == ("007", "NA")


@pytest.mark.parametrize(
    ("style", "message"),
    [
        ({"encoding": "utf-16"}, "CSV UTF-8"),
        ({"encoding": "cp1252", "row": "{path},é{label}"}, "not UTF-8"),
        ({"header": "a,b"}, "path,class"),
        ({"edit": lambda text: "path,class\n"}, "no rows"),
        ({"header": "path,class,Class"}, "two columns named class"),
        ({"row": "{path},{label},more"}, "line 2 has more cells"),
        ({"edit": lambda text: text.replace(",scab", ',"scab', 1)}, "quote"),
        ({"header": "path,class,split", "row": "{path},{label},tset"}, "line 2: split .* 'tset'"),
        ({"header": "path,class,x0,y0,x1,y1", "row": "{path},{label},0.1,0.1,0.9,0.9"}, "pixels"),
        ({"header": "path,class,x0,y0", "row": "{path},{label},1,1"}, "line 2: x0"),
        ({"row": "elsewhere/{path},{label}"}, "manifest's own folder"),
        ({"edit": lambda text: text.replace(",scab", ",Scab", 1)}, "case or spaces"),
    ],
)
def test_refusals_give_the_cause(folder, style, message):
    with pytest.raises(InputError, match=message):
        load_photos(write(folder, **style))


@pytest.mark.parametrize(
    ("row", "reason"), [("gone.jpg,scab", "missing"), ("gone.jpg,", "line 32")]
)
def test_a_row_without_a_file_or_a_class_is_named(folder, row, reason):
    assert reason in load_photos(write(folder, edit=lambda text: text + row)).skipped["gone.jpg"]


def test_any_column_groups_and_the_group_column_still_holds(folder):
    manifest = write(folder, "path,class,Picking Day", "{path},{label},{day}")
    assert not load_photos(manifest).grouped
    photos = load_photos(manifest, groups="column:picking day")
    assert photos.grouped
    assert sorted(photos.group_names) == sorted("01234" * 6)
    with pytest.raises(InputError, match=r"no column 'lot'.*pickingday"):
        load_photos(manifest, groups="column:lot")
    manifest = write(folder, "path,class,group,own", "{path},{label},{day},{path}")
    assert len(set(load_photos(manifest, groups="column:own").groups)) == 5


def test_spellings_of_a_group_are_one_group(folder):
    def misspell(text):
        return text.replace("lot 1", "Lot\u00a01", 2).replace("lot 2", "lot2", 1)

    manifest = write(folder, "path,class,group", "{path},{label},lot {day}", misspell)
    assert len(set(load_photos(manifest).groups)) == 5


def test_boxes_are_cropped_and_those_of_one_photo_share_a_group(folder):
    rows = "{path},{label},0,0,64,128\n{path},{label},64.0,0,128,128"
    photos = load_photos(write(folder, "path,class,x0,y0,x1,y1", rows))
    assert (len(set(photos.digests)), len(set(photos.groups)), photos.duplicates) == (60, 30, [])
    whole = decode(folder / photos.paths[0])
    halves = [shrink(half, 16) for half in np.hsplit(whole, 2)]
    assert any(np.array_equal(photos.pixels(16)[0], half) for half in halves)

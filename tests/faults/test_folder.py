"""Run folders that are not ours, are torn, have moved, or come from the first release."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import yaml

from pipelines import almond_nas, export, predict
from pipelines.almond.settings import AlmondSettings
from pipelines.run.folder import claim
from tests.faults.runs import SETTINGS, records, scores

FORMAT_1 = Path(__file__).parent / "format_1.zip"


@pytest.fixture
def moved(tmp_path, monkeypatch):
    """`run` and its `photos`, as an earlier Orchard left them on another machine."""
    with zipfile.ZipFile(FORMAT_1) as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    return tmp_path / "run"


def resume(*more):
    return almond_nas.main(
        ["--config", "run/config.yaml", "--data", "photos", "--out", "run", *more]
    )


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".orchard.lock")
    return {path: path.read_bytes() for path in files}


def test_format_1_predicts_and_exports_without_its_photos(moved, capsys):
    path, _, predicted, *_ = (moved / "predictions.csv").read_text().splitlines()[1].split(",")
    photo = shutil.copy(Path("photos", path), ".")
    shutil.rmtree("photos")
    assert predict.main(["run", photo, "--csv", "answers.csv"]) == 0
    assert Path("answers.csv").read_text().splitlines()[1].split(",")[1] == predicted
    trial = json.loads((moved / "result.json").read_bytes())["search"]["front"][0]["trial"]
    assert export.main(["run", "--trial", trial, "--out", "point.tflite"]) == 0
    assert predict.main(["point.tflite", photo]) == 0


@pytest.mark.slow
def test_format_1_is_extended_after_a_torn_line(moved, cluster):
    before = scores(moved)
    with (moved / "journal.jsonl").open("a") as journal:
        journal.write('{"event":"trial","id":"t12')
    assert resume("--set", "search.generations=3") == 0
    assert scores(moved).items() > before.items()
    assert len(records(moved, "shipped")) == 2


def test_format_1_is_known_to_be_complete(moved, capsys):
    before = contents(moved)
    assert resume() == 0
    assert "already complete" in capsys.readouterr().out
    for name in ("journal.jsonl", "model.tflite", "result.json", "split.csv"):
        assert (moved / name).read_bytes() == before[moved / name]


def test_format_1_keeps_its_recipe_under_the_command_that_began_it(moved):
    settings = AlmondSettings.load(data="photos", out="run", max_kb=12, **SETTINGS["almond_nas"])
    for _ in range(2):
        assert almond_nas.run(settings) == json.loads((moved / "result.json").read_bytes())
    kept = AlmondSettings.load(moved / "config.yaml")
    assert (kept.training.optimizer, kept.search.image_price) == ("adamw", 0.2)
    assert len(records(moved, "shipped")) == 1


def test_format_1_replays_its_search_without_training_again(moved):
    before = records(moved)
    (moved / "report.html").unlink()
    assert resume() == 0
    first, again = records(moved, "shipped")
    assert again == first and records(moved) == before


def add(photo):
    shutil.copy(photo, photo.with_name("new.png"))


def replace(photo):
    from PIL import Image

    Image.open(photo).rotate(180).save(photo)


@pytest.mark.parametrize(
    ("change", "words"), [(add, "1 added"), (Path.unlink, "1 removed"), (replace, "1 changed")]
)
def test_changed_photos_are_refused_by_name(moved, capsys, change, words):
    before, photo = contents(moved), min(Path("photos").rglob("*.png"))
    change(photo)
    assert resume() == 2
    message = capsys.readouterr().err
    assert words in message and f"such as {photo.parent.name}/" in message
    assert contents(moved) == before


def test_a_run_keeps_its_groups_where_other_copies_are_found(moved, monkeypatch, capsys):
    before = (moved / "split.csv").read_bytes()
    for copies in ([[0, 5]], [[1, 7], [2, 3]]):
        monkeypatch.setattr("features.photos.loading.find_copies", lambda *_, c=copies: np.array(c))
        assert resume() == 0
        assert (moved / "split.csv").read_bytes() == before
    paths = sorted(path.relative_to("photos") for path in Path("photos").rglob("*.png"))
    rows = [f"{path},{path.parent},{place // 2}" for place, path in enumerate(paths)]
    Path("photos/grouped.csv").write_text("\n".join(["path,class,group", *rows]))
    assert resume("--data", "photos/grouped.csv") == 2
    assert "their groups or their split differ" in capsys.readouterr().err


def test_a_later_format_is_refused(moved, capsys):
    shutil.copy(moved / "config.yaml", "old.yaml")
    settings = yaml.safe_load((moved / "config.yaml").read_text())
    (moved / "config.yaml").write_text(yaml.safe_dump(settings | {"format": 2}))
    assert resume("--config", "old.yaml") == 2
    assert "is in format 2" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["model.tflite", "config.yaml", "journal.jsonl", ".draft-notes"])
def test_a_folder_of_other_files_is_refused_untouched(tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    assert almond_nas.main(["--out", str(tmp_path)]) == 2
    assert f"holds other files, such as {name}" in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


@pytest.mark.parametrize("torn", [b"", b'{"eve', b'{"event":"run","format":1,"i', b"\0" * 200])
def test_a_folder_whose_first_line_was_torn_is_still_ours(tmp_path, torn):
    (tmp_path / "journal.jsonl").write_bytes(torn)
    with claim(tmp_path) as folder:
        assert records(folder.path, "run") == []

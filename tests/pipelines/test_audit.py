import json
import shutil
import subprocess
import sys

import pytest

from features.photos.sample import draw_photos
from pipelines.audit import main


@pytest.fixture
def photos(tmp_path):
    draw_photos(tmp_path / "photos", "scab", per_class=12, seed=100)
    return tmp_path / "photos"


def test_the_console_and_the_json_name_what_was_found(photos, tmp_path, capsys):
    shutil.copy(photos / "scab/scab_000.jpg", photos / "scab/[red]é.jpg")
    (photos / "scab/empty.jpg").touch()
    assert main(["--data", str(photos), "--json", str(tmp_path / "new/audit.json")]) == 0
    audit = json.loads((tmp_path / "new/audit.json").read_text(encoding="utf-8"))
    assert audit["classes"] == {"healthy": 12, "scab": 13}
    assert audit["skipped"] == ["scab/empty.jpg"]
    assert audit["duplicates"] == [["scab/[red]é.jpg", "scab/scab_000.jpg"]]
    assert audit["trainable"]
    assert "scab/empty.jpg (not a JPEG" in capsys.readouterr().out


def test_groups_replace_the_caution(photos, capsys):
    assert main(["--data", str(photos), "--groups", r"pattern:\d+"]) == 0
    shown = capsys.readouterr().out
    assert "12 groups" in shown
    assert "another day" not in shown


def test_photos_that_a_run_would_refuse_are_audited_with_the_reason(photos, capsys):
    shutil.rmtree(photos / "healthy")
    assert main(["--data", str(photos)]) == 0
    assert "cannot be trained on yet. The data has only one class" in capsys.readouterr().out


def test_bad_input_gives_a_message_and_overwrites_nothing(tmp_path, capsys):
    assert main(["--data", str(tmp_path / "absent")]) == 2
    assert "does not exist" in capsys.readouterr().err
    manifest = tmp_path / "labels.csv"
    manifest.write_text("mine")
    assert main(["--data", str(manifest), "--json", str(manifest)]) == 2
    assert manifest.read_text() == "mine"


def test_the_command_loads_no_training_library(photos):
    command = [sys.executable, "-X", "importtime", "-m", "pipelines.audit", "--data", str(photos)]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert {"tensorflow", "ray", "mlflow"}.isdisjoint(imports.split())

"""predict, evaluate and export, on a shipped run."""

import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from features.errors import InputError
from features.photos.sample import draw_photos
from pipelines import evaluate, export, predict
from pipelines.deploy.inference import Classifier


@pytest.fixture
def bare(shipped, tmp_path):
    return Path(shutil.copy(shipped.run / "model.tflite", tmp_path / "bare.tflite"))


@pytest.fixture
def fresh(shipped, tmp_path):
    draw_photos(tmp_path / "fresh", "leaves", per_class=5, seed=1)
    return tmp_path / "fresh"


def without(modules, program, *arguments, cwd=None):
    """Run a program in a Python where these modules cannot be imported."""
    guard = f"import sys; sys.modules.update(dict.fromkeys({modules.split()}))\n"
    command = [sys.executable, "-c", guard + program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", cwd=cwd)


def test_predict_needs_only_the_file_and_goes_on_past_bad_photos(shipped, bare, tmp_path):
    (tmp_path / "broken.jpg").write_text("not a photo")
    photos = [tmp_path / "broken.jpg", shipped.data, tmp_path / "absent.jpg"]
    program = "from pipelines.predict import main; sys.exit(main())"
    heavy = "tensorflow keras ray mlflow sklearn pandas scipy"
    done = without(heavy, program, bare, *photos, "--csv", tmp_path / "answers.csv")
    assert done.returncode == 2
    notice, broken, absent, _ = done.stderr.splitlines()
    assert ("drawn sample" in notice, "broken.jpg" in broken, "absent" in absent) == (True,) * 3
    with (tmp_path / "answers.csv").open(encoding="utf-8") as table:
        answers = {row["path"]: row for row in csv.DictReader(table)}
    expected = Classifier(bare).probabilities(shipped.photos.pixels(32))
    assert len(answers) == len(expected)
    for path, chances in zip(shipped.photos.paths, expected, strict=True):
        row = answers[str(shipped.data / path)]
        assert row["class"] == shipped.photos.classes[chances.argmax()]
        assert float(row["confidence"]) == pytest.approx(chances.max(), abs=1e-4)


def test_predict_refuses_what_is_not_a_model_and_spares_the_photos(shipped, bare, tmp_path, capsys):
    photo = str(shipped.data / shipped.photos.paths[0])
    (tmp_path / "cut.tflite").write_bytes(bare.read_bytes()[:2000])
    (tmp_path / "headless.tflite").write_bytes(bare.read_bytes()[2000:])
    for model in ("cut.tflite", "headless.tflite", "absent", ".", photo):
        assert predict.main([str(tmp_path / model), photo]) == 2
        assert "run folder" in capsys.readouterr().err
    assert predict.main([str(bare), photo, "--csv", photo]) == 2
    assert predict.main([str(bare), photo]) == 0
    assert capsys.readouterr().out.startswith(f"{photo}\t")


def test_evaluate_on_the_training_data_repeats_the_test_score(shipped, tmp_path):
    program = "from pipelines.evaluate import main; sys.exit(main())"
    arguments = shipped.run, "--data", shipped.data, "--json", tmp_path / "scores.json"
    done = without("tensorflow keras ray mlflow", program, *arguments)
    assert (done.returncode, done.stderr) == (0, "")
    assert "drawn sample" in done.stdout
    assert f"Left out {len(shipped.split.development)} that were used in training" in done.stdout
    assert json.loads((tmp_path / "scores.json").read_bytes())["test"] == shipped.result["test"]


def test_evaluate_leaves_out_group_mates_and_unknown_classes(shipped, fresh):
    shutil.copy(shipped.data / shipped.photos.paths[shipped.split.train[0]], fresh / "old.jpg")
    rows = ["path,class,group", "old.jpg,healthy,tree", "healthy/healthy_000.jpg,healthy,tree"]
    rows += ["healthy/healthy_001.jpg,Healthy ,", "scab/scab_000.jpg,mildew,"]
    (fresh / "list.csv").write_text("\n".join(rows).replace(",healthy,", ",Healthy,"))
    outcome = evaluate.evaluate(shipped.run, fresh / "list.csv")
    counts = {"trained_on": 1, "related": 1, "unknown_class": 1, "unreadable": 0}
    assert (outcome["left_out"], outcome["unknown_classes"]) == (counts, ["mildew"])
    assert outcome["test"]["photos"] == outcome["test"]["per_class"]["healthy"]["photos"] == 1


def test_evaluate_knows_altered_copies_without_their_originals(shipped, fresh):
    for row in shipped.split.train[:3]:
        with Image.open(shipped.data / shipped.photos.paths[row]) as photo:
            copy = photo.resize((100, 100)).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        copy.save(fresh / "healthy" / f"copy{row}.jpg", quality=80)
    assert evaluate.evaluate(shipped.run, fresh)["left_out"]["related"] == 3


def test_a_bare_file_gets_no_inflated_score(shipped, bare, fresh, capsys):
    other_run = {"photos": [{"digest": "00", "group": "a", "split": "train"}]}
    (bare.parent / "photos.json").write_text(json.dumps(other_run))
    with pytest.raises(InputError, match="inflate"):
        evaluate.evaluate(bare, shipped.data)
    assert evaluate.main([str(bare), "--data", str(fresh)]) == 0
    assert "spot check" in capsys.readouterr().out


def test_evaluate_refuses_when_nothing_is_left(shipped, fresh):
    for name in ("healthy", "black_rot", "cedar_rust"):
        shutil.rmtree(fresh / name)
    with pytest.raises(InputError, match="No photo is left"):
        evaluate.evaluate(shipped.run, fresh)


def test_export_works_from_a_moved_folder_and_spares_its_model(shipped, tmp_path, capsys):
    run = Path(shutil.copytree(shipped.run, tmp_path / "moved"))
    assert export.main([str(run), "--trial", "3", "--type", "float32", "--c-array"]) == 0
    assert "drawn sample" in capsys.readouterr().out
    small = Classifier(run / "exports" / "trial-3-float32.tflite")
    assert (small.image_size, small.card) == (24, Classifier(run).card)
    assert "drawn sample" in (run / "exports" / "trial-3-float32.h").read_text()
    scores = evaluate.evaluate(run / "exports" / "trial-3-float32.tflite", shipped.data)
    assert scores["test"]["photos"] == len(shipped.split.test)
    assert export.main([str(run), "--trial", "3", "--out", str(run / "model.tflite")]) == 2
    assert export.export(run, "winner").read_bytes() == (run / "model.tflite").read_bytes()
    assert (run / "model.tflite").read_bytes() == (shipped.run / "model.tflite").read_bytes()


def test_export_lists_the_trials(shipped, tmp_path, capsys):
    assert export.main([str(shipped.run)]) == 0
    listing = capsys.readouterr().out
    assert [line.split()[0] for line in listing.splitlines()] == ["Trial", "3", "7"]
    assert export.main([str(shipped.run), "--trial", "99"]) == 2
    assert listing in capsys.readouterr().err
    assert export.main([str(tmp_path), "--trial", "3"]) == 2


def test_the_documented_program_needs_only_litert_numpy_and_pillow(shipped, tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "devices.md").read_text(encoding="utf-8")
    program = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    shutil.copytree(shipped.run, tmp_path / "runs" / "almond_nas")
    shutil.copytree(shipped.data / "healthy", tmp_path / "photos" / "healthy")
    done = without("pipelines features tensorflow cv2 scipy", program, cwd=tmp_path)
    rows = [row for row, path in enumerate(shipped.photos.paths) if path.startswith("healthy/")]
    rows.sort(key=shipped.photos.paths.__getitem__)
    expected = Classifier(shipped.run).probabilities(shipped.photos.pixels(32)[rows[:3]])
    answers = [line.split("\t")[1] for line in done.stdout.splitlines()]
    assert answers == [shipped.photos.classes[index] for index in expected.argmax(axis=1)]

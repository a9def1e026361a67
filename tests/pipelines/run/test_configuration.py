import subprocess
import sys
from pathlib import Path

import pytest

from features.errors import InputError
from pipelines.almond.settings import AlmondSettings
from pipelines.apple.settings import LeafSettings, ScabSettings

HEAVY = {"keras", "mlflow", "pandas", "ray", "sklearn", "tensorflow"}


@pytest.mark.parametrize("kind", [AlmondSettings, ScabSettings, LeafSettings])
@pytest.mark.parametrize("preset", ["default", "quick", "paper"])
def test_every_preset_loads_and_survives_being_written(kind, preset):
    settings = kind.load(preset=preset, data="photos")
    assert kind.load(**settings.model_dump(mode="json")) == settings


def test_later_layers_win(tmp_path):
    config = tmp_path / "mine.yaml"
    config.write_text("preset: paper\nseed: 4\nsearch:\n  population: 8\n  generations: 3\n")
    settings = AlmondSettings.load(config, **{"search.generations": 5})
    assert (settings.seed, settings.search.population, settings.search.generations) == (4, 8, 5)
    assert settings.training.optimizer == "sgd"


def test_without_photos_the_search_is_quick():
    assert AlmondSettings.load().preset == "quick"
    assert AlmondSettings.load(data="photos").preset == "default"


def test_a_config_as_people_type_it(tmp_path):
    text = "data: ~/nuts\r\nbudget: 1h 30 min\r\ntraining:\r\n  learning_rate: 1e-3\r\nsearch:\r\n"
    (tmp_path / "typed.yaml").write_text(text, encoding="utf-8-sig", newline="")
    settings = AlmondSettings.load(tmp_path / "typed.yaml", preset="quick")
    assert settings.data == str(Path.home() / "nuts")
    assert (settings.budget_seconds, settings.training.learning_rate) == (5400, 0.001)
    assert settings.search == AlmondSettings.load(preset="quick").search


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"search.generatons": 3}, "Did you mean 'search.generations'"),
        ({"serch.population": 8}, "Did you mean 'search.population'"),
        ({"learning_rate": 1}, "Did you mean 'training.learning_rate'"),
        ({"training.lerning_rate": 1}, "Did you mean 'training.learning_rate'"),
        ({"network.head": "flaten"}, "Did you mean 'flatten'"),
        ({"preset": "quik"}, "Did you mean 'quick'"),
        ({"search.population": 2}, "greater than or equal to 4, got 2"),
        ({"training.batch_size": 0}, "batch_size must be at least 2, got 0"),
        ({"genes.filters": [9, 3]}, "the least and then the most"),
        ({"budget": "10"}, "needs its unit"),
        ({"budget": "5s"}, "at least"),
        ({"max_kb": "nan"}, "max_kb"),
        ({"genome": "3 8 relu"}, "16 values, got 3"),
        ({"pipeline": "apple_leaf"}, "not for almond_nas"),
    ],
)
def test_a_bad_setting_is_refused_with_the_cure(values, message):
    with pytest.raises(InputError, match=message):
        AlmondSettings.load(**values)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"seed: 1\nseed: 2\n", "line 2 .* 'seed' is repeated"),
        (b"search:\n\tpopulation: 8\n", "Indent with spaces"),
        ("seed: 1".encode("utf-16"), "UTF-8"),
        (b"- seed", "key: value"),
    ],
)
def test_a_bad_config_is_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "bad.yaml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        AlmondSettings.load(tmp_path / "bad.yaml")


@pytest.mark.parametrize("command", ["almond-nas", "apple-scab", "apple-leaf"])
@pytest.mark.parametrize(("words", "status"), [(["--help"], 0), (["--set", "sed=1"], 2)])
def test_help_and_refusals_come_before_any_heavy_import(command, words, status):
    program = [sys.executable, "-X", "importtime", "-m", "pipelines", command, *words]
    done = subprocess.run(program, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == status and "Traceback" not in done.stderr
    assert "argparse" in imported and not imported & HEAVY

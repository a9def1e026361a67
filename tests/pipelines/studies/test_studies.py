"""Each study from end to end, on real Ray and MLflow, with weights from Hugging Face."""

import json

import pytest

from nas.search.journal import Journal
from pipelines import almond_nas, apple_leaf, apple_scab
from pipelines.almond.settings import AlmondSettings
from pipelines.apple.settings import LeafSettings, ScabSettings
from pipelines.studies.scores import TEST

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cluster")]
APPLES = {
    "features": {"image_size": 64, "depth": 2},
    "augment.per_class": 30,
    "search": {"population": 8, "generations": 2},
}


@pytest.fixture
def study(photos, tmp_path, monkeypatch, read_table, capsys):
    """Run a study and then resume it, check what all studies promise, and give a table reader."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'mlflow.db'}")

    def conducted(pipeline, kind, values):
        from mlflow import MlflowClient

        out = tmp_path / "run"
        settings = kind.load(data=photos, out=out, preset="quick", **values)
        settings = settings.changed({"study.enabled": True})
        pipeline.run(settings)
        assert "the study takes roughly" in capsys.readouterr().out
        work, scores = len(Journal(out / "journal.jsonl").records), read_table(out, "scores")
        (out / "study" / "scores.csv").unlink()
        pipeline.run(settings)
        assert len(Journal(out / "journal.jsonl").records) == work
        assert read_table(out, "scores") == scores

        files = json.loads((out / "study" / "study.json").read_bytes())["files"]
        for name in (name.removesuffix(".csv") for name in files if name.endswith(".csv")):
            assert {row["run"].partition(":")[0] for row in read_table(out, name)} == {"reduced"}
        client = MlflowClient()
        runs = client.search_runs([client.get_experiment_by_name("orchard").experiment_id])
        (parent,) = (run for run in runs if "mlflow.parentRunId" not in run.data.tags)
        logged = {each.path for each in client.list_artifacts(parent.info.run_id, "study")}
        assert logged == {f"study/{name}" for name in [*files, "study.json"]}
        return lambda name: read_table(out, name)

    return conducted


def test_almonds(study):
    values = {
        "genome": "3 8 relu max 2, 3 8 relu max 2, 3 8 relu max 2, 16",
        "search": {"image_sizes": [32], "final_steps": 40},
        "study": {"folds": 2, "epochs": 2, "learning_rates": [1e30, 0.001]},
    }
    table = study(almond_nas, AlmondSettings, values)
    assert [(row["chosen"], bool(row["error"])) for row in table("grid_search")] == [
        ("False", True),
        ("True", False),
    ]
    assert ["search saw" in row["scored_on"] for row in table("scores")] == [1, 1, 0, 0]
    winner, rival = table("cost")
    assert (winner["model"], rival["model"]) == ("Genetic CNN", "MobileNetV2")
    assert int(winner["parameters"]) < 2000 < 2_000_000 < int(rival["parameters"])


@pytest.mark.parametrize("epochs", [0, 1])
def test_scab(study, epochs):
    own = {"backbones": "mobilenet_v2", "gaussian": 0.9, "salt_and_pepper": 0.01}
    table = study(apple_scab, ScabSettings, APPLES | {"study": own, "fine_tuning.epochs": epochs})
    hybrids = [f"{views}-{by}" for views in ("NST", "ST", "NST-ST") for by in ("GA", "RDO")]
    for name in ("noise", "cost"):
        assert [row["model"] for row in table(name)] == [
            "NST-MobileNetV2",
            "ST-MobileNetV2",
            *hybrids,
        ]
    for kept, control in zip(table("features_by_source"), table("controls"), strict=True):
        plain, shearlet = float(kept["NST-MobileNetV2"]), float(kept["ST-MobileNetV2"])
        assert (plain + shearlet, kept["repeats"]) == (float(control["kept"]), "2")
        assert not (plain if kept["model"].startswith("ST") else 0)
    clean, noisy = (sum(float(r[c]) for r in table("noise")) / 8 for c in ("clean", "gaussian 0.9"))
    assert clean > noisy


def test_leaves(study):
    table = study(apple_leaf, LeafSettings, APPLES)
    tested = [row for row in table("scores") if row["scored_on"] == TEST]
    widths = {row["experiment"]: float(row["features"]) for row in tested}
    assert list(widths) == ["MobileNetV2", "ResNet-18", "side by side", "fused", "selected"]
    assert widths["side by side"] == widths["MobileNetV2"] + widths["ResNet-18"]
    assert widths["side by side"] > widths["fused"] > widths["selected"]
    assert len(tested) == 5 * len(table("accuracy")) == 45
    assert max(float(row["accuracy"]) for row in tested) > 0.8

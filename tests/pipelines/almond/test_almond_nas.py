"""The almond pipeline from photos to file, with real Ray, MLflow and LiteRT."""

import csv
import json
import shutil

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from features.errors import InputError
from features.photos import load_photos
from features.photos.sample import draw_photos
from nas import GENE_NAMES
from nas.search.errors import SearchError
from pipelines import almond_nas
from pipelines.almond.settings import AlmondSettings
from pipelines.deploy.inference import Classifier

SMALL = {
    "image_sizes": [24, 32],
    "population": 4,
    "generations": 2,
    "lookahead": 2,
    "screening_steps": 10,
    "promotion_steps": 20,
    "finalists": 2,
    "final_steps": 200,
    "final_seconds": 10,
}


@pytest.fixture(scope="module")
def place(tmp_path_factory, cluster):
    place = tmp_path_factory.mktemp("almonds")
    draw_photos(place / "photos", "almonds", 85, 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(place)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{place}/mlflow.db")
        yield place


def run(place, out, **values):
    values = {"data": place / "photos", "search": SMALL, "max_kb": 14} | values
    return almond_nas.run(AlmondSettings.load(out=place / out, **values))


def trials(folder):
    records = map(json.loads, (folder / "journal.jsonl").read_text().splitlines())
    return [record for record in records if record["event"] == "trial"]


@pytest.fixture(scope="module")
def result(place):
    return run(place, "first")


def test_the_file_keeps_the_contract(place, result):
    file = place / "first" / "model.tflite"
    interpreter = Interpreter(str(file))
    (taken,), (given,) = interpreter.get_input_details(), interpreter.get_output_details()
    size = result["model"]["image_size"]
    assert (taken["dtype"], list(taken["shape"])) == (np.uint8, [1, size, size, 3])
    assert (given["dtype"], list(given["shape"])) == (np.float32, [1, 4])
    assert result["model"]["bytes"] == file.stat().st_size <= 14_000
    assert (place / "first" / "labels.txt").read_text().split() == result["classes"]
    assert json.loads((place / "first" / "result.json").read_text()) == result


def test_the_score_is_the_files_own_on_the_test_photos(place, result):
    with (place / "first" / "split.csv").open(encoding="utf-8-sig") as file:
        held = {row["path"] for row in csv.DictReader(file) if row["split"] == "test"}
    photos, model = load_photos(place / "photos"), Classifier(place / "first" / "model.tflite")
    rows = [index for index, path in enumerate(photos.paths) if path in held]
    answers = model.probabilities(photos.pixels(model.image_size)[rows]).argmax(axis=1)
    assert result["test"]["photos"] == len(rows)
    assert result["test"]["accuracy"] == pytest.approx(np.mean(answers == photos.labels[rows]))
    assert result["test"]["interval"][0] > 0.25


def test_mlflow_has_every_trial_and_a_model_that_loads(place, result):
    import mlflow

    client = mlflow.MlflowClient()
    experiment = client.get_experiment_by_name("orchard").experiment_id
    (parent,) = client.search_runs([experiment], "run_name = 'first'")
    children = client.search_runs([experiment], f"tags.mlflow.parentRunId = '{parent.info.run_id}'")
    assert len(children) == result["search"]["evaluated"]
    for child in children:
        assert set(GENE_NAMES) <= set(child.data.params) and child.info.status == "FINISHED"
        assert {"loss", "accuracy", "parameters", "seconds"} <= set(child.data.metrics)
    assert parent.data.metrics["test_accuracy"] == result["test"]["accuracy"]
    assert parent.data.params["fingerprint"] == result["data"]["fingerprint"]
    assert "report.html" in {each.path for each in client.list_artifacts(parent.info.run_id)}
    photo = next((place / "photos").rglob("*.*"))
    answer = mlflow.pyfunc.load_model("models:/almond_nas-photos/1").predict([str(photo)])
    assert answer["class"][0] in result["classes"]


def test_its_config_gives_the_same_file_with_one_worker(place, result):
    config = place / "first" / "config.yaml"
    again = almond_nas.run(AlmondSettings.load(config, out=place / "alone", cluster={"workers": 1}))
    assert again["search"]["winner"] == result["search"]["winner"]
    assert len({(place / out / "model.tflite").read_bytes() for out in ("first", "alone")}) == 1


def test_a_finished_run_is_not_done_again(place, result):
    before = trials(place / "first")
    assert run(place, "first") == result
    assert trials(place / "first") == before


def test_more_generations_train_only_what_is_new(place, result):
    shutil.copytree(place / "first", place / "longer")
    longer = run(
        place, "longer", search=SMALL | {"generations": 3}, tracking={"experiment": "more"}
    )
    ids = [trial["id"] for trial in trials(place / "longer")]
    assert longer["search"]["evaluated"] > result["search"]["evaluated"]
    assert len(ids) == len(set(ids))


def test_other_settings_are_refused_by_name(place, result):
    with pytest.raises(InputError, match=r"training\.batch_size was 32, and is now 16"):
        run(place, "first", training={"batch_size": 16})


def test_when_every_trial_fails_the_cause_is_given(place):
    exploding = {"optimizer": "sgd", "learning_rate": 1e30}
    with pytest.raises(SearchError, match="failed: FloatingPointError"):
        run(place, "nan", search=SMALL | {"generations": 1}, training=exploding)
    assert not (place / "nan" / "result.json").exists()


def test_an_impossible_limit_is_refused_before_anything_is_written(place):
    with pytest.raises(InputError, match="no network fits"):
        run(place, "tiny", max_kb=1)
    assert not (place / "tiny").exists()


def test_the_published_search_on_scarce_photos(place):
    draw_photos(place / "few", "almonds", 15, 2)
    search = {"population": 4, "generations": 2, "epochs": 2, "image_sizes": [32]}
    values = {"preset": "paper", "search": search, "max_kb": None, "max_ram_kb": 40}
    found = run(place, "paper", data=place / "few", **values)
    assert found["data"]["cross_validated"] and found["model"]["arena_bytes"] <= 40_000
    best = max(trial["scores"][0]["metrics"]["macro_f1"] for trial in trials(place / "paper"))
    assert found["search"]["winner"]["validation"]["macro_f1"] == best


def test_a_given_genome_learns_real_almonds(place, real_data):
    genome = "3 8 relu max 2, 3 16 relu max 2, 3 24 relu max 3, 24"
    search = {"image_sizes": [64], "final_steps": 600}
    found = run(place, "real", data=real_data / "almonds.csv", genome=genome, search=search)
    assert found["search"]["evaluated"] == 1 and found["search"]["winner"]["genome"] == genome
    assert found["test"]["accuracy"] > 0.94 and found["model"]["number_type"] == "int8"


def test_a_large_set_is_learnt_from_in_part_and_tested_whole(place, result):
    thinned = run(place, "thinned", search=SMALL | {"max_photos": 150})
    assert any(f"of the {340 - result['test']['photos']} non-test" in n for n in thinned["notes"])
    assert thinned["test"]["photos"] == result["test"]["photos"]
    assert thinned["test"]["interval"][0] > 0.25
    winner = thinned["search"]["winner"]["trial"]
    with np.load(place / "thinned" / "trials" / f"{winner}.npz") as kept:
        assert len(kept["logits"]) == pytest.approx(150 * 0.16 / 0.8, abs=2)

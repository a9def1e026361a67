import json

import numpy as np
import pytest

from features.backbones import Backbone
from pipelines.almond import sizing
from pipelines.almond.settings import AlmondSettings
from pipelines.apple import budget
from pipelines.apple.settings import LeafSettings, ScabSettings
from pipelines.studies import plots
from pipelines.studies.record import departures, published_settings, recording

ALMONDS, SCAB, LEAVES = (
    (AlmondSettings, sizing.resolve),
    (ScabSettings, budget.resolve),
    (LeafSettings, budget.resolve),
)


@pytest.mark.parametrize(
    ("pipeline", "changes"),
    [
        (ALMONDS, {}),
        (SCAB, {}),
        (LEAVES, {}),
        (ALMONDS, {"search.final_steps": 3}),
        (SCAB, {"features.max_photos": 30}),
        (LEAVES, {"study.folds": 2}),
    ],
)
def test_only_departures_from_the_paper_preset_reduce_a_study(open_run, pipeline, changes):
    harmless = {"preset": "paper", "seed": 7, "study.enabled": True, "cluster.workers": 1}
    run = open_run(*pipeline, harmless | changes)
    found = departures(run.settings, published_settings(run, pipeline[1]))
    assert {key: each["here"] for key, each in found.items()} == changes


def test_a_reduced_study_says_so_in_every_table_and_names_its_networks(open_run, read_table):
    run = open_run(*SCAB, {"preset": "paper", "study.repeats": 2})
    used = [Backbone("resnet18", {}, "aa"), Backbone("mobilenet_v2", {}, "bb")]
    names = ["=1+1", r"$\frac{$ 苹果"]
    with recording(run, published_settings(run, SCAB[1]), ["vgg16", "resnet18"], used) as record:
        record.table("scores", [{"model": name, "f1": 0.5, "confusion": [[1]]} for name in names])
        record.plot(
            "confusion", plots.confusion_matrices("Test", {"a": np.eye(2, dtype=int)}, names)
        )
    rows = read_table(run.folder.path, "scores")
    assert [row["model"] for row in rows] == ["'=1+1", names[1]]
    assert all(list(row) == ["model", "f1", "run"] and "reduced" in row["run"] for row in rows)
    facts = json.loads((record.folder / "study.json").read_bytes())
    assert facts["departures"] == {"study.repeats": {"paper": 20, "here": 2}}
    assert facts["networks_left_out"] == ["vgg16"]
    assert facts["networks_standing_in"] == ["mobilenet_v2"]
    assert facts["weights_sha256"] == {"resnet18": "aa", "mobilenet_v2": "bb"}
    assert "keras" in facts["versions"]
    assert all((record.folder / name).stat().st_size for name in facts["files"])


def test_a_study_stopped_while_writing_is_not_marked_complete(open_run):
    run = open_run(*SCAB, {"preset": "paper"})
    with recording(run, run.settings, [], []) as record:
        record.table("old", [{"f1": 1.0}])
    (record.folder / "mine.txt").write_text("a user's notes")
    with pytest.raises(KeyboardInterrupt), recording(run, run.settings, [], []):
        raise KeyboardInterrupt
    assert not (record.folder / "study.json").exists()
    assert (record.folder / "mine.txt").exists()

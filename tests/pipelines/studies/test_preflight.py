from dataclasses import replace

import pytest

from features.errors import InputError
from pipelines.almond import sizing
from pipelines.almond.settings import AlmondSettings
from pipelines.apple import budget
from pipelines.apple.settings import LeafSettings, ScabSettings
from pipelines.studies import almonds, leaves, scab

ALMONDS = almonds, AlmondSettings, sizing.resolve, "study"
SCAB = scab, ScabSettings, budget.resolve, "features"
LEAVES = leaves, LeafSettings, budget.resolve, "features"


@pytest.mark.parametrize(("study", "kind", "resolve", "section"), [ALMONDS, SCAB, LEAVES])
def test_missing_weights_stop_a_study_with_the_setting_that_leaves_them_out(
    open_run, tmp_path, study, kind, resolve, section
):
    (present := tmp_path / "present.safetensors").touch()
    values = {
        "preset": "paper",
        f"{section}.backbones": "vgg16,resnet18",
        f"{section}.weights": {"vgg16": tmp_path / "absent.safetensors", "resnet18": present},
    }
    run = open_run(kind, resolve, values)
    with pytest.raises(InputError, match=f"(?s)VGG-16.*--set {section}.backbones=resnet18$"):
        study.announce(run)
    assert not run.journal.records


def test_more_folds_than_groups_are_refused_at_the_start(open_run):
    run = open_run(AlmondSettings, sizing.resolve, {"study.folds": 20})
    run.split = replace(run.split, train=run.split.train[:9], val=run.split.val[:0])
    with pytest.raises(InputError, match="folds must number"):
        almonds.announce(run)


def test_an_optimizer_without_the_runs_variant_is_refused_at_the_start(open_run, tmp_path):
    (present := tmp_path / "present.safetensors").touch()
    values = {
        "preset": "paper",
        "features": {"backbones": "resnet18", "weights": {"resnet18": present}},
        "search": {"optimizer": "butterfly", "variant": "chaotic"},
    }
    with pytest.raises(InputError, match="variant of genetic"):
        scab.announce(open_run(ScabSettings, budget.resolve, values))

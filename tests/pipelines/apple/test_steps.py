import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from features.backbones import Extractor
from features.backbones.weights import locate_weights
from features.errors import InputError
from pipelines.apple.extraction import extract
from pipelines.apple.fine_tuning import fine_tune
from pipelines.apple.optional_steps import fuse
from pipelines.apple.pool import make_pool
from pipelines.apple.rows import augment_photos, held_back_photos, training_photos
from pipelines.apple.settings import LeafSettings, ScabSettings
from pipelines.apple.sources import open_sources, require_weights
from pipelines.run.session import Run


@pytest.mark.parametrize("preset", ["default", "quick", "paper"])
@pytest.mark.parametrize("kind", [ScabSettings, LeafSettings])
def test_presets_are_valid_and_only_the_papers_fine_tunes(kind, preset):
    settings = kind.load(preset=preset)
    assert kind.model_validate(settings.model_dump(mode="json")) == settings
    assert settings.fine_tuning.epochs == (50 if preset == "paper" else 0)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("features.backbones", "resnet", "resnet18"),
        ("features.weights.vgg", "file", "vgg16"),
        ("augment.operations", "spin", "rotation"),
        ("search.variant", "chaotic", "tuned or published"),
    ],
)
def test_bad_settings_are_refused_with_the_choices(key, value, message):
    with pytest.raises(InputError, match=message):
        ScabSettings.load(**{key: value})


def test_a_hidden_layer_that_would_be_cut_off_is_refused():
    with pytest.raises(InputError, match="depth=null"):
        ScabSettings.load(**{"fine_tuning.epochs": 1, "fine_tuning.hidden": 8})


def test_changing_part_of_the_recipe_keeps_its_gentle_rate():
    recipe = ScabSettings.load(**{"fine_tuning.recipe.batch_size": 8}).fine_tuning.recipe
    assert (recipe.batch_size, recipe.learning_rate) == (8, 5e-4)


def test_missing_weights_name_the_setting_that_leaves_them_out():
    values = {"features.backbones": "mobilenet_v2,vgg16", "features.weights.vgg16": "absent"}
    with pytest.raises(InputError, match=r"(?s)timm/vgg16.*features.backbones=mobilenet_v2$"):
        require_weights(ScabSettings.load(**values))


@pytest.mark.parametrize("limit", [30, 5000])
@pytest.mark.parametrize("epochs", [0, 1])
def test_no_row_is_a_test_photo_and_no_fold_parts_a_group(open_run, epochs, limit):
    run = open_run({"fine_tuning.epochs": epochs, "features.max_photos": limit})
    rows = augment_photos(run)
    assert np.isin(rows.plan.sources, run.split.development).all()
    assert rows.plan.is_original.sum() <= limit
    assert len(rows.folds) == (1 if epochs else 5)
    for fit, val in rows.folds:
        assert not set(rows.groups[fit]) & set(rows.groups[val])
        assert rows.plan.is_original[val].all()
        assert not rows.plan.is_original[fit].all()
    balanced = rows.labels[rows.folds[0][0]] if epochs else rows.labels
    assert np.bincount(balanced).tolist() == [30] * 4


def test_training_photos_are_shrunk_both_ways(open_run):
    run = open_run({"augment.per_class": 0, "features.image_size": 80})
    plan = augment_photos(run).plan
    made = np.stack(list(training_photos(run, plan)))
    area, bilinear = (
        (made == run.photos.pixels(80, method)[plan.sources]).all(axis=(1, 2, 3))
        for method in ("area", "bilinear")
    )
    assert (area | bilinear).all()
    assert 0.3 < area.mean() < 0.7


def test_stages_that_cannot_ship_are_never_run(open_run):
    run = open_run({"features.backbones": "resnet18", "features.depth": None})
    assert [len(source.stages) for source in open_sources(run)] == [3]
    assert "after stage 3" in run.notes[0]
    with pytest.raises(InputError, match="Raise --max-kb"):
        open_sources(open_run({"max_kb": 5}))


def test_other_weights_cannot_continue_a_run(open_run, tmp_path):
    open_sources(open_run())
    tensors = load_file(locate_weights("mobilenet_v2"))
    save_file(tensors | {"bn1.bias": tensors["bn1.bias"] + 1}, tmp_path / "other")
    with pytest.raises(InputError, match="not those that this run began with"):
        open_sources(open_run({"features.weights.mobilenet_v2": tmp_path / "other"}))


def test_a_tight_budget_takes_fewer_photos_and_a_hopeless_one_is_refused(open_run, cluster):
    assert open_run({"budget": "1h"}).settings.features.max_photos == 5000
    large = {"features.image_size": 512, "features.depth": 4}
    run = open_run(large | {"budget": "90s"})
    assert run.settings.features.max_photos < 5000
    assert not run.journal.records
    with pytest.raises(InputError, match="Raise --budget"):
        open_run(large | {"budget": "45s"})


def test_extraction_keeps_order_and_a_second_one_needs_no_worker(open_run, cluster, monkeypatch):
    run = open_run()
    (source,) = open_sources(run)
    photos = np.random.default_rng(0).integers(0, 256, (150, 64, 64, 3), dtype=np.uint8)
    photos[140] = photos[3]
    (features,) = extract(run, [source], photos, len(photos))
    np.testing.assert_allclose(features, Extractor(source.backbone, 64, 2)(photos), atol=1e-4)

    monkeypatch.setattr(Run, "cluster", property(lambda run: pytest.fail("Ray was used")))
    np.testing.assert_array_equal(extract(run, [source], photos[::-2], 75)[0], features[::-2])


@pytest.mark.parametrize(("use", "fused"), [("auto", False), (True, True), (False, False)])
def test_fusion_that_drops_the_signal_is_left_out_unless_asked_for(open_run, use, fused):
    run = open_run({"fusion": use})
    rows, sources = augment_photos(run), open_sources(run)
    features = np.random.default_rng(0).normal(size=(len(rows.plan), 240)).astype(np.float32)
    features[:, :100] += 2 * (rows.labels[:, None] == np.arange(100) % 4)
    features[:, 100:] += 5
    features[:, -1] = 5
    pool = make_pool([features], rows, sources, last_stage_only=False)
    assert len(pool) == 239
    assert len(fuse(run, pool)) == (139 if fused else 239)
    assert ("Fusion was left out" in " ".join(run.notes)) == (use == "auto")


def test_fine_tuning_learns_and_resumes_with_the_same_weights(open_run, cluster):
    values = {"features.depth": None, "fine_tuning.epochs": 6, "fine_tuning.hidden": 24}
    run = open_run(values | {"fine_tuning.recipe.batch_size": 16})
    rows, (frozen,) = augment_photos(run), open_sources(run)
    (tuned,) = fine_tune(run, [frozen], rows)
    assert tuned.identity != frozen.identity
    (features,) = extract(run, [tuned], held_back_photos(run), len(run.split.test))
    assert features.shape[1] == sum(frozen.backbone.widths) + 24
    answers = tuned.backbone.logits(features).argmax(axis=1)
    assert np.mean(answers == run.photos.labels[run.split.test]) > 0.45

    assert fine_tune(run, [frozen], rows) == [tuned]
    assert len(list(run.journal.events("job"))) == 1

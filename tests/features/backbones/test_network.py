import keras
import numpy as np
import pytest

from features.backbones import (
    Extractor,
    FeatureStore,
    FineTuning,
    build_network,
    load_backbone,
    measure_stages,
)
from features.backbones.store import content_key

SIZE = 64


@pytest.fixture(scope="module")
def resnet():
    return load_backbone("resnet18")


@pytest.fixture(scope="module")
def pixels():
    return np.random.default_rng(0).integers(0, 256, (7, SIZE, SIZE, 3), dtype=np.uint8)


def trainable(model):
    return sum(np.prod(weight.shape) for weight in model.trainable_weights)


def test_stage_costs_add_up_to_the_known_totals(resnet):
    stages = list(measure_stages(resnet))
    assert tuple(stage.width for stage in stages) == resnet.widths
    assert sum(stage.macs for stage in stages) == pytest.approx(1.814e9, rel=1e-3)
    assert sum(stage.bytes for stage in stages) == pytest.approx(2 * 11.17e6, rel=5e-3)


def test_a_cut_network_gives_the_first_features_and_opens_with_bare_keras(resnet, pixels, tmp_path):
    whole, cut = build_network(resnet, SIZE, 3), build_network(resnet, SIZE, 2)
    assert cut.count_params() < whole.count_params() / 3
    cut.save(tmp_path / "cut.keras")
    reopened = keras.models.load_model(tmp_path / "cut.keras")
    np.testing.assert_allclose(reopened(pixels), whole(pixels)[:, :192], atol=1e-5)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.02)])
def test_extraction_matches_keras_whatever_the_batch(resnet, pixels, precision, tolerance):
    extract = Extractor(resnet, SIZE, 2, precision)
    features, expected = extract(pixels), build_network(resnet, SIZE, 2)(pixels).numpy()
    assert np.abs(features - expected).mean() < tolerance * np.abs(expected).mean()
    np.testing.assert_array_equal(extract(pixels[5:6]), features[5:6])
    assert keras.config.dtype_policy().name == "float32"


def test_tuned_weights_give_the_trained_models_hidden_layer(resnet, pixels):
    tuning = FineTuning(resnet, classes=2, size=SIZE, hidden=1000)
    assert trainable(tuning.model) == 11_691_514
    # In training mode the batch norms move, so the weights read back differ from the first ones.
    tuning.model(pixels, training=True)
    tuned = tuning.tuned()
    assert tuned.widths == (*resnet.widths, 1000)
    assert not np.array_equal(tuned.tensors["bn1.running_mean"], resnet.tensors["bn1.running_mean"])
    hidden = keras.Model(tuning.model.input, tuning.model.layers[-3].output)(pixels)
    features = build_network(tuned, SIZE)(pixels).numpy()
    np.testing.assert_allclose(features[:, -1000:], hidden, atol=1e-3)
    np.testing.assert_allclose(tuned.logits(features), tuning.model(pixels), atol=1e-3)


@pytest.mark.slow
def test_vgg_has_the_papers_count_of_trainable_parameters():
    assert trainable(FineTuning(load_backbone("vgg16"), 2, hidden=1000).model) == 39_805_690


def test_the_store_keeps_rows_by_content_and_merges_writers(pixels, tmp_path, monkeypatch):
    monkeypatch.setenv("ORCHARD_CACHE", str(tmp_path))
    keys = [content_key(photo) for photo in pixels]
    features = np.random.default_rng(0).random((7, 5), np.float32)
    first, second = FeatureStore("network"), FeatureStore("network")
    first.add(keys[:3], features[:3])
    second.add(keys[3:], features[3:])
    first.save()
    second.save()
    later = FeatureStore("network")
    np.testing.assert_array_equal([later[content_key(photo.copy())] for photo in pixels], features)
    assert keys[0] not in FeatureStore("another network")

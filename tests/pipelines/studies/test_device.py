import keras
import pytest

from pipelines.studies.device import device_cost


def test_a_models_file_memory_and_latency_are_measured():
    layers = keras.layers.Flatten(), keras.layers.Dense(500), keras.layers.ReLU()
    model = keras.Sequential([keras.Input((32, 32, 3)), *layers, keras.layers.Dense(2)])
    cost = device_cost(model, "float16")
    assert cost["file_mb"] == pytest.approx(2 * model.count_params() / 1e6, rel=0.01)
    assert cost["memory_mb"] > cost["file_mb"]
    assert set(cost) == {"file_mb", "memory_mb", "latency_ms"}

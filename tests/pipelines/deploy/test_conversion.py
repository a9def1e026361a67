import keras
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.interpreter import Interpreter
from scipy.special import softmax

from nas.genome import Genome, Layout
from nas.network import build_network
from nas.training import predict_logits
from pipelines.deploy.card import Card, read_card
from pipelines.deploy.conversion import convert, is_plain
from pipelines.deploy.graph import Graph
from pipelines.deploy.inference import Classifier
from pipelines.deploy.metadata import add_metadata


@pytest.fixture(scope="module")
def network():
    genome = Genome.parse("3 24 tanh max 2, 3 32 elu average 2, 3 40 swish max 2, 64")
    return build_network(genome, Layout(batch_norm=False), classes=3, image_size=16)


@pytest.mark.parametrize(
    ("number_type", "error", "most_bytes"),
    [("int8", 0.02, 30_000), ("float16", 1e-3, 50_000), ("float32", 1e-6, 93_000)],
)
def test_file_keeps_the_public_contract(network, noise, number_type, error, most_bytes, capfd):
    content = add_metadata(convert(network, number_type, noise, 0.2), Card(("a", "b", "c")))
    found = Classifier(content).probabilities(noise)
    assert capfd.readouterr() == ("", "")
    assert found == pytest.approx(softmax(predict_logits(network, noise) / 0.2, axis=1), abs=error)
    assert found.sum(axis=1) == pytest.approx(1, abs=1e-6)
    assert network.count_params() == 21_995
    assert len(content) < most_bytes
    interpreter = Interpreter(model_content=content)
    (image,), (output,) = interpreter.get_input_details(), interpreter.get_output_details()
    assert (image["dtype"], list(image["shape"])) == (np.uint8, [1, 16, 16, 3])
    assert image["quantization"] == (1, 0)
    assert (output["dtype"], list(output["shape"])) == (np.float32, [1, 3])
    assert all(code.customCode is None for code in Graph(content).model.operatorCodes)


def test_the_same_model_gives_the_same_bytes(network, noise):
    first, second = (add_metadata(convert(network, "int8", noise), Card(("a",))) for _ in "ab")
    assert first == second


def test_weights_are_aligned_for_microcontrollers(shipped):
    content = (shipped.run / "model.tflite").read_bytes()
    model = schema.Model.GetRootAs(content)
    start = np.frombuffer(content, np.uint8).ctypes.data
    stored = [model.Buffers(index) for index in range(1, model.BuffersLength())]
    assert {(buffer.DataAsNumpy().ctypes.data - start) % 16 for buffer in stored} == {0}


def test_litert_s_newer_interface_runs_the_stripped_file(shipped):
    photo = shipped.photos.pixels(32)[:1]
    model = CompiledModel.from_file(str(shipped.run / "model.tflite"))
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    inputs[0].write(np.array(photo))
    model.run_by_index(0, inputs, outputs)
    expected = Classifier(shipped.run).probabilities(photo)[0]
    assert outputs[0].read(4, np.float32) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("number_type", ["int8", "float16"])
def test_a_distance_head_stays_faithful(noise, number_type):
    keras.utils.set_random_seed(0)
    pixels = keras.Input((16, 16, 3))
    x = keras.layers.Conv2D(64, 5, activation="relu")(pixels / 255)
    features = keras.layers.GlobalAveragePooling2D()(x)
    centres = predict_logits(keras.Model(pixels, features), noise[:3])
    # Scales that float16 cannot hold, and distances far below the size of the features.
    scaled = features * np.full(64, 1e5, np.float32)
    distances = [keras.ops.sum((scaled - 1e5 * c) ** 2, axis=1, keepdims=True) for c in centres]
    model = keras.Model(pixels, -keras.ops.log(keras.ops.concatenate(distances, axis=1) + 1))
    assert not is_plain(model)
    content = convert(model, number_type, noise)
    assert Classifier(content).probabilities(noise[:3]).argmax(axis=1).tolist() == [0, 1, 2]
    width = {"int8": 1, "float16": 2}[number_type]
    assert len(convert(model, "float32", noise)) - len(content) > (4 - width) * 4800 - 1000


def test_card_survives_the_file(network, noise):
    card = Card(("çağla", " 2 ", "黒星"), sample=True, sketch=("0a", "1b"))
    flatbuffer = convert(network, "float32", noise)
    assert read_card(flatbuffer) is None
    assert read_card(add_metadata(flatbuffer, card)) == card

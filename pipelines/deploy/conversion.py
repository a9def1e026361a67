"""From a Keras model of logits to a TFLite flatbuffer: uint8 pixels in, probabilities out."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any, Literal

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from pipelines.deploy.graph import Graph
from pipelines.deploy.rounding import first_kernel_rounded
from pipelines.deploy.silence import silenced
from pipelines.deploy.weights import narrow_weights

with silenced():
    import keras
    import tensorflow as tf

# The converter warns about its own defaults, and a live display would show that.
logging.getLogger("absl").setLevel(logging.ERROR)

NumberType = Literal["int8", "float16", "float32"]

_PLAIN_LAYERS = (
    keras.layers.Activation,
    keras.layers.AveragePooling2D,
    keras.layers.BatchNormalization,
    keras.layers.Conv2D,
    keras.layers.Dense,
    keras.layers.Dropout,
    keras.layers.ELU,
    keras.layers.Flatten,
    keras.layers.GlobalAveragePooling2D,
    keras.layers.InputLayer,
    keras.layers.LeakyReLU,
    keras.layers.MaxPooling2D,
    keras.layers.ReLU,
    keras.layers.Rescaling,
)


def is_plain(model: keras.Model) -> bool:
    """Whether a model is a simple stack of layers, the only kind that integer arithmetic suits.

    It ruins image transforms, distance and kernel heads, and some pretrained backbones.
    """
    steps = getattr(model, "operations", model.layers)
    return all(isinstance(step, _PLAIN_LAYERS) for step in steps)


def convert(
    model: keras.Model,
    number_type: NumberType,
    calibration: NDArray[np.uint8],
    temperature: float = 1.0,
) -> bytes:
    """Convert a model with built-in operators only. The output is softmax(logits / temperature).

    As int8, a plain model computes in integers, with ranges taken from the `calibration` photos
    [n, H, W, 3]. Any other model keeps float arithmetic and stores its convolutions as int8.
    """
    integer = number_type == "int8" and is_plain(model)
    rounded = first_kernel_rounded(model, calibration) if integer else nullcontext()
    with silenced(), warnings.catch_warnings(action="ignore"), rounded:
        graph = Graph(_run_converter(model, temperature, calibration if integer else None))
    if integer:
        _keep_elu_in_integers(graph)
    else:
        _take_raw_pixels(graph)
        if number_type != "float32":
            narrow_weights(graph, int8_convolutions=number_type == "int8")
    _end_in_softmax(graph)
    graph.strip()
    image = graph.tensors[graph.main.inputs[0]]
    if (image.quantization.scale[0], image.quantization.zeroPoint[0]) != (1, 0):
        raise RuntimeError("the converter's input scale does not pass raw pixels through")
    image.name, graph.tensors[graph.main.outputs[0]].name = "image", "probabilities"
    return graph.pack()


def _run_converter(
    model: keras.Model, temperature: float, calibration: NDArray[np.uint8] | None
) -> bytes:
    @tf.function(autograph=False)
    def logits(pixels: Any) -> Any:
        return model(pixels, training=False) * (1 / float(temperature))

    traced = logits.get_concrete_function(tf.TensorSpec([1, *model.input_shape[1:]]))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced])
    if calibration is not None:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: _spanning_all_levels(calibration)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = tf.uint8
        # A scale for each dense unit costs 24 bytes, and older microcontroller kernels lack it.
        converter._experimental_disable_per_channel_quantization_for_dense_layers = True
    return bytes(converter.convert())


def _spanning_all_levels(photos: NDArray[np.uint8]) -> Iterator[list[NDArray[np.float32]]]:
    """The uint8 input equals raw pixels only if calibration has seen both 0 and 255."""
    marked = photos[:1].astype(np.float32)
    marked[0, -1, -2:, 0] = 0, 255
    yield [marked]
    for photo in photos:
        yield [photo[None].astype(np.float32)]


def _keep_elu_in_integers(graph: Graph) -> None:
    """The converter runs ELU in float, at four times the RAM, though runtimes have it in int8."""
    operators = list(graph.operators)
    for before, elu, after in zip(operators, operators[1:], operators[2:], strict=False):
        if [graph.name(op) for op in (before, elu, after)] == ["DEQUANTIZE", "ELU", "QUANTIZE"]:
            elu.inputs, elu.outputs = before.inputs, after.outputs
            graph.operators.remove(before)
            graph.operators.remove(after)


def _take_raw_pixels(graph: Graph) -> None:
    floats = graph.main.inputs[0]
    unscaled = schema.QuantizationParametersT(scale=[1.0], zeroPoint=[0])
    shape = graph.tensors[floats].shape
    pixels = graph.add_tensor(shape, schema.TensorType.UINT8, quantization=unscaled)
    graph.insert(0, schema.BuiltinOperator.DEQUANTIZE, pixels, floats)
    graph.main.inputs = [pixels]


def _end_in_softmax(graph: Graph) -> None:
    """Add it after conversion: an int8 softmax has steps of 1/256, and does not sum to 1."""
    logits = graph.main.outputs[0]
    probabilities = graph.add_tensor(graph.tensors[logits].shape, schema.TensorType.FLOAT32)
    graph.insert(
        len(graph.operators),
        schema.BuiltinOperator.SOFTMAX,
        logits,
        probabilities,
        builtinOptionsType=schema.BuiltinOptions.SoftmaxOptions,
        builtinOptions=schema.SoftmaxOptionsT(beta=1.0),
    )
    graph.main.outputs = [probabilities]

"""A model file for LiteRT for Microcontrollers: its arena, its operators and a C header."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from features.errors import InputError
from nas.arena import planned_bytes
from pipelines.deploy.card import SAMPLE_NOTICE
from pipelines.deploy.graph import ALIGNMENT, Graph
from pipelines.deploy.inference import Classifier

# Every operator that a genome can become, and the resolver's method that registers it.
_RESOLVERS = {
    "ADD": "AddAdd",
    "AVERAGE_POOL_2D": "AddAveragePool2D",
    "CONV_2D": "AddConv2D",
    "DEPTHWISE_CONV_2D": "AddDepthwiseConv2D",
    "DEQUANTIZE": "AddDequantize",
    "ELU": "AddElu",
    "FULLY_CONNECTED": "AddFullyConnected",
    "LEAKY_RELU": "AddLeakyRelu",
    "LOGISTIC": "AddLogistic",
    "MAX_POOL_2D": "AddMaxPool2D",
    "MEAN": "AddMean",
    "MUL": "AddMul",
    "QUANTIZE": "AddQuantize",
    "RELU": "AddRelu",
    "RESHAPE": "AddReshape",
    "SOFTMAX": "AddSoftmax",
    "TANH": "AddTanh",
}
# What the interpreter keeps beside the activations, measured on a 64-bit host; a 32-bit board
# needs a little less.
_FIXED, _PER_TENSOR, _PER_OPERATOR, _PER_CHANNEL, _PER_TABLE = 1024, 24, 160, 8, 256
_PLANNING_PER_TENSOR = 96


def runs_on_micro(content: bytes) -> bool:
    """Whether the file has only known operators, and no weights that they would have to widen."""
    graph = Graph(content)
    return all(
        graph.name(op) in _RESOLVERS
        and not (graph.name(op) == "DEQUANTIZE" and graph.constant(op.inputs[0]) is not None)
        for op in graph.operators
    )


def arena_bytes(content: bytes) -> int:
    """The tensor arena that the reference kernels need, rounded up to a whole 256 bytes."""
    graph = Graph(content)
    kept = _FIXED + _PER_TENSOR * len(graph.tensors) + _PER_OPERATOR * len(graph.operators)
    for op in graph.operators:
        if graph.name(op) in ("CONV_2D", "DEPTHWISE_CONV_2D"):
            kept += _PER_CHANNEL * int(graph.tensors[op.outputs[0]].shape[-1])
        kept += _PER_TABLE * (graph.name(op) == "ELU")
    # While it plans, the interpreter borrows the space that the activations will take.
    working = max(_activation_bytes(graph), _PLANNING_PER_TENSOR * len(graph.tensors))
    return 256 * math.ceil((kept + working) / 256)


def _activation_bytes(graph: Graph) -> int:
    """The space that the computed tensors share."""
    lives = {graph.main.inputs[0]: [0, 0]}
    scratch = []
    for step, op in enumerate(graph.operators, 1):
        lives[op.outputs[0]] = [step, step]
        for index in set(op.inputs) & set(lives):
            lives[index][1] = step
        if graph.name(op) == "MEAN":
            scratch.append((4 * _bytes_of(graph.tensors[op.outputs[0]]), step, step))
    buffers = [(_bytes_of(graph.tensors[n]), first, last) for n, (first, last) in lives.items()]
    return planned_bytes([*buffers, *scratch])


def _bytes_of(tensor: Any) -> int:
    width = 4 if tensor.type == schema.TensorType.FLOAT32 else 1
    return ALIGNMENT * math.ceil(width * math.prod(map(int, tensor.shape)) / ALIGNMENT)


def c_header(content: bytes, photo: NDArray[np.uint8]) -> str:
    """A C11 and C++11 header with the model, its needs, and its answer to `photo` [H, W, 3]."""
    if not runs_on_micro(content):
        raise InputError(
            "This model cannot run on a microcontroller, so it has no C array. Use a model of "
            "almond_nas, with --type int8 or float32."
        )
    graph, classifier = Graph(content), Classifier(content)
    methods = sorted({_RESOLVERS[graph.name(op)] for op in graph.operators})
    answer = classifier.probabilities(photo[None])[0]
    notice = f" {SAMPLE_NOTICE}" if classifier.card.sample else ""
    registrations = "".join(f"    (resolver).{method}(); \\\n" for method in methods)
    return f"""\
/* An Orchard classifier for LiteRT for Microcontrollers.{notice} */
#ifndef ORCHARD_MODEL_H
#define ORCHARD_MODEL_H

#include <stdalign.h>

#define ORCHARD_IMAGE_SIZE {classifier.image_size}
#define ORCHARD_CLASS_COUNT {len(classifier.classes)}
#define ORCHARD_MODEL_BYTES {len(content)}

/* For the reference kernels. CMSIS-NN and other optimised kernels add scratch space. */
#define ORCHARD_ARENA_BYTES {arena_bytes(content)}

#define ORCHARD_OPERATOR_COUNT {len(methods)}
#define ORCHARD_ADD_OPERATORS(resolver) \\
  do {{ \\
{registrations}  }} while (0)

/* UTF-8, in output order. */
static const char *const orchard_labels[ORCHARD_CLASS_COUNT] = {{
  {", ".join(map(_c_string, classifier.classes))}
}};

/* A known answer: this RGB input gives this class, and these probabilities within 0.05. */
#define ORCHARD_TEST_CLASS {answer.argmax()}
static const float orchard_test_output[ORCHARD_CLASS_COUNT] = {{
{_c_values(f"{chance:.6f}f" for chance in answer)}
}};
static const unsigned char orchard_test_input[{photo.size}] = {{
{_c_values(map(str, photo.ravel()))}
}};

alignas({ALIGNMENT}) static const unsigned char orchard_model[ORCHARD_MODEL_BYTES] = {{
{_c_values(f"0x{byte:02x}" for byte in content)}
}};

#endif
"""


def _c_values(values: Iterable[str]) -> str:
    return textwrap.fill(", ".join(values), 100, initial_indent="  ", subsequent_indent="  ")


def _c_string(text: str) -> str:
    """A literal of plain characters and octal escapes, so that no name can become code."""
    plain = (bytes([byte]).isalnum() or byte in b" _-." for byte in text.encode())
    pairs = zip(text.encode(), plain, strict=True)
    return '"' + "".join(chr(byte) if safe else f"\\{byte:03o}" for byte, safe in pairs) + '"'

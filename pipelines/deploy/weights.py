"""Storing a float model's weights in fewer bits, while its arithmetic stays float.

The converter's own float16 mode narrows every constant, and so blurs a head's scales and squared
norms. Here only kernels and matrices are narrowed, and only convolutions go down to int8.
"""

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from pipelines.deploy.graph import Graph

# Below this, the operator that widens the weights again costs more bytes than are saved.
_FEWEST_WEIGHTS = 128
# A backbone's small early kernels suffer most from int8, and save least.
_EARLY_SHARE = 0.1
_FLOAT16_RANGE = (1e-4, 6e4)


def narrow_weights(graph: Graph, int8_convolutions: bool) -> None:
    """Store large constants as float16, or most convolution kernels as int8 if asked."""
    kernels = _later_kernels(graph) if int8_convolutions else set()
    for index, tensor in enumerate(list(graph.tensors)):
        data = graph.constant(index)
        if data is None or tensor.type != schema.TensorType.FLOAT32:
            continue
        values = data.view(np.float32).reshape(tensor.shape)
        if values.size < _FEWEST_WEIGHTS or values.squeeze().ndim < 2:
            continue
        if index in kernels:
            narrow, version = _as_int8(graph, values), 5
        elif _FLOAT16_RANGE[0] < np.abs(values).max() < _FLOAT16_RANGE[1]:
            buffer = graph.add_buffer(values.astype(np.float16).tobytes())
            narrow = graph.add_tensor(values.shape, schema.TensorType.FLOAT16, buffer=buffer)
            version = 3
        else:
            continue
        tensor.buffer = 0
        graph.insert(0, schema.BuiltinOperator.DEQUANTIZE, narrow, index, version)


def _later_kernels(graph: Graph) -> set[int]:
    kernels = [op.inputs[1] for op in graph.operators if graph.name(op) == "CONV_2D"]
    totals = np.cumsum([np.prod(graph.tensors[kernel].shape) for kernel in kernels])
    pairs = zip(kernels, totals, strict=True)
    return {kernel for kernel, total in pairs if total > _EARLY_SHARE * totals[-1]}


def _as_int8(graph: Graph, kernel: NDArray[Any]) -> int:
    peaks = np.abs(kernel).max(axis=(1, 2, 3))
    scales = (np.maximum(peaks, 1e-20) / 126).astype(np.float32)
    # Each tap passes its rounding error on to the next. Neighbouring pixels are alike, so the
    # errors cancel instead of shifting the pooled features.
    taps = kernel.transpose(0, 3, 1, 2) / scales.astype(np.float64)[:, None, None, None]
    totals = np.rint(taps.reshape(len(taps), -1).cumsum(axis=1))
    rounded = np.diff(totals, prepend=0).reshape(taps.shape).transpose(0, 2, 3, 1).astype(np.int8)
    return graph.add_tensor(
        kernel.shape,
        schema.TensorType.INT8,
        buffer=graph.add_buffer(rounded.tobytes()),
        quantization=schema.QuantizationParametersT(
            scale=scales, zeroPoint=np.zeros(len(scales), np.int64)
        ),
    )

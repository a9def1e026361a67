"""Reading, editing and compactly writing a TFLite flatbuffer."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools.flatbuffer_utils import opcode_to_name
from numpy.typing import NDArray

# Microcontrollers read weights in place, and some fault on an address that is not aligned.
ALIGNMENT = 16


class Graph:
    """A model with one subgraph, unpacked into objects."""

    def __init__(self, content: bytes) -> None:
        self.model = schema.ModelT.InitFromPackedBuf(content, 0)
        self.main = self.model.subgraphs[0]
        self.tensors = self.main.tensors
        self.operators = self.main.operators

    def name(self, operator: Any) -> str:
        """An operator's kind, such as CONV_2D."""
        return str(opcode_to_name(self.model, operator.opcodeIndex))

    def constant(self, index: int) -> NDArray[np.uint8] | None:
        """The stored bytes of a tensor, or None if it is computed."""
        data = self.model.buffers[self.tensors[index].buffer].data
        return data if data is not None and len(data) else None

    def add_buffer(self, data: bytes) -> int:
        """Store bytes, and return their index."""
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(data, np.uint8)))
        return len(self.model.buffers) - 1

    def add_tensor(self, shape: Sequence[int], kind: int, **fields: Any) -> int:
        """Add a tensor of a `schema.TensorType`, and return its index."""
        self.tensors.append(schema.TensorT(shape=np.array(shape, np.int32), type=kind, **fields))
        return len(self.tensors) - 1

    def insert(
        self, position: int, code: int, source: int, target: int, version: int = 1, **options: Any
    ) -> None:
        """Put an operator with one input and one output at a place in the running order."""
        codes = self.model.operatorCodes
        if not any(known.builtinCode == code for known in codes):
            codes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))
        index = [known.builtinCode for known in codes].index(code)
        codes[index].version = max(codes[index].version, version)
        operator = schema.OperatorT(opcodeIndex=index, inputs=[source], outputs=[target], **options)
        self.operators.insert(position, operator)

    def strip(self) -> None:
        """Drop what no runtime reads: a third of a tiny model's file."""
        self.model.description = self.model.metadata = self.model.signatureDefs = None
        self.model.metadataBuffer = self.main.name = None
        self._drop_unused_tensors()
        stored = {tensor.buffer: self.constant(index) for index, tensor in enumerate(self.tensors)}
        self.model.buffers = [schema.BufferT()]
        moved = {
            old: self.add_buffer(data.tobytes()) for old, data in stored.items() if data is not None
        }
        for tensor in self.tensors:
            tensor.buffer = moved.get(tensor.buffer, 0)
            tensor.name = tensor.shapeSignature = None
            tensor.hasRank = False
            if tensor.quantization is None or tensor.quantization.scale is None:
                tensor.quantization = None
            else:
                tensor.quantization.min = tensor.quantization.max = None
        for operator in self.operators:
            operator.debugMetadataIndex = -1

    def _drop_unused_tensors(self) -> None:
        holders = [self.main, *self.operators]
        used = sorted({i for holder in holders for i in (*holder.inputs, *holder.outputs)} - {-1})
        # An optional input that is left out has the index -1.
        moved = {old: new for new, old in enumerate(used)} | {-1: -1}
        self.tensors[:] = [self.tensors[old] for old in used]
        for holder in holders:
            holder.inputs = [moved[old] for old in holder.inputs]
            holder.outputs = [moved[old] for old in holder.outputs]

    def pack(self) -> bytes:
        """The flatbuffer."""
        builder = _CompactBuilder()
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


class _CompactBuilder(flatbuffers.Builder):
    """Aligns weights, and stores equal vectors once: a channel's zero point is 8 bytes of zeros."""

    def __init__(self) -> None:
        super().__init__()
        self._written: dict[tuple[str, bytes], int] = {}

    def CreateNumpyVector(self, x: NDArray[Any]) -> int:
        key = (x.dtype.str, x.tobytes())
        if key not in self._written:
            if x.dtype == np.uint8:
                self.Prep(ALIGNMENT, x.nbytes)
            self._written[key] = super().CreateNumpyVector(x)
        return self._written[key]

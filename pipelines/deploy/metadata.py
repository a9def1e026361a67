"""Standard TFLite metadata, which MediaPipe and Android's tools read.

No maintained package writes it. The numbered slots are the fields of its `ModelMetadata` schema.
"""

from collections.abc import Sequence

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

from pipelines.deploy.card import LABELS_FILE, SAMPLE_NOTICE, Card, append_card
from pipelines.deploy.graph import Graph

_FEATURE_PROPERTIES, _IMAGE_PROPERTIES = 1, 2
_NORMALIZATION_OPTIONS = 1
_RGB = 1
_TENSOR_AXIS_LABELS = 2


def add_metadata(flatbuffer: bytes, card: Card) -> bytes:
    """The finished model file: the converter's flatbuffer with its description and labels."""
    graph = Graph(flatbuffer)
    buffer = graph.add_buffer(_model_metadata(card))
    graph.model.metadata = [schema.MetadataT(name="TFLITE_METADATA", buffer=buffer)]
    return append_card(graph.pack(), card)


class _Writer(flatbuffers.Builder):
    def table(self, offsets: dict[int, int], enums: dict[int, int] | None = None) -> int:
        enums = enums or {}
        self.StartObject(max([*offsets, *enums], default=-1) + 1)
        for slot, offset in offsets.items():
            self.PrependUOffsetTRelativeSlot(slot, offset, 0)
        for slot, value in enums.items():
            self.PrependInt8Slot(slot, value, 0)
        return int(self.EndObject())

    def one(self, table: int) -> int:
        self.StartVector(4, 1, 4)
        self.PrependUOffsetTRelative(table)
        return int(self.EndVector())

    def floats(self, values: Sequence[float]) -> int:
        self.StartVector(4, len(values), 4)
        for value in reversed(values):
            self.PrependFloat32(value)
        return int(self.EndVector())


def _model_metadata(card: Card) -> bytes:
    out = _Writer()
    subgraph = out.table({2: out.one(_image(out)), 3: out.one(_probabilities(out))})
    description = SAMPLE_NOTICE if card.sample else "Classifies a whole, upright RGB photo."
    fields = {
        0: out.CreateString("Orchard classifier"),
        1: out.CreateString(description),
        3: out.one(subgraph),
        7: out.CreateString("1.0.0"),  # min_parser_version
    }
    out.Finish(out.table(fields), file_identifier=b"M001")
    return bytes(out.Output())


def _image(out: _Writer) -> int:
    content = out.table({1: out.table({}, {0: _RGB})}, {0: _IMAGE_PROPERTIES})
    mean_and_deviation = out.table({0: out.floats([0]), 1: out.floats([1])})
    normalization = out.table({1: mean_and_deviation}, {0: _NORMALIZATION_OPTIONS})
    name = out.CreateString("image")
    return out.table({0: name, 3: content, 4: out.one(normalization), 5: _up_to(out, 255)})


def _probabilities(out: _Writer) -> int:
    content = out.table({1: out.table({})}, {0: _FEATURE_PROPERTIES})
    labels = out.table({0: out.CreateString(LABELS_FILE)}, {2: _TENSOR_AXIS_LABELS})
    name = out.CreateString("probabilities")
    return out.table({0: name, 3: content, 5: _up_to(out, 1), 6: out.one(labels)})


def _up_to(out: _Writer, most: float) -> int:
    return out.table({0: out.floats([most]), 1: out.floats([0])})

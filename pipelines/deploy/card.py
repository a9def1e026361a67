"""What a model file says about itself, kept in the zip that follows its flatbuffer."""

import io
import json
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

LABELS_FILE = "labels.txt"
SAMPLE_NOTICE = "Trained on Orchard's drawn sample, not on real photos."
_SKETCH_SIZE = 32
_SKETCH_DIGITS = 10


@dataclass(frozen=True)
class Card:
    """A model's classes, whether it learnt the drawn sample, and a sketch of its photos."""

    classes: tuple[str, ...]
    sample: bool = False
    sketch: tuple[str, ...] = ()

    def recognises(self, digests: Iterable[str]) -> bool:
        """Whether any of these photos is among the few training photos in the sketch."""
        return any(digest[:_SKETCH_DIGITS] in self.sketch for digest in digests)


def sketch_of(digests: Iterable[str]) -> tuple[str, ...]:
    """The lowest few digests, shortened: a fair sample of the photos that costs 400 bytes."""
    return tuple(sorted({digest[:_SKETCH_DIGITS] for digest in digests})[:_SKETCH_SIZE])


def labels_text(classes: Sequence[str]) -> str:
    """The label file: one class a line, in output order."""
    return "".join(f"{name}\n" for name in classes)


def append_card(flatbuffer: bytes, card: Card) -> bytes:
    """Append the label file as TFLite's tools expect it: zipped without compression."""
    content = io.BytesIO(flatbuffer)
    content.seek(0, io.SEEK_END)
    with zipfile.ZipFile(content, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same model always gives the same bytes.
        archive.writestr(zipfile.ZipInfo(LABELS_FILE), labels_text(card.classes))
        facts = {"sample": card.sample, "sketch": " ".join(card.sketch)}
        archive.comment = json.dumps(facts).encode()
    return content.getvalue()


def read_card(content: bytes) -> Card | None:
    """The card of a model file, or None if it has none."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            classes = archive.read(LABELS_FILE).decode().removesuffix("\n").split("\n")
            facts = json.loads(archive.comment)
        return Card(tuple(classes), facts["sample"], tuple(facts["sketch"].split()))
    except (zipfile.BadZipFile, KeyError, ValueError):
        return None

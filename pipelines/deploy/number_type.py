"""Shipping in the narrowest number type that leaves a model's answers as they were."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from pipelines.deploy.card import Card
from pipelines.deploy.confidence import fit_temperature
from pipelines.deploy.conversion import NumberType, convert, is_plain, keras
from pipelines.deploy.inference import Classifier
from pipelines.deploy.metadata import add_metadata
from pipelines.deploy.silence import silenced

with silenced():
    from nas.training import predict_logits

Pixels = NDArray[np.uint8]

# The share of answers that a conversion may be expected to spoil.
MOST_HARM = 0.005
_ONE_SIDED_95 = 1.645
_BATCH = 32


@dataclass(frozen=True)
class NumberChoice:
    """A number type and why. `trimmed` int8 takes its ranges from the most ordinary photos only."""

    number_type: NumberType
    reason: str
    trimmed: bool = False

    @property
    def label(self) -> str:
        """The choice in a few words."""
        return self.number_type + (" with trimmed ranges" if self.trimmed else "")

    def convert(self, model: keras.Model, calibration: Pixels, temperature: float) -> bytes:
        """The model's flatbuffer under this choice."""
        if self.trimmed:
            calibration = _most_ordinary(model, calibration)
        return convert(model, self.number_type, calibration, temperature)

    def with_fallbacks(self, model: keras.Model) -> Iterator["NumberChoice"]:
        """This choice, then the repair of int8, then each wider type."""
        yield self
        if self.number_type == "int8" and not self.trimmed and is_plain(model):
            yield replace(self, trimmed=True)
        types = get_args(NumberType)
        for wider in types[types.index(self.number_type) + 1 :]:
            yield NumberChoice(wider, self.reason)


def choose_number_type(
    held_out: Sequence[tuple[keras.Model, Pixels, NDArray[Any]]],
    calibration: Pixels,
    preferred: NumberType = "int8",
    max_bytes: int | None = None,
) -> NumberChoice:
    """The first type from `preferred` up that costs no validation accuracy beyond noise.

    `held_out` has one (model, pixels, labels) for each fold: photos which that model never learnt.
    No type wider than `max_bytes` allows is chosen; then the least harmful one that fits is.
    """
    labels = np.concatenate([labels for _, _, labels in held_out])
    logits = np.concatenate([predict_logits(model, pixels) for model, pixels, _ in held_out])
    temperature = fit_temperature(logits, labels)
    expected = softmax(logits / temperature, axis=1)
    was_right = expected.argmax(axis=1) == labels
    card = Card(tuple(map(str, range(logits.shape[1]))))
    harms: dict[NumberChoice, float] = {}
    story: list[str] = []
    for choice in NumberChoice(preferred, "").with_fallbacks(held_out[0][0]):
        files = [choice.convert(model, calibration, temperature) for model, _, _ in held_out]
        if harms and max_bytes is not None and len(add_metadata(files[0], card)) > max_bytes:
            story.append(f"{choice.label} is over the size limit")
            break
        folds = zip(files, held_out, strict=True)
        found = np.concatenate([Classifier(file).probabilities(fold[1]) for file, fold in folds])
        is_right = found.argmax(axis=1) == labels
        lost, gained = int((was_right & ~is_right).sum()), int((~was_right & is_right).sum())
        harms[choice] = expected_harm(expected, found)
        story.append(
            f"{choice.label} gets {is_right.sum()} of {len(labels)} validation photos right "
            f"(float: {was_right.sum()})"
        )
        within_noise = lost - gained <= _ONE_SIDED_95 * np.sqrt(lost + gained)
        if within_noise and harms[choice] <= MOST_HARM:
            return replace(choice, reason="; ".join(story) + ".")
        story[-1] += " and strays from the float model"
    return replace(min(harms, key=harms.__getitem__), reason="; ".join(story) + ".")


def expected_harm(expected: NDArray[Any], found: NDArray[Any]) -> float:
    """The accuracy lost by answering as `found` does, if the `expected` probabilities are true.

    Unlike plain agreement, it does not blame a conversion for tipping a near tie.
    """
    if not np.isfinite(found).all():
        return 1.0
    chosen = expected[np.arange(len(found)), found.argmax(axis=1)]
    return float(np.mean(expected.max(axis=1) - chosen))


def _most_ordinary(model: keras.Model, photos: Pixels) -> Pixels:
    """All but the quarter of the photos that most stretch a layer's range, and its int8 steps."""
    peaks = []
    for start in range(0, len(photos), _BATCH):
        values, layer_peaks = photos[start : start + _BATCH].astype(np.float32), []
        for layer in model.layers:
            if not isinstance(layer, keras.layers.InputLayer):
                values = layer(values)
                layer_peaks.append(np.abs(values).reshape(len(values), -1).max(axis=1))
        peaks.append(np.stack(layer_peaks, axis=1))
    table = np.concatenate(peaks)
    stretch = (table / (np.quantile(table, 0.75, axis=0) + 1e-9)).max(axis=1)
    return photos[np.argsort(stretch, kind="stable")[: len(photos) - len(photos) // 4]]

"""Finished model files, each compared with the float model that it came from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from scipy.special import softmax

from features.errors import InputError
from pipelines.deploy.card import Card
from pipelines.deploy.front import Point
from pipelines.deploy.inference import Classifier
from pipelines.deploy.metadata import add_metadata
from pipelines.deploy.number_type import MOST_HARM, NumberChoice, Pixels, expected_harm
from pipelines.deploy.silence import silenced

with silenced():
    from nas.training import predict_logits

# Past this share of spoilt answers, a file is no longer the model that the search chose.
RUINOUS_HARM = 0.05


@dataclass(frozen=True)
class CheckedFile:
    """A model file, and how it compares with its float model on non-test photos."""

    content: bytes
    number: NumberChoice
    agreement: float
    harm: float

    @property
    def faithful(self) -> bool:
        """Whether the conversion changed next to nothing."""
        return self.harm <= MOST_HARM


def checked_file(
    point: Point,
    choices: Iterable[NumberChoice],
    photos: Pixels,
    card: Card,
    max_bytes: int | None = None,
) -> CheckedFile:
    """The first of `choices` that is faithful, or else the least harmed within `max_bytes`."""
    expected = softmax(predict_logits(point.model, photos) / point.temperature, axis=1)
    tried: list[CheckedFile] = []
    for choice in choices:
        content = add_metadata(choice.convert(point.model, photos, point.temperature), card)
        if max_bytes is not None and len(content) > max_bytes:
            if tried:
                break
            raise InputError(
                f"The model takes {len(content):,} bytes as {choice.number_type}, over the limit "
                f"of {max_bytes:,}. Raise --max-kb."
            )
        found = Classifier(content).probabilities(photos)
        agreement = float((found.argmax(axis=1) == expected.argmax(axis=1)).mean())
        tried.append(CheckedFile(content, choice, agreement, expected_harm(expected, found)))
        if tried[-1].faithful:
            break
    first, best = tried[0], min(tried, key=lambda file: file.harm)
    if not best.harm <= RUINOUS_HARM:
        raise InputError(
            f"As {best.number.number_type} the model agrees with its float form on only "
            f"{best.agreement:.1%} of photos, so no file was written. Allow a wider number type: "
            "raise --max-kb for a run, or change --type for `export`."
        )
    if best is first:
        return best
    reason = (
        f"{first.number.reason} The final model agreed on only {first.agreement:.1%} of photos "
        f"as {first.number.label}, so it is {best.number.label}."
    )
    return replace(best, number=replace(best.number, reason=reason.strip()))

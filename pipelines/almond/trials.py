"""Training and validating one genome, on a worker."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from features.jitter import Jitter
from nas.anatomy import Anatomy
from nas.genome import Genome, Layout
from nas.halving import Rung
from nas.recipe import Recipe, photo_weights
from nas.search.optimizer import Candidate, Score
from pipelines.run.worker import Arrays, Outcome

if TYPE_CHECKING:
    import keras

    from nas.training import History

Rows = NDArray[np.integer]
Folds = Sequence[tuple[Rows, Rows]]
_CURVE_PHOTOS = 256


@dataclass(frozen=True)
class Workbench:
    """All that a worker needs. `pixels` holds each image size's renditions, the area one first."""

    pixels: Mapping[int, Sequence[NDArray[np.uint8]]]
    labels: Rows
    classes: int
    folds: Folds
    layout: Layout
    recipe: Recipe
    jitter: Jitter
    seed: int
    by_f1: bool
    """Whether fitness is macro F1, as published, rather than the loss negated."""

    def fit(
        self,
        genome: Genome,
        image_size: int,
        rows: Rows,
        steps: int,
        seconds: float = math.inf,
        weights: Sequence[NDArray[np.float32]] | None = None,
        watched: Rows | None = None,
    ) -> "tuple[keras.Model, History]":
        """Train a genome on `rows`, from `weights` if given, noting a curve on `watched` photos."""
        from nas.network import build_network

        model = build_network(genome, self.layout, self.classes, image_size, self.seed)
        if weights is not None:
            model.set_weights(weights)
        return model, self.train(model, rows, steps, seconds, watched)

    def train(
        self,
        model: "keras.Model",
        rows: Rows,
        steps: int,
        seconds: float = math.inf,
        watched: Rows | None = None,
    ) -> "History":
        """Train any network in place, with the recipe and the jitter."""
        from nas.training import Examples, predict_logits, train

        renditions = self.pixels[model.input_shape[1]]

        def watch() -> dict[str, float]:
            if watched is None:
                return {}
            few = watched[:: math.ceil(len(watched) / _CURVE_PHOTOS)]
            logits, truth = predict_logits(model, renditions[0], few), self.labels[few]
            if not np.isfinite(logits).all():
                raise FloatingPointError("the network's answers were not numbers")
            right = logits.argmax(axis=1) == truth
            return {
                "val_loss": float(_losses(logits, truth).mean()),
                "val_accuracy": float(right.mean()),
            }

        examples = Examples(renditions, self.labels, rows)
        return train(model, examples, self.recipe, steps, self.seed, self.jitter, seconds, watch)


def run_trials(bench: Workbench, candidates: list[Candidate], seconds: float) -> list[Outcome]:
    """The search's objective: train each candidate within `seconds`, and score it."""
    return [_run_trial(bench, candidate, seconds) for candidate in candidates]


def refit(bench: Workbench, job: tuple[Candidate, Arrays, int, float]) -> Outcome:
    """Carry on a finalist's training, more gently, on its validation photos too."""
    candidate, arrays, steps, seconds = job
    gentler = replace(bench.recipe, learning_rate=bench.recipe.learning_rate / 2)
    model, history = replace(bench, recipe=gentler).fit(
        Genome.from_genes(candidate.genes),
        dict(candidate.fidelity)["image_size"],
        np.union1d(*bench.folds[0]),
        steps,
        seconds,
        stored_weights(arrays),
    )
    return Outcome({"steps": history.steps}, _weight_arrays(model))


def stored_weights(arrays: Arrays, fold: int = 0) -> list[NDArray[np.float32]]:
    """One fold's weights, out of the arrays of a finalist or a refit."""
    return [arrays[name] for name in sorted(arrays) if name.startswith(f"weights_{fold}_")]


def _run_trial(bench: Workbench, candidate: Candidate, seconds: float) -> Outcome:
    from nas.training import predict_logits

    genome, fidelity = Genome.from_genes(candidate.genes), dict(candidate.fidelity)
    size, final = fidelity["image_size"], fidelity["rung"] == Rung.FINAL
    folds = bench.folds[:1] if fidelity["rung"] == Rung.SCREENING else bench.folds
    arrays: dict[str, Any] = {}
    parts = []
    for fold, (fit, held) in enumerate(folds):
        model, history = bench.fit(
            genome,
            size,
            fit,
            fidelity["steps"],
            seconds / len(folds),
            watched=held if final else None,
        )
        parts.append([predict_logits(model, pixels, held) for pixels in bench.pixels[size]])
        arrays |= _weight_arrays(model, fold)
    # Scored in every rendition, since the model must hold however a photo was shrunk.
    logits = np.concatenate(parts, axis=1)
    truth = bench.labels[np.concatenate([held for _, held in folds])]
    losses = np.mean([_losses(each, truth) for each in logits], axis=0)
    losses *= photo_weights(truth, bench.recipe.balance)
    network = Anatomy(genome, bench.layout, bench.classes, size)
    metrics = {
        "loss": float(losses.mean()),
        "accuracy": float((logits.argmax(axis=2) == truth).mean()),
        "macro_f1": _macro_f1(logits, truth),
        "parameters": network.parameters,
        "macs": network.macs,
        "file_bytes": network.file_bytes,
        "ram_bytes": network.ram_bytes,
        "steps_done": history.steps,
    }
    if not np.isfinite(losses).all():
        raise FloatingPointError("the validation loss was not a number")
    fitness = metrics["macro_f1"] if bench.by_f1 else -metrics["loss"]
    if not final:
        return Outcome(Score(fitness, metrics))
    arrays |= {"logits": logits[0], "losses": losses}
    return Outcome(Score(fitness, metrics | {"curve": history.curve}), arrays)


def _weight_arrays(model: "keras.Model", fold: int = 0) -> dict[str, NDArray[np.float32]]:
    return {f"weights_{fold}_{n:02}": array for n, array in enumerate(model.get_weights())}


def _losses(logits: NDArray[np.float32], truth: Rows) -> NDArray[np.float64]:
    return np.asarray(-log_softmax(logits.astype(float), axis=1)[np.arange(len(truth)), truth])


def _macro_f1(logits: NDArray[np.float32], truth: Rows) -> float:
    from sklearn.metrics import f1_score

    answers = logits.argmax(axis=2).ravel()
    return float(f1_score(np.tile(truth, len(logits)), answers, average="macro", zero_division=0))

"""Training and scoring the almond study's networks, on a worker."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from features.backbones import BACKBONES, Backbone
from features.errors import InputError
from nas.genome import Genome
from nas.recipe import Recipe
from nas.search.optimizer import Candidate, Score
from pipelines.almond.trials import Workbench
from pipelines.studies.scores import Row, measure

if TYPE_CHECKING:
    import keras

Rows = NDArray[np.integer]
_CURVE_PHOTOS = 128


@dataclass(frozen=True)
class Contender:
    """A genome, or the name of a pretrained network, and how it is trained."""

    network: Genome | str
    image_size: int
    recipe: Recipe
    epochs: float

    @property
    def title(self) -> str:
        return "Genetic CNN" if isinstance(self.network, Genome) else BACKBONES[self.network].title


@dataclass(frozen=True)
class Arena:
    """All that a worker needs. Every contender gets the search's augmentation."""

    bench: Workbench
    backbones: Mapping[str, Backbone]
    classes: Sequence[str]
    test: Rows

    def train(self, contender: Contender, fit: Rows, held: Rows) -> "tuple[keras.Model, list[Row]]":
        """The network trained on `fit`, and its learning curve."""
        from features.backbones import FineTuning
        from nas.network import build_network, folded_network
        from nas.training import Examples, predict_logits, train

        bench, network, size = self.bench, contender.network, contender.image_size
        if isinstance(network, Genome):
            model = build_network(network, bench.layout, bench.classes, size, bench.seed)
        else:
            model = FineTuning(self.backbones[network], bench.classes, size, seed=bench.seed).model
        few = held[:: math.ceil(len(held) / _CURVE_PHOTOS)]

        def watch() -> dict[str, float]:
            logits, truth = predict_logits(model, bench.pixels[size][0], few), bench.labels[few]
            if not np.isfinite(logits).all():
                raise FloatingPointError("the network's answers were not numbers")
            losses = -log_softmax(logits.astype(float), axis=1)[np.arange(len(few)), truth]
            right = logits.argmax(axis=1) == truth
            return {"val_loss": float(losses.mean()), "val_accuracy": float(right.mean())}

        examples = Examples(bench.pixels[size], bench.labels, fit)
        steps = math.ceil(contender.epochs * len(fit) / contender.recipe.batch_size)
        history = train(
            model, examples, contender.recipe, steps, bench.seed, bench.jitter, watch=watch
        )
        if isinstance(network, Genome):
            model = folded_network(network, bench.layout, bench.classes, size, model.get_weights())
        return model, history.curve

    def score(self, model: "keras.Model", rows: Rows) -> Row:
        """The measures on these photos, and the time that Keras took over them."""
        from nas.training import predict_logits

        started = time.perf_counter()
        logits = predict_logits(model, self.bench.pixels[model.input_shape[1]][0], rows)
        seconds = time.perf_counter() - started
        return measure(self.bench.labels[rows], logits, self.classes) | {"seconds": seconds}


def try_recipes(arena: Arena, _: list[Candidate], contender: Contender) -> list[Score]:
    """The grid search's objective: macro F1 on the run's validation photos, as for genomes."""
    fit, held = arena.bench.folds[0]
    model, curve = arena.train(contender, fit, held)
    scored = arena.score(model, held)
    metrics = {"accuracy": scored["accuracy"], "loss": curve[-1]["val_loss"], "curve": curve}
    return [Score(scored["f1"], metrics)]


def run_fold(arena: Arena, job: tuple[Contender, int, Rows, Rows]) -> dict[str, Any]:
    """Train on one fold and score it. The first fold's network is also measured as a file."""
    from pipelines.studies.device import device_cost

    contender, fold, fit, held = job
    seeded = replace(arena, bench=replace(arena.bench, seed=arena.bench.seed + fold))
    try:
        model, curve = seeded.train(contender, fit, held)
    except FloatingPointError as error:
        setting = (
            "training.learning_rate"
            if isinstance(contender.network, Genome)
            else "study.learning_rates"
        )
        raise InputError(f"Training {contender.title} failed: {error}. Lower {setting}.") from error
    cost = {} if fold else {"parameters": model.count_params(), **device_cost(model, "float32")}
    scores = {"held": arena.score(model, held), "test": arena.score(model, arena.test)}
    return {**scores, "curve": curve, "cost": cost}

"""Training and scoring the almond study's networks, on a worker."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from features.backbones import BACKBONES, Backbone
from features.errors import InputError
from nas.genome import Genome
from nas.recipe import Recipe
from nas.search.optimizer import Candidate, Score
from pipelines.almond.trials import Rows, Workbench
from pipelines.studies.scores import Row, measure

if TYPE_CHECKING:
    import keras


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
        from nas.network import folded_network

        bench = replace(self.bench, recipe=contender.recipe)
        network, size = contender.network, contender.image_size
        steps = math.ceil(contender.epochs * len(fit) / contender.recipe.batch_size)
        if isinstance(network, Genome):
            model, history = bench.fit(network, size, fit, steps, watched=held)
            model = folded_network(network, bench.layout, bench.classes, size, model.get_weights())
        else:
            model = FineTuning(self.backbones[network], bench.classes, size, seed=bench.seed).model
            history = bench.train(model, fit, steps, watched=held)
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

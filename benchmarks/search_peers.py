"""Architecture search beside KerasTuner's Hyperband and Optuna's TPE, on the same 16 genes."""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import keras
import keras_tuner
import optuna

from benchmarks.curves import draw_races
from benchmarks.plain_keras import Parts, accuracy, load_parts, plain_network
from benchmarks.record import record
from benchmarks.targets import JOBS, measure
from nas.genome import GENE_NAMES, Genome, Layout, Ranges

Curve = list[dict[str, float]]
SETS = ("almonds", "leaves")
IMAGE_SIZE, EPOCHS = 64, 27
PLAIN = Layout(batch_norm=False, head="flatten")


class TimeUp(BaseException):
    """Ends a peer's search. KerasTuner would catch and retry an ordinary exception."""


@dataclass
class Scoreboard:
    """The test accuracy of a peer's best epoch so far by validation, off the peer's clock."""

    parts: Parts
    seconds: float
    started: float = field(default_factory=time.perf_counter)
    best: float = 0.0
    curve: Curve = field(default_factory=list)

    def watching(self, model: keras.Model) -> keras.callbacks.Callback:
        def epoch_ended(epoch: int, logs: dict[str, float]) -> None:
            now = time.perf_counter()
            if now - self.started > self.seconds:
                raise TimeUp
            if logs["val_accuracy"] > self.best:
                self.best, score = logs["val_accuracy"], accuracy(model, self.parts.test)
                size = {"parameters": model.count_params()}
                self.curve.append(
                    {"seconds": now - self.started, "accuracy %": 100 * score, **size}
                )
                self.started += time.perf_counter() - now

        return keras.callbacks.LambdaCallback(on_epoch_end=epoch_ended)


def compiled(choose: Callable[..., Any], whole: Callable[..., int], classes: int) -> keras.Model:
    """A network whose genes come from a peer's own functions for categories and whole numbers."""
    ranges = Ranges()
    block = [ranges.kernels, ranges.filters, ranges.activations, ranges.pools, ranges.pool_sizes]
    genes = {
        name: whole(name, *values)
        if name.startswith(("filters", "dense"))
        else choose(name, values)
        for name, values in zip(GENE_NAMES, [*block * 3, ranges.dense], strict=True)
    }
    model = plain_network(Genome.from_named(genes), PLAIN, classes, IMAGE_SIZE)
    model.compile(
        "adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True), metrics=["accuracy"]
    )
    return model


def hyperband(board: Scoreboard, seed: int) -> None:
    class Networks(keras_tuner.HyperModel):
        def build(self, hp: Any) -> keras.Model:
            return compiled(hp.Choice, hp.Int, board.parts.classes)

        def fit(self, hp: Any, model: keras.Model, *data: Any, **options: Any) -> Any:
            options["callbacks"] += [
                keras.callbacks.EarlyStopping(patience=5),
                board.watching(model),
            ]
            return model.fit(*data, **options)

    with tempfile.TemporaryDirectory() as directory:
        tuner = keras_tuner.Hyperband(
            Networks(),
            "val_accuracy",
            EPOCHS,
            hyperband_iterations=100,
            seed=seed,
            directory=directory,
        )
        tuner.search(*board.parts.train, validation_data=board.parts.val, verbose=0)


def tpe(board: Scoreboard, seed: int) -> None:
    def objective(trial: optuna.Trial) -> float:
        def report(epoch: int, logs: dict[str, float]) -> None:
            trial.report(logs["val_accuracy"], epoch)
            if trial.should_prune():
                raise optuna.TrialPruned

        keras.backend.clear_session()
        model = compiled(trial.suggest_categorical, trial.suggest_int, board.parts.classes)
        callbacks = [board.watching(model), keras.callbacks.LambdaCallback(on_epoch_end=report)]
        history = model.fit(
            *board.parts.train,
            validation_data=board.parts.val,
            epochs=EPOCHS,
            callbacks=callbacks,
            verbose=0,
        )
        return max(history.history["val_accuracy"])

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler, pruner = (
        optuna.samplers.TPESampler(seed=seed),
        optuna.pruners.HyperbandPruner(1, EPOCHS),
    )
    optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner).optimize(objective)


PEERS = {"KerasTuner Hyperband": hyperband, "Optuna TPE": tpe}


def peer_curve(name: str, source: Path, seed: int, seconds: float) -> Curve:
    """A peer's progress. Its clock starts after imports and decoding; Orchard's includes them."""
    keras.utils.set_random_seed(seed)
    board = Scoreboard(load_parts(source, seed, IMAGE_SIZE), seconds)
    try:
        PEERS[name](board, seed)
    except TimeUp:
        board.curve.append(board.curve[-1] | {"seconds": seconds})
    return board.curve


def race(data: Path, photos: str, seed: int, seconds: float) -> dict[str, Curve]:
    """Each tool's progress. Orchard's points are whole commands: a minute's, and the default."""
    ours = [measure(job, data, seed) for job in (f"{photos}-minute", photos)]
    source = data / JOBS[photos][1]
    return {"Orchard": ours} | {name: peer_curve(name, source, seed, seconds) for name in PEERS}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with the manifests")
    parser.add_argument("--photos", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--seconds", type=float, default=600, help="each peer's time")
    options, races, rows = parser.parse_args(argv), {}, []
    for seed, photos in product(options.seeds, options.photos):
        curves = race(options.data, photos, seed, options.seconds)
        races[photos.capitalize(), seed] = {
            tool: [(point["seconds"], point["accuracy %"]) for point in curve]
            for tool, curve in curves.items()
        }
        rows += [
            {"photos": photos, "tool": tool, "seed": seed, **point}
            for tool, curve in curves.items()
            for point in curve
        ]
        # After every race, since all of them take hours.
        record("search_peers", rows)
        draw_races("search_peers", races, "Test accuracy, %", floor=85)


if __name__ == "__main__":
    main()

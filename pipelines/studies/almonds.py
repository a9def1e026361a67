"""The almond paper's study: the winner against pretrained networks, under cross-validation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from features.backbones import Backbone, load_backbone
from features.cache import hash_of
from features.photos import grouped_folds
from nas.genome import Genome
from nas.search.baselines import Listed
from nas.search.optimizer import Candidate
from pipelines.almond.settings import AlmondSettings
from pipelines.almond.sizing import network_space, plan_of, resolve
from pipelines.almond.workbench import whole_workbench
from pipelines.run.flow import Result
from pipelines.run.session import Run
from pipelines.studies.contenders import Arena, Contender, run_fold, try_recipes
from pipelines.studies.preflight import (
    BUILDING_SECONDS,
    photo_seconds,
    require_weights,
    say_estimate,
)
from pipelines.studies.record import Record, published_settings, recording
from pipelines.studies.scores import TEST, Row, confusions, summarised, where

HELD_OUT = "held-out folds (photos that the search saw)"
_MEASURES = ("accuracy", "precision", "recall", "f1", "kappa", "auc")


def announce(run: Run[AlmondSettings]) -> None:
    """Stop if weights are missing; otherwise say how long the study will take."""
    settings, study = run.settings, run.settings.study
    _folds(run)
    fitted = len(run.split.development) * (1 - 1 / study.folds)
    trainings = sum(
        study.epochs * fitted * photo_seconds(backbone, study.image_size)[1] + 2 * BUILDING_SECONDS
        for backbone in _backbones(settings).values()
    )
    space = network_space(settings, run.photos.classes)
    genes = Genome.parse(settings.genome).genes() if settings.genome else space.starter()
    step = space.anatomy(genes, max(space.image_sizes)).step_seconds
    winner = plan_of(settings).final_steps * step + BUILDING_SECONDS
    grid = trainings * len(_grid(settings, study.backbones[0]))
    say_estimate(run, {"grid search": grid, "folds": study.folds * (trainings + winner)})


def compare(run: Run[AlmondSettings], result: Result) -> None:
    """Choose each pretrained network's recipe, cross-validate all, and write the tables."""
    winner = _winner(run, result)
    bench = whole_workbench(run, sorted({winner.image_size, run.settings.study.image_size}))
    arena = Arena(bench, _backbones(run.settings), run.photos.classes, run.split.test)
    rivals, grid = _search_grid(run, arena)
    folds = _cross_validate(run, arena, [winner, *rivals])
    published = published_settings(run, resolve)
    with recording(run, published, published.study.backbones, arena.backbones.values()) as record:
        record.table("grid_search", grid)
        _write(record, folds, run.photos.classes)


def _backbones(settings: AlmondSettings) -> dict[str, Backbone]:
    study = settings.study
    require_weights(study.backbones, "study.backbones", study.weights, "study.weights")
    return {name: load_backbone(name, study.weights.get(name)) for name in study.backbones}


def _folds(run: Run[AlmondSettings]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Grouped folds over the non-test photos: no network of a study learns from a test photo."""
    photos, used, settings = run.photos, run.split.development, run.settings
    folds = grouped_folds(
        photos.labels[used], photos.groups[used], settings.study.folds, settings.seed
    )
    return [(used[fit], used[held]) for fit, held in folds]


def _winner(run: Run[AlmondSettings], result: Result) -> Contender:
    recipe, genome = run.settings.training, Genome.parse(result["search"]["winner"]["genome"])
    epochs = plan_of(run.settings).final_steps * recipe.batch_size / len(run.split.folds[0][0])
    return Contender(genome, result["model"]["image_size"], recipe, epochs)


def _grid(settings: AlmondSettings, network: str) -> list[Contender]:
    study = settings.study
    recipes = (
        replace(settings.training, optimizer=optimizer, learning_rate=rate, batch_size=batch)
        for optimizer, rate, batch in product(
            study.optimizers, study.learning_rates, study.batch_sizes
        )
    )
    return [Contender(network, study.image_size, recipe, study.epochs) for recipe in recipes]


def _describe(contender: Contender) -> Row:
    recipe = contender.recipe
    chosen = {key: getattr(recipe, key) for key in ("optimizer", "learning_rate", "batch_size")}
    return {"model": contender.title, "image_size": contender.image_size, **chosen}


def _key(arena: Arena, contender: Contender) -> str:
    """Stands for all that a training depends on and that a resumed run may change."""
    return (
        f"{contender.title} {hash_of([contender, arena.backbones.get(str(contender.network))])[:8]}"
    )


def _search_grid(run: Run[AlmondSettings], arena: Arena) -> tuple[list[Contender], list[Row]]:
    """Each pretrained network with its best recipe, and the table of all that were tried."""
    grids = {name: _grid(run.settings, name) for name in arena.backbones}
    named = {f"grid {hash_of(_key(arena, c) for c in g)[:8]} {n}": g for n, g in grids.items()}
    searches = {
        name: Listed(Candidate((place,)) for place in range(len(grid)))
        for name, grid in named.items()
    }
    run.search(
        "Grid search for the pretrained networks",
        searches,
        try_recipes,
        arena,
        gpu=True,
        prepare=lambda name, candidates: named[name][candidates[0].genes[0]],
        describe=lambda name, candidate: _describe(named[name][candidate.genes[0]]),
    )
    rivals, table = [], []
    for name, search in searches.items():
        best, _ = max(
            search.results(), key=lambda each: (each[1].fitness, -each[1].metrics["loss"])
        )
        rivals.append(named[name][best.genes[0]])
        for candidate, contender in zip(search.asked, named[name], strict=True):
            score = search.scores[candidate]
            f1 = None if score.error else score.fitness
            outcome = {"validation_f1": f1, "chosen": candidate == best, "error": score.error}
            table.append(_describe(contender) | outcome)
    return rivals, table


def _cross_validate(
    run: Run[AlmondSettings], arena: Arena, contenders: Sequence[Contender]
) -> dict[Contender, list[Row]]:
    folds = _folds(run)
    jobs = {
        f"fold {fold + 1} of {len(folds)} {_key(arena, contender)}": (contender, fold, *folds[fold])
        for contender, fold in product(contenders, range(len(folds)))
    }
    done = run.jobs("Cross-validating", run_fold, jobs, arena, gpu=True)
    return {each: [done[name] for name in jobs if jobs[name][0] == each] for each in contenders}


def _write(record: Record, folds: Mapping[Contender, list[Row]], classes: Sequence[str]) -> None:
    from pipelines.studies import plots

    rows = [
        {"model": contender.title, "scored_on": photos, "fold": number, **fold[part]}
        for part, photos in (("held", HELD_OUT), ("test", TEST))
        for contender, own in folds.items()
        for number, fold in enumerate(own, start=1)
    ]
    summary, held = (
        summarised(rows, ("model", "scored_on"), "fold"),
        where(rows, scored_on=HELD_OUT),
    )
    record.table("scores", summary)
    record.table("folds", rows)
    record.table("cost", [_describe(each) | own[0]["cost"] for each, own in folds.items()])
    curves = {each.title: [fold["curve"] for fold in own] for each, own in folds.items()}
    title = HELD_OUT.capitalize()
    record.plot("learning_curves", plots.learning_curves(curves))
    record.plot("confusion", plots.confusion_matrices(title, confusions(held, "model"), classes))
    record.plot("box_plots", plots.box_plots(title, held, "model", _MEASURES))
    record.headline(f"Accuracy on the {TEST}", where(summary, scored_on=TEST), "model")

"""The leaf paper's study: each network alone, fused and selected, by a table of classifiers."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from features.errors import InputError
from features.photos import grouped_folds
from pipelines.apple.extraction import Features
from pipelines.apple.optional_steps import fused_columns, refined_columns
from pipelines.apple.pool import Pool
from pipelines.apple.rows import Fold, Rows, augment_photos
from pipelines.apple.settings import LeafSettings
from pipelines.run.flow import Result
from pipelines.run.session import Run
from pipelines.run.worker import Outcome
from pipelines.studies import plots
from pipelines.studies.pools import (
    apple_recording,
    find_mask,
    pool_key,
    study_pool,
    study_run,
    workload,
)
from pipelines.studies.preflight import say_estimate
from pipelines.studies.record import Record, with_settings
from pipelines.studies.scores import TEST, Row, confusions, measure, summarised, where
from selection import make_classifier
from selection.costs import Mask

HELD_OUT = "held-out folds (photos that fine-tuning and the search saw)"
# Rough seconds of one core, for each feature: per row for 30 trees, per pair of rows for the rest.
_TREE_SECONDS, _PAIR_SECONDS = 4e-6, 1.5e-10


@dataclass(frozen=True)
class _Table:
    """All that a worker needs to fill in a cell."""

    features: Features
    labels: NDArray[Any]
    folds: Sequence[Fold]
    test_features: Features
    test_labels: NDArray[Any]
    classes: Sequence[str]
    seed: int


def announce(run: Run[LeafSettings]) -> None:
    """Stop if weights are missing; otherwise say how long the study will take."""
    run = study_run(run, run.settings.features.views)
    study, asked, work = run.settings.study, run.settings.features, workload(run, 1)
    _folds(run, augment_photos(with_settings(run, run.settings)))
    columns = 3 * work.source_width * len(asked.backbones) * len(asked.views)
    fits = (
        _TREE_SECONDS if name == "bagged_trees" else _PAIR_SECONDS * work.rows
        for name in study.classifiers
    )
    parts = {
        "networks": work.network_seconds,
        "search": work.search_seconds,
        "classifiers": study.folds * work.rows * columns * sum(fits),
    }
    say_estimate(run, parts)


def compare(run: Run[LeafSettings], result: Result) -> None:
    """Make each experiment's features, cross-validate every classifier on them, and write up."""
    run = study_run(run, run.settings.features.views)
    settings, (pool, test) = run.settings, study_pool(run)
    key = pool_key(pool, settings.search)
    experiments, history = _experiments(run, pool, key)
    folds, test_labels = _folds(run, pool.rows), run.photos.labels[run.split.test]
    table = _Table(
        pool.features,
        pool.rows.labels,
        folds,
        pool.gather(test),
        test_labels,
        run.photos.classes,
        settings.seed,
    )
    cells = list(product(experiments, settings.study.classifiers))
    jobs = {f"{e} by {c} in {len(folds)} folds {key}": (experiments[e], c) for e, c in cells}
    done = run.jobs("Cross-validating the classifiers", _fill_cell, jobs, table)
    rows = [
        {"experiment": experiment, "classifier": classifier, **row}
        for (experiment, classifier), cell in zip(cells, done.values(), strict=True)
        for row in cell
    ]
    with apple_recording(run) as record:
        _write(record, rows, run.photos.classes)
        curve: dict[str, plots.Line] = {
            settings.search.optimizer: (np.arange(len(history)), history)
        }
        record.plot("fitness", plots.lines("The search", {("Generation", "Best fitness"): curve}))


def _folds(run: Run[LeafSettings], rows: Rows) -> list[Fold]:
    """Grouped folds over the non-test rows. Copies are learnt from, and never scored."""
    real, study = rows.plan.is_original, run.settings.study
    groups = rows.groups[real]
    dealt = grouped_folds(rows.labels[real], groups, study.folds, run.settings.seed)
    insides = (np.isin(rows.groups, groups[held]) for _, held in dealt)
    folds = [(np.flatnonzero(~inside), np.flatnonzero(inside & real)) for inside in insides]
    fewest = min(len(fit) for fit, _ in folds)
    if fewest < 10 and any(name.endswith("_knn") for name in study.classifiers):
        raise InputError(
            f"The KNN classifiers need 10 photos to learn from, and a fold has {fewest}. "
            "Add photos, or leave them out of study.classifiers."
        )
    return folds


def _experiments(
    run: Run[LeafSettings], pool: Pool, key: str
) -> tuple[dict[str, Mask], list[float]]:
    """Each experiment's columns, and the course of the search."""
    alone = {each.name: pool.source == number for number, each in enumerate(pool.sources)}
    # Not in the paper: without this control, nothing shows what fusion itself adds.
    control = {"side by side": np.ones(len(pool), bool)} if len(alone) > 1 else {}
    fused, name = fused_columns(pool), f"selection {key}"
    done = run.jobs(
        "Selecting from the fused features", _select, {name: run.settings}, pool.narrowed(fused)
    )
    selected = fused.copy()
    selected[fused] = run.job_arrays(name)["mask"]
    return alone | control | {"fused": fused, "selected": selected}, done[name]


def _select(pool: Pool, settings: LeafSettings) -> Outcome:
    mask, history = find_mask(settings, pool)
    return Outcome(history, {"mask": refined_columns(pool, mask, settings.seed)})


def _fill_cell(table: _Table, job: tuple[Mask, str]) -> list[Row]:
    """One classifier on one experiment's columns: each fold's fit, on its fold and on the test."""
    columns, name = job
    features, test = table.features[:, columns], table.test_features[:, columns]
    rows = []
    for number, (fit, held) in enumerate(table.folds, start=1):
        started = time.perf_counter()
        fitted = make_classifier(name, seed=table.seed).fit(features[fit], table.labels[fit])
        facts = {"fold": number, "features": int(columns.sum())}
        timing = {"fit_seconds": time.perf_counter() - started}
        for photos, values, labels in (
            (HELD_OUT, features[held], table.labels[held]),
            (TEST, test, table.test_labels),
        ):
            started = time.perf_counter()
            scores = _class_scores(fitted, values, len(table.classes))
            timing["seconds"] = time.perf_counter() - started
            rows.append(
                {"scored_on": photos} | facts | measure(labels, scores, table.classes) | timing
            )
    return rows


def _class_scores(fitted: Pipeline, features: Features, classes: int) -> NDArray[np.float64]:
    """A column for every class, even one that the fold had no photo of."""
    if hasattr(fitted, "predict_proba"):
        known = np.log(fitted.predict_proba(features) + 1e-9)
    else:
        known = fitted.decision_function(features)
    known = np.column_stack([-known, known]) if known.ndim == 1 else known
    scores = np.full((len(features), classes), -np.inf)
    scores[:, fitted.classes_] = known
    return scores


def _write(record: Record, rows: Sequence[Row], classes: Sequence[str]) -> None:
    by, test = ("experiment", "classifier", "scored_on"), where(rows, scored_on=TEST)
    record.table("scores", summarised(test + where(rows, scored_on=HELD_OUT), by, "fold"))
    record.table("folds", rows)
    names = list(dict.fromkeys(row["classifier"] for row in rows))
    overview: Mapping[str, Row] = {name: {"classifier": name, "scored_on": TEST} for name in names}
    for row in summarised(test, by, "fold"):
        overview[row["classifier"]][row["experiment"]] = row["accuracy"]
    record.table("accuracy", list(overview.values()))
    wide = [{"classifier": row["classifier"], row["experiment"]: row["accuracy"]} for row in test]
    experiments = list(dict.fromkeys(row["experiment"] for row in rows))
    record.plot(
        "box_plots", plots.box_plots(f"Accuracy on the {TEST}", wide, "classifier", experiments)
    )
    lead = "cubic_svm" if "cubic_svm" in names else names[0]
    own = where(test, classifier=lead)
    title, counts = f"{lead} on the {TEST}", confusions(where(own, fold=1), "experiment")
    record.plot("confusion", plots.confusion_matrices(title, counts, classes))
    record.headline(f"Accuracy of {title}", summarised(own, by, "fold"), "experiment")

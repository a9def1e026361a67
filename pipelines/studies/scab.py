"""The scab paper's study: single networks against hybrids, on clean and on noisy test photos."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, get_args

import numpy as np

from features.augment import NoiseKind, add_noise, augment, plan_augmentation
from pipelines.apple.extraction import extract
from pipelines.apple.rows import held_back_photos
from pipelines.apple.settings import ScabSettings
from pipelines.apple.sources import Source
from pipelines.run.flow import Result
from pipelines.run.session import Run
from pipelines.studies import plots
from pipelines.studies.hybrids import (
    CLEAN,
    Evidence,
    Exam,
    Hybrid,
    measure_model,
    score_hybrid,
    score_single,
    single_name,
)
from pipelines.studies.pools import apple_recording, pool_key, study_pool, study_run, workload
from pipelines.studies.preflight import BUILDING_SECONDS, say_estimate
from pipelines.studies.record import Record
from pipelines.studies.scores import TEST, Row, confusions, summarised, where


@dataclass(frozen=True)
class _Model:
    """What each repeat of a model gave, and the arrays of the first."""

    repeats: Sequence[Row]
    first: Mapping[str, Any]
    blueprint: Any
    """What `measure_model` builds it from."""


def announce(run: Run[ScabSettings]) -> None:
    """Stop if weights are missing; otherwise say how long the study will take."""
    run = study_run(run, run.settings.study.views)
    study, hybrids = run.settings.study, len(_hybrids(run.settings, 0))
    work = workload(run, 2 + len(_noises(run.settings)))
    backbones = len(run.settings.features.backbones)
    parts = {
        "networks": work.network_seconds,
        "searches": hybrids * study.repeats * work.search_seconds,
        "device costs": (len(study.views) + hybrids) * backbones * BUILDING_SECONDS,
    }
    say_estimate(run, parts)


def compare(run: Run[ScabSettings], result: Result) -> None:
    """Score every model in every condition, measure each as a file, and write the tables."""
    run = study_run(run, run.settings.study.views)
    pool, test = study_pool(run)
    exams = {CLEAN: Exam(test, run.photos.labels[run.split.test])}
    evidence = Evidence(pool, exams | dict(_harder_exams(run, pool.sources)), run.photos.classes)
    key = pool_key(pool, *evidence.exams, run.settings.search)
    singles, hybrids = _score_singles(run, evidence, key), _score_hybrids(run, evidence, key)
    models = singles | hybrids
    jobs = {f"cost of {name} {key}": model.blueprint for name, model in models.items()}
    costs = run.jobs("Measuring memory and latency", measure_model, jobs, evidence).values()
    with apple_recording(run) as record:
        _write_scores(record, models, dict(zip(models, costs, strict=True)), evidence)
        _write_noise(record, models, run.settings, evidence.classes)
        _write_searches(record, hybrids)
        for kind, some in (("single", singles), ("hybrid", hybrids)):
            scores = {name: model.first["scores"] for name, model in some.items()}
            title = f"{kind.capitalize()} models on the test photos"
            curves = plots.roc_and_precision(title, exams[CLEAN].labels, scores, evidence.classes)
            record.plot(f"roc_{kind}", curves)


def _noises(settings: ScabSettings) -> dict[str, tuple[NoiseKind, float]]:
    levels = ((k, level) for k in get_args(NoiseKind) for level in getattr(settings.study, k))
    return {f"{kind} {level}": (kind, level) for kind, level in sorted(levels)}


def _harder_exams(run: Run[ScabSettings], sources: Sequence[Source]) -> Iterator[tuple[str, Exam]]:
    """The test photos augmented as the paper's were, then under each noise; extracted together."""
    settings, test, labels = run.settings, run.split.test, run.photos.labels
    share = round(settings.augment.per_class * settings.split.test / (1 - settings.split.test))
    per_class = max(share, np.bincount(labels[test]).max())
    plan = plan_augmentation(test, labels, settings.augment.operations, per_class, settings.seed)
    noises, pixels = _noises(settings), run.photos.pixels(settings.features.image_size)

    def photos() -> Iterator[Any]:
        yield from (augment(pixels[photo], operation, seed) for photo, operation, seed in plan)
        for kind, level in noises.values():
            rng = np.random.default_rng(settings.seed)
            yield from (add_noise(photo, kind, level, rng) for photo in held_back_photos(run))

    truths = {"augmented": labels[plan.sources]} | dict.fromkeys(noises, labels[test])
    ends = np.cumsum([len(truth) for truth in truths.values()])
    extracted = extract(run, sources, photos(), int(ends[-1]))
    for (name, truth), end in zip(truths.items(), ends, strict=True):
        yield name, Exam([each[end - len(truth) : end] for each in extracted], truth)


def _hybrids(settings: ScabSettings, repeat: int) -> list[Hybrid]:
    """Each view alone and all together, by each optimizer."""
    study, seed = settings.study, (settings.seed + repeat) % 2**31
    view_sets = dict.fromkeys([*((view,) for view in study.views), study.views])
    return [
        Hybrid(views, settings.changed({"search.optimizer": optimizer, "seed": seed}))
        for views, optimizer in product(view_sets, study.optimizers)
    ]


def _score_singles(run: Run[ScabSettings], evidence: Evidence, key: str) -> dict[str, _Model]:
    names = [single_name(source) for source in evidence.pool.sources]
    fine_tuned = bool(run.settings.fine_tuning.epochs)
    jobs = {f"{name} {key}": (number, fine_tuned) for number, name in enumerate(names)}
    done = run.jobs("Scoring the single networks", score_single, jobs, evidence)
    return {names[n]: _Model([done[job]], run.job_arrays(job), n) for n, job in enumerate(jobs)}


def _score_hybrids(run: Run[ScabSettings], evidence: Evidence, key: str) -> dict[str, _Model]:
    def job(hybrid: Hybrid, repeat: int) -> str:
        return f"{hybrid.name} repeat {repeat + 1} {key}"

    repeats = range(run.settings.study.repeats)
    jobs = {job(each, n): each for n in repeats for each in _hybrids(run.settings, n)}
    done = run.jobs("Searching for the hybrids' masks", score_hybrid, jobs, evidence)
    models = {}
    for hybrid in _hybrids(run.settings, 0):
        first, values = run.job_arrays(job(hybrid, 0)), [done[job(hybrid, n)] for n in repeats]
        models[hybrid.name] = _Model(values, first, (hybrid, first["mask"]))
    return models


def _rows(models: Mapping[str, _Model]) -> list[Row]:
    return [
        {"model": name, "test_photos": condition, "repeat": number, **marks}
        for name, model in models.items()
        for number, repeat in enumerate(model.repeats, start=1)
        for condition, marks in repeat["marks"].items()
    ]


def _write_scores(
    record: Record, models: Mapping[str, _Model], costs: Mapping[str, Row], evidence: Evidence
) -> None:
    rows, by = _rows(models), ("model", "test_photos")
    clean = where(rows, test_photos=CLEAN)
    summary = summarised(clean, by, "repeat")
    record.table("scores", summary + summarised(where(rows, test_photos="augmented"), by, "repeat"))
    record.table("repeats", rows)
    record.table(
        "cost",
        [{"model": r["model"], **costs[r["model"]], "accuracy": r["accuracy"]} for r in summary],
    )
    title, counts = TEST.capitalize(), confusions(where(clean, repeat=1), "model")
    record.plot("confusion", plots.confusion_matrices(title, counts, evidence.classes))
    record.plot("box_plots", plots.box_plots(title, clean, "model", ("accuracy", "f1", "auc")))
    record.headline(f"Accuracy on the {TEST}", summary, "model")


def _write_noise(
    record: Record, models: Mapping[str, _Model], settings: ScabSettings, classes: Sequence[str]
) -> None:
    rows, noises = _rows(models), _noises(settings)
    table: dict[str, Row] = {name: {"model": name} for name in models}
    for row in summarised(rows, ("model", "test_photos"), "repeat"):
        if (condition := row["test_photos"]) in (CLEAN, *noises):
            table[row["model"]] |= {
                condition: row["accuracy"],
                f"{condition} sd": row["accuracy sd"],
            }
    record.table("noise", list(table.values()))
    panels = {}
    for kind in get_args(NoiseKind):
        levels = {CLEAN: 0.0} | {name: level for name, (k, level) in noises.items() if k == kind}
        panels[f"Level of {kind.replace('_', ' ')} noise", "Accuracy"] = {
            name: (list(levels.values()), [row[c] for c in levels]) for name, row in table.items()
        }
    record.plot("noise", plots.lines("Accuracy on noisy test photos", panels))
    last = list(models)[-1]
    counts = confusions(where(rows, model=last, repeat=1), "test_photos")
    record.plot("noise_confusion", plots.confusion_matrices(last, counts, classes))


def _write_searches(record: Record, hybrids: Mapping[str, _Model]) -> None:
    repeats = [(name, repeat) for name, model in hybrids.items() for repeat in model.repeats]
    controls = [
        {"model": name, "accuracy": each["marks"][CLEAN]["accuracy"], **each["controls"]}
        for name, each in repeats
    ]
    record.table("controls", summarised(controls, ("model",), "repeat"))
    kept = summarised(
        [{"model": n, **each["by_source"]} for n, each in repeats], ("model",), "repeat"
    )
    record.table("features_by_source", kept)
    sources = repeats[0][1]["by_source"]
    bars = {row["model"]: {source: row[source] for source in sources} for row in kept}
    record.plot("features_by_source", plots.stacked_bars("Features kept", bars, "Mean of repeats"))
    means = {
        name: np.mean([each["history"] for each in model.repeats], axis=0)
        for name, model in hybrids.items()
    }
    # Some optimizers score a generation 0 and some do not; all end together.
    end = max(map(len, means.values()))
    curves = {name: (np.arange(end - len(mean), end), mean) for name, mean in means.items()}
    axes = "Generation", "Best fitness, mean of repeats"
    record.plot("fitness", plots.lines("The searches", {axes: curves}))

"""From a finished search to the models to export, and what the result says of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nas.pareto import front
from pipelines.apple.assembly import assemble
from pipelines.apple.extraction import Features
from pipelines.apple.head import new_classifier
from pipelines.apple.pool import Pool
from pipelines.apple.search import Search, Trial
from pipelines.deploy.number_type import NumberChoice
from pipelines.run.flow import Result, Shipment
from pipelines.run.progress import stage
from pipelines.run.session import Run
from selection import compare_masks

_OTHER_POINTS = 3
_FRONT_BYTES = 150_000_000
_PLOTTED = 300
_NUMBER = NumberChoice(
    "float16", "Distances and kernels magnify int8's errors, so a pretrained backbone is float16."
)


def prepare_shipment(
    run: Run[Any], whole: Pool, search: Search, test: Sequence[Features]
) -> Shipment:
    """Build the winner and the front. `whole` is the pool before any fusion."""
    with stage("Fitting the classifier"):
        offered = [search.winner, *_rivals(search)]
        winner, *others = assemble(run.settings, search.pool, offered)
        kept = search.pool.narrowed(search.winner.mask)
        details = {
            "search": _describe_search(run, search, offered),
            "selection": _describe_selection(run, whole, kept, test),
            "model": {"macs": round(kept.cost("macs")(np.ones(len(kept), bool)))},
        }
    run.note(_stages_note(kept))
    return Shipment(winner, [winner, *others], _NUMBER, details)


def _rivals(search: Search) -> list[Trial]:
    """A few masks spread along the front of accuracy against size, as the run folder has room."""
    trials = [search.winner, *search.trials]
    sizes = np.array([search.bytes(trial.mask) for trial in trials])
    best = [i for i in front([t.accuracy for t in trials], sizes) if trials[i].id != trials[0].id]
    if not best:
        return []
    marks = np.geomspace(sizes[best[0]], sizes[best[-1]], _OTHER_POINTS)
    picked = np.unique([best[np.abs(sizes[best] - mark).argmin()] for mark in marks])
    picked = picked[np.argsort(sizes[picked])]
    return [trials[index] for index in picked[np.cumsum(sizes[picked]) <= _FRONT_BYTES]]


def _describe_search(run: Run[Any], search: Search, offered: Sequence[Trial]) -> Result:
    def point(trial: Trial) -> Result:
        return {"quality": trial.accuracy, "size": round(search.bytes(trial.mask) / 1000)}

    trials, winner = search.trials, search.winner
    best = np.maximum.accumulate([trial.fitness for trial in trials])
    steps = np.union1d(np.unique(best, return_index=True)[1], [len(best) - 1])
    return {
        "optimizer": run.settings.search.optimizer,
        "variant": run.settings.search.variant,
        "evaluated": len(trials) + search.failed,
        "failed": search.failed,
        "winner": {"trial": winner.id, "kept": int(winner.mask.sum()), "accuracy": winner.accuracy},
        "quality_label": "Validation accuracy",
        "higher_is_better": True,
        "size_label": "Estimated size (KB)",
        "history_label": "Fitness",
        "history": [{"evaluated": int(step) + 1, "best": float(best[step])} for step in steps],
        "points": [point(trial) for trial in trials[:: len(trials) // _PLOTTED + 1]],
        "front": [{"trial": trial.id, **point(trial)} for trial in offered],
    }


def _describe_selection(run: Run[Any], whole: Pool, kept: Pool, test: Sequence[Features]) -> Result:
    span = whole.place.max() + 1
    mask = np.isin(whole.source * span + whole.place, kept.source * span + kept.place)
    rows, by_source = whole.rows, {}
    for number, depth in sorted(set(zip(whole.source.tolist(), whole.stage.tolist(), strict=True))):
        here = (whole.source == number) & (whole.stage == depth)
        name = f"{whole.sources[number].name}, stage {depth + 1}"
        by_source[name] = {"pool": int(here.sum()), "kept": int(mask[here].sum())}
    return {
        "pool": len(whole),
        "kept": len(kept),
        "by_source": by_source,
        "stages_shipped": {
            source.name: kept.depths().get(number, 0) for number, source in enumerate(whole.sources)
        },
        "weights": {source.name: source.backbone.digest for source in whole.sources},
        "baselines": compare_masks(
            mask,
            whole.features,
            rows.labels,
            rows.folds,
            whole.gather(test),
            run.photos.labels[run.split.test],
            new_classifier(run.settings),
            run.settings.seed,
        ),
    }


def _stages_note(kept: Pool) -> str:
    depths, parts = kept.depths(), []
    for number, source in enumerate(kept.sources):
        count = len(source.backbone.widths)
        parts.append(f"{depths.get(number, 0)} of the {count} stages of {source.name}")
    return f"The file holds {'; '.join(parts)}."

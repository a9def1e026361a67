"""The scab study's models: single networks, and hybrids of a searched mask and a classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from features import backbones
from pipelines.apple.assembly import assemble
from pipelines.apple.extraction import Features
from pipelines.apple.head import fit_classifier
from pipelines.apple.pool import Pool
from pipelines.apple.search import Trial
from pipelines.apple.settings import AppleSettings
from pipelines.apple.sources import Source
from pipelines.deploy.classifiers import classifier_scores
from pipelines.deploy.conversion import keras
from pipelines.deploy.views import view_model
from pipelines.run.worker import Outcome
from pipelines.studies.device import device_cost
from pipelines.studies.pools import find_mask
from pipelines.studies.scores import Row, measure
from selection.costs import Mask

Array = NDArray[Any]
CLEAN = "clean"
VIEW_TAGS = {"plain": "NST", "shearlet": "ST", "wavelet": "WT"}
"""The paper's names: no shearlet transform, and shearlet transform."""


@dataclass(frozen=True)
class Exam:
    """The test photos in one condition: each source's features, and the labels."""

    extracted: Sequence[Features]
    labels: Array


@dataclass(frozen=True)
class Evidence:
    """All that a worker needs. `exams` are by condition."""

    pool: Pool
    exams: Mapping[str, Exam]
    classes: Sequence[str]

    def marks(self, scores: Mapping[str, Array]) -> dict[str, Row]:
        """A model's measures in each condition."""
        exams = self.exams.items()
        return {name: measure(exam.labels, scores[name], self.classes) for name, exam in exams}


@dataclass(frozen=True)
class Hybrid:
    """A search of some views' features, under settings that give its optimizer and seed."""

    views: tuple[str, ...]
    settings: AppleSettings

    @property
    def name(self) -> str:
        optimizer = self.settings.search.optimizer
        tag = {"genetic": "GA", "red_deer": "RDO"}.get(optimizer, optimizer)
        return "-".join([*(VIEW_TAGS[view] for view in self.views), tag])

    def own_part(self, pool: Pool) -> Pool:
        """The columns that come from its views."""
        return pool.narrowed(
            np.array([s.view.name in self.views for s in pool.sources])[pool.source]
        )


def single_name(source: Source) -> str:
    """Such as ST-VGG-16."""
    return f"{VIEW_TAGS[source.view.name]}-{backbones.BACKBONES[source.backbone.name].title}"


def score_single(evidence: Evidence, job: tuple[int, bool]) -> Outcome:
    """A fine-tuned source's own answers; for a frozen one, those of a softmax on its features."""
    number, fine_tuned = job
    source, exams = evidence.pool.sources[number], evidence.exams.items()
    if fine_tuned:
        scores = {name: source.backbone.logits(exam.extracted[number]) for name, exam in exams}
    else:
        own = evidence.pool.narrowed(evidence.pool.source == number)
        softmax = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        softmax.fit(own.features.astype(np.float64), own.rows.labels)
        scores = {name: softmax.predict_proba(own.gather(exam.extracted)) for name, exam in exams}
        scores = {name: np.log(chances + 1e-300) for name, chances in scores.items()}
    return Outcome({"marks": evidence.marks(scores)}, {"scores": scores[CLEAN]})


def score_hybrid(evidence: Evidence, hybrid: Hybrid) -> Outcome:
    """Search, fit and score; beside it, all features and a random mask of the same size."""
    pool, clean = hybrid.own_part(evidence.pool), evidence.exams[CLEAN]
    mask, history = find_mask(hybrid.settings, pool)
    kept = pool.narrowed(mask)
    fitted = fit_classifier(hybrid.settings, kept)
    exams = evidence.exams.items()
    scores = {name: classifier_scores(fitted, kept.gather(exam.extracted)) for name, exam in exams}

    def accuracy(part: Pool) -> float:
        control = fit_classifier(hybrid.settings, part)
        return float(control.score(part.gather(clean.extracted), clean.labels))

    shuffled = np.random.default_rng(hybrid.settings.seed).permutation(mask)
    controls = {
        "pool": len(pool),
        "kept": len(kept),
        "accuracy with a random mask": accuracy(pool.narrowed(shuffled)),
        "accuracy with all features": accuracy(pool),
    }
    counts = np.bincount(kept.source, minlength=len(pool.sources)).tolist()
    value = {
        "marks": evidence.marks(scores),
        "controls": controls,
        "by_source": dict(zip(map(single_name, pool.sources), counts, strict=True)),
        "history": history,
    }
    return Outcome(value, {"scores": scores[CLEAN], "mask": mask})


def measure_model(evidence: Evidence, job: int | tuple[Hybrid, Mask]) -> dict[str, float]:
    """The device cost of a single network, given by number, or of a hybrid with its mask."""
    if isinstance(job, int):
        source = evidence.pool.sources[job]
        network = backbones.build_network(source.backbone, source.size, len(source.stages))
        last = keras.layers.Dense(len(evidence.classes))
        model = keras.Sequential([view_model(source.view, source.size), network, last])
    else:
        hybrid, mask = job
        trial = Trial(hybrid.name, mask, fitness=0, accuracy=0)
        model = next(assemble(hybrid.settings, hybrid.own_part(evidence.pool), [trial])).model
    return device_cost(model, "float16")

"""The classifier that ships: fitting it, scoring masks with it, and its share of the file."""

import numpy as np
from sklearn.pipeline import Pipeline

from pipelines.apple.pool import Pool
from pipelines.apple.settings import AppleSettings
from pipelines.deploy.silence import silenced
from selection import DeviceCost, MaskFitness, make_classifier

with silenced():
    from pipelines.deploy.classifiers import MAX_NEIGHBOURS, bound_neighbours

_PROBE_FEATURES = 48
# Upper bounds on what is neither backbone nor stored row: metadata, and the head's operators.
_FILE_BYTES = 12_000
_CLASS_BYTES = 4_000


def new_classifier(settings: AppleSettings) -> Pipeline:
    """The scaler and classifier of the settings, unfitted."""
    asked = settings.classifier
    return make_classifier(asked.name, asked.scaling, settings.seed)


def mask_fitness(settings: AppleSettings, pool: Pool) -> MaskFitness:
    """Scores masks over the pool with the classifier that ships, counting the device's work."""
    rows = pool.rows
    return MaskFitness(
        pool.features,
        rows.labels,
        rows.folds,
        new_classifier(settings),
        costs=pool.cost("macs", per_feature=min(len(rows.labels), MAX_NEIGHBOURS)),
        objective=settings.search.objective,
        seed=settings.seed,
    )


def fit_classifier(settings: AppleSettings, pool: Pool) -> Pipeline:
    """The classifier fitted on every row and column of the pool."""
    fitted = new_classifier(settings).fit(pool.features, pool.rows.labels)
    return bound_neighbours(fitted, seed=settings.seed)


def file_cost(pool: Pool, fitted: Pipeline) -> DeviceCost:
    """A bound on the file's bytes for any mask whose classifier stores as many rows as this one."""
    classifier = fitted[-1]
    stored = len(getattr(classifier, "support_", ())) or classifier.n_samples_fit_
    classes = len(classifier.classes_)
    per_row = 2 * classes if hasattr(classifier, "support_") else 4
    fixed = _FILE_BYTES + classes * (_CLASS_BYTES + 8 * classes) + per_row * stored
    return pool.cost("bytes", per_feature=2 * stored + 12, fixed=fixed)


def likely_file_cost(settings: AppleSettings, pool: Pool) -> DeviceCost:
    """The same before a mask is known. A few early features leave an SVM many support vectors."""
    weak = pool.narrowed(np.arange(min(_PROBE_FEATURES, len(pool))))
    return file_cost(pool, fit_classifier(settings, weak))

"""A mask as one Keras model: the views and stages that it needs, then its classifier."""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from features import backbones
from pipelines.apple.head import fit_classifier, new_classifier
from pipelines.apple.pool import Pool
from pipelines.apple.search import Trial
from pipelines.apple.settings import AppleSettings
from pipelines.deploy.classifiers import classifier_model, classifier_scores
from pipelines.deploy.confidence import fit_temperature
from pipelines.deploy.conversion import keras
from pipelines.deploy.shipping import Point
from pipelines.deploy.views import view_model
from selection import out_of_fold_scores


def assemble(settings: AppleSettings, pool: Pool, trials: Iterable[Trial]) -> Iterator[Point]:
    """Each trial's model of pixels to class scores, with the temperature that calibrates it."""
    size = pool.sources[0].size
    network = cache(
        lambda number, depth: backbones.build_network(pool.sources[number].backbone, size, depth)
    )
    viewer = cache(lambda view: view_model(view, size))
    for trial in trials:
        kept = pool.narrowed(trial.mask)
        pixels = keras.Input((size, size, 3))
        views = dict.fromkeys(pool.sources[number].view for number in kept.depths())
        viewed = {view: viewer(view)(pixels) if view.threshold else pixels for view in views}
        parts, columns, width = [], [], 0
        for number, depth in kept.depths().items():
            parts.append(network(number, depth)(viewed[pool.sources[number].view]))
            columns.append(width + kept.place[kept.source == number])
            width += parts[-1].shape[-1]
        features = keras.layers.Concatenate()(parts) if len(parts) > 1 else parts[0]
        head = classifier_model(fit_classifier(settings, kept), np.concatenate(columns), width)
        yield Point(trial.id, keras.Model(pixels, head(features)), _temperature(settings, kept))


def _temperature(settings: AppleSettings, pool: Pool) -> float:
    rows = pool.rows
    held_out, scores = out_of_fold_scores(
        pool.features, rows.labels, rows.folds, new_classifier(settings), classifier_scores
    )
    return fit_temperature(scores, rows.labels[held_out])

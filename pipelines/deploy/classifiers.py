"""Fitted scikit-learn pipelines as Keras models that convert to built-in TFLite ops.

Export rounds matrices to float16 and leaves vectors alone. So the matrices here hold numbers near
1, where rounding is harmless, and scales and squared norms stay in vectors of their own.
"""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from features.errors import InputError
from pipelines.deploy.silence import silenced
from pipelines.deploy.views import times

with silenced():
    import keras
    from keras import KerasTensor, ops

Array = NDArray[Any]
MAX_NEIGHBOURS = 4000
_FAR = 60000.0


def classifier_model(
    pipeline: Pipeline,
    columns: ArrayLike | None = None,
    width: int | None = None,
    name: str = "classifier",
) -> keras.Model:
    """Features [N, width] to graded scores [N, classes] whose argmax is `pipeline.predict`.

    The pipeline is any selectors, fusion and scalers, then 1-NN or a polynomial SVM. Give `columns`
    and `width` if it was fitted on `features[:, columns]`. Classes are in the order of `classes_`.
    """
    kept, centre, scale = _preparation(pipeline)
    if columns is not None:
        kept = np.asarray(columns)[kept]
    features = keras.Input((width or pipeline.n_features_in_,))
    if kept.max() >= features.shape[1]:
        raise InputError(f"width must exceed the largest column, {kept.max()}, got {width}")
    chosen = ops.take(features, kept.astype(np.int32), axis=1)
    classifier = pipeline[-1]
    if _is_nearest(classifier):
        scores = _nearest_scores(chosen, centre, scale, classifier)
    elif isinstance(classifier, SVC) and classifier.kernel == "poly" and not classifier.break_ties:
        scores = _svm_scores(chosen, centre, scale, classifier)
    else:
        raise InputError(
            f"only Euclidean 1-NN and polynomial SVMs can be exported, got {classifier}"
        )
    return keras.Model(features, scores, name=name)


def classifier_scores(pipeline: Pipeline, features: ArrayLike) -> Array:
    """The scores [N, classes] that `classifier_model` gives, for fitting their temperature."""
    rows = np.asarray(features, dtype=np.float32)
    model = classifier_model(pipeline)
    batches = np.split(rows, range(512, len(rows), 512))
    return np.concatenate([ops.convert_to_numpy(model(batch)) for batch in batches])


def bound_neighbours(pipeline: Pipeline, limit: int = MAX_NEIGHBOURS, seed: int = 0) -> Pipeline:
    """A fitted pipeline that stores at most `limit` neighbours; the largest classes give way."""
    if not _is_nearest(pipeline[-1]) or pipeline[-1].n_samples_fit_ <= limit:
        return pipeline
    bounded = copy.deepcopy(pipeline)
    classifier = bounded[-1]
    if limit < len(classifier.classes_):
        raise InputError(f"every class needs a neighbour: raise the limit, got {limit}")
    neighbours, labels = _stored(classifier)
    rng = np.random.default_rng(seed)
    turns = np.empty(len(labels), int)
    for label, count in enumerate(np.bincount(labels)):
        turns[labels == label] = rng.permutation(count)
    kept = np.sort(np.argsort(turns, kind="stable")[:limit])
    classifier.fit(neighbours[kept], classifier.classes_[labels[kept]])
    return bounded


def _is_nearest(classifier: Any) -> bool:
    return (
        isinstance(classifier, KNeighborsClassifier)
        and classifier.n_neighbors == 1
        and classifier.effective_metric_ == "euclidean"
    )


def _stored(classifier: KNeighborsClassifier) -> tuple[Array, Array]:
    """The neighbours and their class indices, which scikit-learn has no public name for."""
    return classifier._fit_X, classifier._y


def _preparation(pipeline: Pipeline) -> tuple[Array, Array, Array]:
    """All steps before the classifier as one: (features[:, columns] − centre) × scale."""
    columns = np.arange(pipeline.n_features_in_)
    centre, scale = np.zeros(len(columns)), np.ones(len(columns))
    for _, step in pipeline.steps[:-1]:
        if isinstance(step, StandardScaler):
            centre = centre + (step.mean_ / scale if step.with_mean else 0)
            scale = scale / (step.scale_ if step.with_std else 1)
        elif isinstance(step, MinMaxScaler) and not step.clip:
            scale = scale * step.scale_
            centre = centre - step.min_ / scale
        elif hasattr(step, "columns_") or hasattr(step, "get_support"):
            kept = step.columns_ if hasattr(step, "columns_") else step.get_support()
            columns, centre, scale = columns[kept], centre[kept], scale[kept]
        else:
            raise InputError(f"only selectors, fusion and scalers can be exported, got {step}")
    return columns, centre, scale


def _rescale(features: KerasTensor, centre: Array, scale: Array) -> KerasTensor:
    scaled = (features - centre.astype(np.float32)) * scale.astype(np.float32)
    # The clip stops the converter from merging these vectors into the matrix that follows.
    return ops.clip(scaled, -_FAR, _FAR)


def _nearest_scores(
    features: KerasTensor, centre: Array, scale: Array, classifier: KNeighborsClassifier
) -> KerasTensor:
    """Minus the log of the squared distance to each class's nearest neighbour, times 4."""
    neighbours, labels = _stored(classifier)
    middle = neighbours.mean(axis=0, dtype=np.float64)
    radius = np.sqrt(np.sum((neighbours - middle) ** 2, axis=1).mean()) or 1.0
    points = _rescale(features, centre + middle / scale, scale / radius)
    # Rounded first, so that the norms are those of the neighbours in the file.
    stored = ((neighbours - middle) / radius).astype(np.float16).astype(np.float32)
    members = [stored[labels == label] for label in range(len(classifier.classes_))]
    nearest = [
        ops.min(times(points, -2 * own.T) + np.sum(own**2, axis=1), axis=1, keepdims=True)
        for own in members
    ]
    squared = ops.concatenate(nearest, axis=1) + ops.sum(points * points, axis=1, keepdims=True)
    return -4.0 * ops.log(ops.relu(squared) + 2.0**-13)


def _svm_duels(features: KerasTensor, centre: Array, scale: Array, svm: SVC) -> KerasTensor:
    """Decision values [N, i, j], positive where class i beats class j."""
    count = len(svm.classes_)
    # With two classes scikit-learn turns libsvm's signs round.
    sign = -1 if count == 2 else 1
    ends = np.cumsum(svm.n_support_)[:-1]
    vectors, duals = np.split(svm.support_vectors_, ends), np.hsplit(sign * svm.dual_coef_, ends)
    root = np.sqrt(svm._gamma)
    points = _rescale(features, centre, scale * root)
    pulls = []
    for own, (support, dual) in enumerate(zip(vectors, duals, strict=True)):
        base = times(points, root * support.T) + float(svm.coef0)
        kernel = base
        for _ in range(svm.degree - 1):
            kernel = kernel * base
        pulls.append(times(kernel, np.vstack([-dual[:own], np.zeros(len(support)), dual[own:]]).T))
    pull = ops.stack(pulls, axis=1)
    bias = np.zeros((count, count), np.float32)
    bias[np.triu_indices(count, 1)] = sign * svm.intercept_
    return pull - ops.transpose(pull, (0, 2, 1)) + (bias - bias.T)


def _svm_scores(features: KerasTensor, centre: Array, scale: Array, svm: SVC) -> KerasTensor:
    """Each class's margin in its worst duel, with the winner of the vote lifted to the top."""
    count = len(svm.classes_)
    duels = _svm_duels(features, centre, scale, svm)
    margins = ops.min(duels + _FAR * np.eye(count, dtype=np.float32), axis=2)
    # A class that wins every duel has the only positive margin. Otherwise votes decide, and of
    # classes with equal votes the first, as in libsvm.
    votes = ops.sum(ops.cast(duels > 0.0, "float32"), axis=2)
    standing = votes - np.arange(count, dtype=np.float32) / count
    winner = ops.cast(standing >= ops.max(standing, axis=1, keepdims=True), "float32")
    top = ops.max(margins, axis=1, keepdims=True)
    return 2.0 * (margins + winner * (top - margins + 2.0**-9 * (1.0 + ops.abs(top))))

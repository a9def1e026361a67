"""The mask searches as scikit-learn selectors. They need neither Ray nor TensorFlow."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from nas.search.optimizer import Optimizer
from selection.classifiers import as_estimator, steps_of
from selection.costs import Mask
from selection.fitness import FEATURE_PENALTY, MaskFitness
from selection.folds import MAX_ROWS, has_classes, make_folds
from selection.optimizers import is_guided, make_optimizer
from selection.ranking import rank_features
from selection.validation import FastValidator

THREADED_ROWS = 1000
"""With fewer rows a mask is mostly Python's work, which threads cannot share."""


@contextmanager
def workers(fitness: MaskFitness, jobs: int | None) -> Iterator[Parallel]:
    """Processes for any estimator, but threads for the fast paths, whose time goes to NumPy."""
    fast = isinstance(fitness.validate, FastValidator)
    if not fast or len(fitness.rows) < THREADED_ROWS:
        with Parallel(jobs, prefer="threads" if fast else None) as parallel:
            yield parallel
        return
    # The threads that BLAS would spend on one small product do more with a mask each.
    blas = ThreadpoolController().select(user_api="blas")
    jobs = jobs or min(4, max((library["num_threads"] for library in blas.info()), default=1))
    with blas.limit(limits=1), Parallel(jobs, prefer="threads") as parallel:
        yield parallel


class MaskSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):
    """Keeps the columns on which an estimator cross-validates best, preferring fewer.

    Parameters
    ----------
    estimator : a classifier or regressor, or a name in `CLASSIFIERS`; by default scaled 1-NN.
    scoring, cv : as in `cross_val_score`. With `groups`, a number of folds splits by group.
    min_features : the fewest columns to keep, if there are so many and `max_features` allows.
    max_features : the most columns to keep, as a count or as a share from 0 to 1.
    feature_penalty : the share of its score that a mask may lose for keeping half as many.
    variant : "tuned" or "published"; for butterflies also "chaotic".
    population, generations : the size of the search; by default, the variant's own.
    max_rows : with more rows than this, masks are scored on a subsample. None for no limit.
    n_jobs : masks scored at once, which does not change the result. By default one, or on a fast
        path as many as NumPy has threads (up to 4).

    Attributes
    ----------
    support_ : booleans of shape (n_features_in_,), never all false.
    best_score_ : its cross-validation score. The search chose it, so it flatters: test anew.
    n_evaluations_ : the number of masks scored.
    history_ : the best fitness so far after each of them, of shape (n_evaluations_,).
    """

    algorithm: ClassVar[str]

    def __init__(
        self,
        estimator: BaseEstimator | str | None = None,
        *,
        scoring: Any = None,
        cv: Any = None,
        min_features: int = 1,
        max_features: float | None = None,
        feature_penalty: float = FEATURE_PENALTY,
        variant: str = "tuned",
        population: int | None = None,
        generations: int | None = None,
        max_rows: int | None = MAX_ROWS,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.estimator = estimator
        self.scoring = scoring
        self.cv = cv
        self.min_features = min_features
        self.max_features = max_features
        self.feature_penalty = feature_penalty
        self.variant = variant
        self.population = population
        self.generations = generations
        self.max_rows = max_rows
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Search the columns of X (n_samples, n_features), keeping each group within one fold."""
        estimator, accepts = self._estimator(), get_tags(self).input_tags
        X, y = validate_data(
            self,
            X,
            y,
            accept_sparse="csc",
            ensure_all_finite="allow-nan" if accepts.allow_nan else True,
            ensure_min_samples=2,
            multi_output=np.asarray(y).ndim == 2 and np.asarray(y).shape[1] > 1,
        )
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        folds = make_folds(self.cv, X, y, groups, stratify=has_classes(estimator, y))
        fitness = MaskFitness(
            X,
            y,
            folds,
            estimator,
            scoring=self.scoring,
            feature_penalty=self.feature_penalty,
            max_rows=self.max_rows,
            seed=seed,
        )
        ranking = None
        if is_guided(self.algorithm, self.variant):
            rows = fitness.rows
            grouped = None if groups is None else np.asarray(groups)[rows]
            ranking = rank_features(X[rows], y[rows], grouped, estimator, seed)
        optimizer = make_optimizer(
            self.algorithm,
            self.variant,
            X.shape[1],
            ranking=ranking,
            min_features=self.min_features,
            max_features=self._most_features(),
            population=self.population,
            generations=self.generations,
            seed=seed,
        )
        self._search(optimizer, fitness)
        return self

    def _search(self, optimizer: Optimizer, fitness: MaskFitness) -> None:
        with workers(fitness, self.n_jobs) as parallel:
            optimizer.run(lambda batch: parallel(delayed(fitness.score)(c.genes) for c in batch))
        scores = [optimizer.scores[candidate] for candidate in optimizer.asked]
        if not optimizer.results():
            raise ValueError(f"no mask could be scored: {scores[0].error}")
        best, score = optimizer.best()
        self.support_ = np.array(best.genes, dtype=bool)
        self.best_score_ = score.metrics["accuracy"]
        self.n_evaluations_ = len(scores)
        self.history_ = np.maximum.accumulate([score.fitness for score in scores])

    def _most_features(self) -> int | None:
        most = self.max_features
        if most is None:
            return None
        if isinstance(most, Integral):
            return int(most)
        if isinstance(most, Real) and 0 < float(most) <= 1:
            return max(1, math.floor(most * self.n_features_in_ + 1e-9))
        raise ValueError(f"max_features must be a count, or a share from 0 to 1, got {most!r}")

    def _estimator(self) -> BaseEstimator:
        return as_estimator("nearest" if self.estimator is None else self.estimator)

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags, estimator = super().__sklearn_tags__(), self._estimator()
        accepts = get_tags(estimator).input_tags
        tags.target_tags.required = True
        tags.input_tags.sparse = accepts.sparse
        # A pipeline's tags do not say whether it imputes; its steps' settings do.
        tags.input_tags.allow_nan = accepts.allow_nan or any(
            hasattr(step, "missing_values") for step in steps_of(estimator)
        )
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class RedDeerSelector(MaskSelector):
    """Feature selection by Red Deer. `MaskSelector` lists the parameters and attributes.

    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> RedDeerSelector(max_features=3, random_state=0).fit_transform(X, y).shape
    (178, 3)
    """

    algorithm = "red_deer"


class ButterflySelector(MaskSelector):
    """Feature selection by butterflies. `MaskSelector` lists the parameters and attributes."""

    algorithm = "butterfly"


class GeneticSelector(MaskSelector):
    """Feature selection by a binary GA. `MaskSelector` lists the parameters and attributes."""

    algorithm = "genetic"

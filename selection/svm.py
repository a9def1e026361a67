"""A support vector machine on a mask's columns, solved from a good guess in a few steps.

Once it is known which rows lie on the margin, which inside and which beyond, an SVM is one small
linear system. So: guess, solve, check every row, and move those that were guessed wrong, until none
is (a primal-dual active-set method). Each fold starts from the last fold's answer, and only
support vectors need their row of the kernel. Where this does not settle, libsvm does the work.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dposv
from sklearn.base import clone
from sklearn.svm import SVC

from selection.folds import Indices

Floats = NDArray[np.floating]

BEYOND, ON, INSIDE = range(3)
"""Where a row lies relative to the margin: its weight is 0, between 0 and C, or C."""
FIRST_ROWS = 24
"""Rows of each class in the first guess."""
MOST_STEPS = 30
MOST_ON_MARGIN = 700
LEAST_VALUES_A_CLASS = 12_000
"""Outside these three limits libsvm is the faster. Values are rows times kept features."""
MOST_ROWS = 10_000
"""Bounds the memory for the kernel."""
RIDGE = 1e-5
"""Keeps the system solvable when rows repeat."""
DOUBT = 2
"""libsvm stops short of the optimum: its decisions are off by up to this many `tol`."""


class Kernel:
    """Rows of an SVM's kernel against all the data, each computed when first needed."""

    def __init__(self, model: SVC, scaled: Floats, fit: Indices) -> None:
        self.model, self.scaled, self.gamma = model, scaled, model.gamma
        if isinstance(self.gamma, str):
            spread = scaled[fit].var(dtype=np.float64) if self.gamma == "scale" else 1
            self.gamma = 1 / (scaled.shape[1] * spread) if spread else 1
        self._store = np.empty((len(fit), len(scaled)), dtype=np.float32)
        self.rows = np.empty(0, dtype=np.intp)
        self.place = np.full(len(scaled), -1)

    @property
    def values(self) -> Floats:
        """[len(rows), all the data]"""
        return self._store[: len(self.rows)]

    def require(self, wanted: NDArray[np.bool_]) -> None:
        """Compute the wanted rows that are still missing."""
        new = np.flatnonzero(wanted & (self.place < 0))
        self.place[new] = len(self.rows) + np.arange(len(new))
        self.rows = np.concatenate([self.rows, new])
        block, some = self.values[len(self.rows) - len(new) :], self.scaled[new]
        gamma = 1.0 if self.model.kernel == "linear" else float(self.gamma)
        np.matmul(gamma * some, self.scaled.T, out=block)
        if self.model.kernel == "rbf":
            halves = gamma / 2 * np.einsum("ij,ij->i", self.scaled, self.scaled)
            np.exp(2 * (block - halves - halves[new, None]), out=block)
        elif self.model.kernel == "poly":
            # Repeated products, a few rows at a time, are many times faster than `**`.
            for start in range(0, len(new), 32):
                base = block[start : start + 32] + np.float32(self.model.coef0)
                block[start : start + 32] = base
                for _ in range(self.model.degree - 1):
                    block[start : start + 32] *= base


class SupportVectors:
    """Answers for the validation rows of one mask, over successive folds."""

    def __init__(self, labels: Indices, classes: int, model: SVC) -> None:
        self.labels, self.classes, self.model = labels, classes, model
        self.pairs = np.triu_indices(classes, 1)
        self.settles = len(labels) <= MOST_ROWS
        self.states: NDArray[np.int8] | None = None

    def judge(
        self, scaled: Floats, fit: Indices, val: Indices
    ) -> tuple[Indices, Floats, NDArray[np.bool_]]:
        """For each validation row: its answer, its true class's margin, and whether in doubt.

        `scaled` is [rows, kept], and every class is in `fit`.
        """
        self.settles &= scaled.size >= LEAST_VALUES_A_CLASS * self.classes
        everyone = self._settle(np.asarray(scaled, np.float32), fit) if self.settles else None
        self.settles = everyone is not None
        decisions = self._libsvm(scaled, fit, val) if everyone is None else everyone[:, val]
        signs = self._signs(val)
        margins = np.where(signs != 0, signs * decisions, np.inf).min(axis=0)
        slack = DOUBT * self.model.tol
        sure, possible = self._votes(decisions, slack), self._votes(decisions, -slack)
        answers = sure.argmax(axis=0)
        possible[answers, np.arange(len(val))] = -1
        return answers, margins, possible.max(axis=0) > sure.max(axis=0)

    def _settle(self, scaled: Floats, fit: Indices) -> Floats | None:
        """One-against-one decisions [pairs, rows], positive for a pair's first class."""
        signs = self._signs(np.arange(len(scaled)))
        fitted = np.zeros(signs.shape, dtype=bool)
        fitted[:, fit] = signs[:, fit] != 0
        states = fitted * (self._first_guess(fit) if self.states is None else self.states)
        kernel, tolerance = Kernel(self.model, scaled, fit), self.model.tol / 4
        weights, biases = np.zeros(signs.shape), np.zeros((len(signs), 1))
        unsettled = np.arange(len(signs))
        for _ in range(MOST_STEPS):
            kernel.require(states.sum(axis=0) > 0)
            for pair in unsettled:
                solution = solve(kernel, signs[pair], states[pair], self.model.C)
                if solution is None:
                    return None
                weights[pair], biases[pair] = solution
            decisions = weights[:, kernel.rows].astype(np.float32) @ kernel.values + biases
            alphas, excess = weights * signs, decisions * signs - 1
            moved = move_rows(states, alphas / self.model.C, excess, fitted, tolerance)
            unsettled = np.flatnonzero(moved)
            if not unsettled.size:
                # Held-out rows inside the margin are the likely support vectors of the next fold.
                self.states = np.where(fitted, states, (signs != 0) & (excess < 0))
                exact = np.abs(excess[states == ON]).max() < tolerance
                # With no weight strictly between the bounds, the bias is not unique.
                pinned = (np.abs(alphas / self.model.C - 0.5) < 0.5 - 1e-6).any(axis=1).all()
                return decisions if exact and pinned else None
        return None

    def _libsvm(self, scaled: Floats, fit: Indices, val: Indices) -> Floats:
        model = clone(self.model).set_params(decision_function_shape="ovo")
        decisions = model.fit(scaled[fit], self.labels[fit]).decision_function(scaled[val])
        # scikit-learn turns the sign round when there are only two classes.
        return -decisions[None] if self.classes == 2 else decisions.T

    def _first_guess(self, fit: Indices) -> NDArray[np.int8]:
        states = np.full(len(self.labels), BEYOND, dtype=np.int8)
        for label in range(self.classes):
            own = fit[self.labels[fit] == label]
            states[own[:: 1 + len(own) // FIRST_ROWS]] = ON
        return states

    def _signs(self, rows: Indices) -> NDArray[np.int8]:
        """[pairs, rows]: 1 for a pair's first class, −1 for its second, else 0."""
        first, second = (side[:, None] == self.labels[rows] for side in self.pairs)
        return first.astype(np.int8) - second

    def _votes(self, decisions: Floats, lead: float) -> Floats:
        """[classes, rows]: the pairs won by more than `lead`, with ties to the earlier class."""
        first, second = (np.eye(self.classes)[:, side] for side in self.pairs)
        precedence = np.linspace(0.5, 0, self.classes)[:, None]
        return first @ (decisions > lead) + second @ (decisions < -lead) + precedence


def solve(
    kernel: Kernel, signs: NDArray[np.int8], states: NDArray[np.int8], bound: float
) -> tuple[Floats, float] | None:
    """The signed weights and the bias that put the rows guessed `ON` exactly on the margin."""
    on, inside = np.flatnonzero(states == ON), np.flatnonzero(states == INSIDE)
    if not 0 < len(on) <= MOST_ON_MARGIN:
        return None
    weights = np.zeros(len(signs))
    weights[inside] = bound * signs[inside].astype(float)
    starts = kernel.place[on, None] * len(signs)
    system = kernel.values.take(starts + on).astype(float)
    system.flat[:: len(on) + 1] *= 1 + RIDGE
    targets = signs[on] - kernel.values.take(starts + inside) @ weights[inside]
    _, solved, failed = dposv(
        system.T, np.stack([targets, np.ones(len(on))], axis=1), overwrite_a=1
    )
    if failed:
        return None
    # The weights must sum to zero, which fixes the bias.
    bias = (solved[:, 0].sum() + weights.sum()) / solved[:, 1].sum()
    weights[on] = solved[:, 0] - bias * solved[:, 1]
    return weights, bias


def move_rows(
    states: NDArray[np.int8],
    shares: Floats,
    excess: Floats,
    fitted: NDArray[np.bool_],
    tolerance: float,
) -> NDArray[np.bool_]:
    """Correct `states` [pairs, rows] in place, and say for each pair whether any changed.

    `shares` are the weights as shares of C, and `excess` is each row's margin less 1.
    """
    before = states.copy()
    on = before == ON
    states[on & (shares < 0)] = BEYOND
    states[on & (shares > 1)] = INSIDE
    wrongness = np.where(before == INSIDE, excess, -excess) * (fitted & ~on)
    for pair, wrong in enumerate(wrongness):
        # A poor guess has most rows wrong, and moving them all overshoots: take the worst.
        rows = np.flatnonzero(wrong > tolerance)
        states[pair, rows[np.argsort(-wrong[rows])[: 16 + on[pair].sum() // 2]]] = ON
    return (states != before).any(axis=1)

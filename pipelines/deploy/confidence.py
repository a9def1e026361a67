"""Calibrating confidence by temperature scaling."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

# A typical photo's lead over its runner-up class, in nats, ends up within these bounds.
_LEAD_BOUNDS = (0.05, 50.0)


def fit_temperature(logits: ArrayLike, labels: ArrayLike) -> float:
    """The positive divisor of held-out `logits` [N, classes] that best predicts their labels.

    With no errors, plain likelihood would drive every confidence to 1. So, as in Platt scaling,
    each label is doubted by 1 / (N + 2), which goes to the strongest wrong class.
    """
    scores, truth = np.asarray(logits, np.float64), np.asarray(labels)
    ranked = np.sort(scores, axis=1)
    leads = ranked[:, -1] - ranked[:, -2]
    if not np.isfinite(scores).all() or not leads.any():
        return 1.0
    lead = float(np.median(leads[leads > 0]))
    rows = np.arange(len(scores))
    rivals = np.where(np.eye(scores.shape[1], dtype=bool)[truth], -np.inf, scores).argmax(axis=1)
    doubt = 1 / (len(scores) + 2)

    def loss(log_lead: float) -> float:
        logs = log_softmax(scores * (np.exp(log_lead) / lead), axis=1)
        return -float(np.mean((1 - doubt) * logs[rows, truth] + doubt * logs[rows, rivals]))

    best = minimize_scalar(loss, bounds=np.log(_LEAD_BOUNDS), method="bounded")
    return lead / float(np.exp(best.x))

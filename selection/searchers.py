"""Red Deer and butterflies as searchers for your own `tune.Tuner`."""

from collections.abc import Sequence
from typing import Any, ClassVar

from nas.search.optimizer import Candidate
from nas.search.searcher import OptimizerSearcher
from selection.folds import Indices
from selection.optimizers import make_optimizer


def mask_config(candidate: Candidate) -> dict[str, Any]:
    """A trial's config: `mask` has one boolean for each feature."""
    return {"mask": [bool(gene) for gene in candidate.genes]}


class MaskSearcher(OptimizerSearcher):
    """Gives each trial `config["mask"]`, a list of `features` booleans, not all false.

    Use it with `num_samples=-1` and `max_concurrent_trials` set. Give it `metric` and `mode`:
    Tune passes on those of `TuneConfig` only when there is a `param_space`. The other arguments
    are those of `make_optimizer`.
    """

    algorithm: ClassVar[str]

    def __init__(
        self,
        features: int,
        *,
        metric: str | None = None,
        mode: str | None = None,
        variant: str = "tuned",
        ranking: Sequence[int] | Indices | None = None,
        min_features: int = 1,
        max_features: int | None = None,
        population: int | None = None,
        generations: int | None = None,
        seed: int | None = None,
    ) -> None:
        optimizer = make_optimizer(
            self.algorithm,
            variant,
            features,
            ranking=ranking,
            min_features=min_features,
            max_features=max_features,
            population=population,
            generations=generations,
            seed=seed,
        )
        super().__init__(optimizer, mask_config, metric, mode)


class RedDeerSearcher(MaskSearcher):
    """Red Deer over feature masks: `tuned` or `published`."""

    algorithm = "red_deer"


class ButterflySearcher(MaskSearcher):
    """Butterfly optimisation over feature masks: `tuned`, `published` or `chaotic`."""

    algorithm = "butterfly"

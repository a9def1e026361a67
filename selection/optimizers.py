"""Every mask optimizer by name, with its published or tuned settings."""

from collections.abc import Callable, Sequence

from nas.search.baselines import RandomSearch
from nas.search.optimizer import Optimizer
from selection.butterfly import Butterfly, ChaoticButterfly, TunedButterfly
from selection.costs import DeviceCost
from selection.folds import Indices
from selection.genetic import MaskGenes, TunedGenetic, published_genetic
from selection.moves import Moves
from selection.red_deer import RedDeer, TunedRedDeer
from selection.space import MaskSpace


def random_masks(
    space: MaskSpace, population: int, generations: int, seed: int | None = None
) -> Optimizer:
    """Masks that keep each feature with equal chance."""
    return RandomSearch(MaskGenes.of(space), population, generations, seed=seed)


OPTIMIZERS: dict[tuple[str, str], tuple[Callable[..., Optimizer], int, int]] = {
    ("red_deer", "tuned"): (TunedRedDeer, 40, 10),
    ("red_deer", "published"): (RedDeer, 50, 100),
    ("butterfly", "tuned"): (TunedButterfly, 40, 12),
    ("butterfly", "published"): (Butterfly, 20, 100),
    ("butterfly", "chaotic"): (ChaoticButterfly, 20, 100),
    ("genetic", "tuned"): (TunedGenetic, 40, 12),
    ("genetic", "published"): (published_genetic, 50, 100),
    ("random", "tuned"): (random_masks, 40, 13),
    ("random", "published"): (random_masks, 50, 100),
}
"""For each name and variant: the algorithm, and its default population and generations."""


def make_optimizer(
    name: str,
    variant: str,
    features: int,
    *,
    ranking: Sequence[int] | Indices | None = None,
    costs: DeviceCost | None = None,
    cap: tuple[DeviceCost, float] | None = None,
    min_features: int = 1,
    max_features: int | None = None,
    population: int | None = None,
    generations: int | None = None,
    seed: int | None = None,
) -> Optimizer:
    """An optimizer over masks of `features` columns.

    No mask that it asks for is empty, keeps more than `max_features`, or costs more than `cap`.
    Within those limits, and the number of columns, each keeps at least `min_features`.
    `ranking` (best first) and `costs` guide the tuned variants; the others take no notice of them.
    """
    if (name, variant) not in OPTIMIZERS:
        known = ", ".join(" ".join(key) for key in OPTIMIZERS)
        raise ValueError(f"the optimizer must be one of {known}; got {name} {variant}")
    algorithm, usual_population, usual_generations = OPTIMIZERS[name, variant]
    space = MaskSpace(features, max_features, cap, min_features)
    return algorithm(
        Moves(space, ranking, costs) if is_guided(name, variant) else space,
        usual_population if population is None else population,
        usual_generations if generations is None else generations,
        seed,
    )


def is_guided(name: str, variant: str) -> bool:
    """Whether the optimizer makes use of a ranking."""
    return variant == "tuned" and name != "random"

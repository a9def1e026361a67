"""The GA over the 16 genes, for a Tuner of your own."""

from collections.abc import Callable
from typing import Any

from nas.genome import Genome, Ranges
from nas.search.genetic import GeneSpace, Genetic
from nas.search.searcher import OptimizerSearcher


class GeneticSearcher(OptimizerSearcher):
    """Searches the 16 genes. A trial's config holds them by name, as in `nas.GENE_NAMES`.

    `allowed` rules genomes out before they are trained. Other keywords go to `Genetic`.

    >>> searcher = GeneticSearcher(metric="f1", mode="max", population=12, generations=5, seed=0)
    >>> config = tune.TuneConfig(search_alg=searcher, num_samples=-1, max_concurrent_trials=2)
    """

    def __init__(
        self,
        metric: str | None = None,
        mode: str | None = None,
        *,
        ranges: Ranges | None = None,
        allowed: Callable[[Genome], bool] = lambda genome: True,
        **options: Any,
    ) -> None:
        values = (ranges or Ranges()).values()
        space = GeneSpace(values, lambda genes: allowed(Genome.from_genes(genes)))
        super().__init__(
            Genetic(space, **options), lambda c: Genome.from_genes(c.genes).named(), metric, mode
        )

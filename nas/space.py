"""The genomes that a search may try: within the ranges, possible, and within the limits."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from nas.anatomy import MAP_SECONDS, Anatomy
from nas.genome import Genome, Layout, Ranges
from nas.search.errors import SearchError
from nas.search.genetic import Genes, GeneSpace

_PLAIN = "3 {} relu max 2, 3 {} relu max 2, 3 {} relu max 3, {}"
_LEANEST = "1 1 relu max 2, 1 1 relu max 2, 1 1 relu max 2, 1"


@dataclass(frozen=True)
class NetworkSpace:
    """Ranges and limits. A genome is allowed if it fits at the smallest of `image_sizes`."""

    classes: int
    image_sizes: Sequence[int]
    ranges: Ranges = Ranges()
    layout: Layout = Layout()
    max_bytes: float = math.inf
    max_ram_bytes: float = math.inf
    max_step_seconds: float = math.inf
    map_seconds: float = MAP_SECONDS

    def anatomy(self, genes: Iterable[int], image_size: int | None = None) -> Anatomy:
        """The genes' network, by default at the smallest image size."""
        size = image_size or min(self.image_sizes)
        return Anatomy(Genome.from_genes(genes), self.layout, self.classes, size, self.map_seconds)

    def fits(self, genes: Iterable[int], image_size: int | None = None) -> bool:
        """Whether the network is possible, and within the limits on its file and its memory."""
        network = self.anatomy(genes, image_size)
        return (
            network.possible
            and network.file_bytes <= self.max_bytes
            and network.ram_bytes <= self.max_ram_bytes
        )

    def largest_size(self, genes: Sequence[int], at_most: int) -> int:
        """The largest image size, up to `at_most`, at which allowed genes fit."""
        return max(size for size in self.image_sizes if size <= at_most and self.fits(genes, size))

    def starter(self) -> Genes:
        """A plain small network, narrowed until it fits. Raises SearchError if nothing can."""
        shares = (0.85**n for n in range(20))
        plain = (_PLAIN.format(*(math.ceil(s * w) for w in (8, 16, 32, 32))) for s in shares)
        for text in [*plain, _LEANEST]:
            if self.fits(genes := self.nearest(Genome.parse(text).genes())):
                return genes
        least = self.anatomy(genes)
        if not least.possible:
            raise SearchError(f"no network is possible on {least.image_size} px photos.")
        raise SearchError(
            f"no network fits the limits: the smallest needs {least.needs}. Raise the limit."
        )

    def nearest(self, genes: Iterable[float]) -> Genes:
        """The closest genes within the ranges."""
        pairs = zip(self.ranges.values(), genes, strict=True)
        return np.array([values[np.abs(np.array(values) - g).argmin()] for values, g in pairs])

    def genes(self) -> GeneSpace:
        """The space as an optimizer sees it."""
        starter = self.starter()
        dearest = max(self.max_step_seconds, 2 * self.anatomy(starter).step_seconds)

        def allowed(genes: Genes) -> bool:
            return self.fits(genes) and self.anatomy(genes).step_seconds <= dearest

        return GeneSpace(self.ranges.values(), allowed, starter.tolist())

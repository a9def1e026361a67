"""The 16 genes, and the ranges that they are drawn from. Light enough for checking settings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, fields
from typing import Any, Literal, get_args

Activation = Literal["relu", "elu", "leaky_relu", "tanh", "sigmoid", "swish"]
Pool = Literal["max", "average"]
ACTIVATIONS: tuple[Activation, ...] = get_args(Activation)
POOLS: tuple[Pool, ...] = get_args(Pool)


@dataclass(frozen=True)
class Block:
    """One convolution and its pooling."""

    kernel: int
    filters: int
    activation: Activation
    pool: Pool
    pool_size: int


GENE_NAMES = (*(f"{gene.name}_{n}" for n in (1, 2, 3) for gene in fields(Block)), "dense")
_WORDS: dict[str, Sequence[str]] = {"activation": ACTIVATIONS, "pool": POOLS}
_CHOICES = [_WORDS.get(name.rpartition("_")[0]) for name in GENE_NAMES]


@dataclass(frozen=True)
class Genome:
    """Three blocks and the width of the dense layer.

    >>> Genome.parse("3 9 relu average 2, 3 19 relu max 2, 5 32 elu max 3, 59").named()["filters_2"]
    19
    """

    blocks: tuple[Block, ...]
    dense: int

    @classmethod
    def from_named(cls, named: Mapping[str, Any]) -> "Genome":
        """From a mapping that holds every name in `GENE_NAMES`, such as a Tune config."""
        values = [named[name] for name in GENE_NAMES]
        return cls(tuple(Block(*values[start : start + 5]) for start in (0, 5, 10)), values[15])

    @classmethod
    def from_genes(cls, genes: Iterable[int]) -> "Genome":
        """From 16 integers, with activations and pools as their places in the lists."""
        triples = zip(GENE_NAMES, _CHOICES, genes, strict=True)
        return cls.from_named({n: words[g] if words else int(g) for n, words, g in triples})

    @classmethod
    def parse(cls, text: str) -> "Genome":
        """From the 16 values in order, apart by spaces or commas. Brackets are ignored."""
        typed = text.translate(str.maketrans("()[],", "     ")).lower().split()
        if len(typed) != len(GENE_NAMES):
            raise ValueError(f"a genome has {len(GENE_NAMES)} values, got {len(typed)}")
        genes = []
        for name, words, value in zip(GENE_NAMES, _CHOICES, typed, strict=True):
            if words and value not in words:
                raise ValueError(f"{name} must be one of {', '.join(words)}, got {value}")
            if not words and not (value.isdecimal() and int(value) > 0):
                raise ValueError(f"{name} must be a whole number above 0, got {value}")
            genes.append(words.index(value) if words else int(value))
        return cls.from_genes(genes)

    def named(self) -> dict[str, Any]:
        """Each gene's name and value."""
        values = [*(value for block in self.blocks for value in astuple(block)), self.dense]
        return dict(zip(GENE_NAMES, values, strict=True))

    def genes(self) -> tuple[int, ...]:
        """The 16 integers that optimizers work on."""
        pairs = zip(_CHOICES, self.named().values(), strict=True)
        return tuple(words.index(value) if words else value for words, value in pairs)

    def __str__(self) -> str:
        blocks = (" ".join(map(str, astuple(block))) for block in self.blocks)
        return ", ".join([*blocks, str(self.dense)])


@dataclass(frozen=True)
class Ranges:
    """What each gene may be. `filters` and `dense` are the least and the most."""

    kernels: tuple[int, ...] = (1, 3, 5)
    filters: tuple[int, int] = (1, 64)
    activations: tuple[Activation, ...] = ACTIVATIONS
    pools: tuple[Pool, ...] = POOLS
    pool_sizes: tuple[int, ...] = (2, 3)
    dense: tuple[int, int] = (16, 256)

    def __post_init__(self) -> None:
        for gene in fields(self):
            values = getattr(self, gene.name)
            if not values or any(isinstance(value, int) and value < 1 for value in values):
                raise ValueError(f"{gene.name} needs values, none below 1, got {list(values)}")
        for name, (least, most) in (("filters", self.filters), ("dense", self.dense)):
            if least > most:
                raise ValueError(f"{name} is the least and then the most, got [{least}, {most}]")

    def values(self) -> list[Sequence[int]]:
        """The sorted integers that each of the 16 genes may take."""
        block: list[Sequence[int]] = [
            sorted(self.kernels),
            range(self.filters[0], self.filters[1] + 1),
            sorted(ACTIVATIONS.index(name) for name in self.activations),
            sorted(POOLS.index(name) for name in self.pools),
            sorted(self.pool_sizes),
        ]
        return [*block * 3, range(self.dense[0], self.dense[1] + 1)]


@dataclass(frozen=True)
class Layout:
    """What a network needs beside its genes. A `pool_stride` of None means each pool's size."""

    batch_norm: bool = True
    head: Literal["pooled", "flatten"] = "pooled"
    padding: Literal["same", "valid"] = "same"
    pool_stride: int | None = None

    def __post_init__(self) -> None:
        if self.pool_stride is not None and self.pool_stride < 1:
            raise ValueError(f"pool_stride must be at least 1, got {self.pool_stride}")

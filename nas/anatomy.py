"""A genome's shapes, parameters, work, memory and file size, by arithmetic alone."""

import math
from dataclasses import dataclass
from functools import cached_property

from nas.arena import planned_bytes
from nas.genome import Block, Genome, Layout

# Ops that an activation adds to an int8 file.
_EXTRA_OPS = {"relu": 0, "swish": 2}
_FILE_OVERHEAD = 4400
MAP_SECONDS = 4e-8
"""What a step takes for each value of a convolution's output, before any pool."""


@dataclass(frozen=True)
class Stage:
    """A block in its place: the channels and side that it takes, and its sides after each part."""

    block: Block
    channels: int
    side: int
    convolved: int
    pooled: int

    @property
    def activated(self) -> int:
        """Values that pass through the activation, which follows a max pool but not an average."""
        side = self.pooled if self.block.pool == "max" else self.convolved
        return side**2 * self.block.filters


@dataclass(frozen=True)
class Anatomy:
    """A genome at one image size. Parameters are those that ship, with batch norm folded away."""

    genome: Genome
    layout: Layout
    classes: int
    image_size: int
    map_seconds: float = MAP_SECONDS

    @cached_property
    def stages(self) -> list[Stage]:
        """The three blocks in order."""
        stages, side, channels = [], self.image_size, 3
        for block in self.genome.blocks:
            convolved = side if self.layout.padding == "same" else side - block.kernel + 1
            stride = self.layout.pool_stride or block.pool_size
            pooled = (convolved - block.pool_size) // stride + 1
            stages.append(Stage(block, channels, side, convolved, pooled))
            side, channels = pooled, block.filters
        return stages

    @property
    def possible(self) -> bool:
        """Whether any pixel is left after the last pool."""
        return all(stage.pooled >= 1 for stage in self.stages)

    @property
    def head_inputs(self) -> int:
        """The length of the vector that the dense layer takes."""
        last = self.stages[-1]
        return last.block.filters * (1 if self.layout.head == "pooled" else last.pooled**2)

    @cached_property
    def parameters(self) -> int:
        """Weights and biases."""
        blocks = sum((s.block.kernel**2 * s.channels + 1) * s.block.filters for s in self.stages)
        return blocks + self._head_weights + self.genome.dense + self.classes

    @property
    def macs(self) -> int:
        """Multiply-adds for one photo."""
        work = (
            s.convolved**2 * s.block.kernel**2 * s.channels * s.block.filters for s in self.stages
        )
        return sum(work) + self._head_weights

    @property
    def ram_bytes(self) -> int:
        """The tflite-micro arena of the int8 model, erring a few percent high."""
        # Each operator's output, and for how many more steps it is read. The first four are the
        # photo as uint8, as int8, scaled and shifted.
        outputs = [(3 * self.image_size**2, 1)] * 4
        for stage in self.stages:
            made, pooled = (n**2 * stage.block.filters for n in (stage.convolved, stage.pooled))
            extra = _EXTRA_OPS.get(stage.block.activation, 1)
            # Swish reads its input twice: for the sigmoid, and for the product.
            activation = [(stage.activated, max(1, extra)), *[(stage.activated, 1)] * extra]
            late = stage.block.pool == "max"
            outputs += [(made, 1), *activation] if late else [*activation, (pooled, 1)]
        outputs.append((self.head_inputs, 1))
        plan = planned_bytes((size, at, at + life) for at, (size, life) in enumerate(outputs))
        return math.ceil(1.02 * plan) + 4800 + 8 * self._filters + 150 * self._extra_ops

    @property
    def file_bytes(self) -> int:
        """A close upper bound on the int8 file, without its labels."""
        per_channel = 19 * self._filters + 3 * (self.genome.dense + self.classes)
        return self.parameters + per_channel + 150 * self._extra_ops + _FILE_OVERHEAD

    @property
    def needs(self) -> str:
        """The file and the arena, in words."""
        file, ram = self.file_bytes / 1000, self.ram_bytes / 1000
        return f"a file of {file:.1f} KB before its labels, and {ram:.1f} KB of RAM"

    @cached_property
    def step_seconds(self) -> float:
        """Roughly what a training step of 32 photos takes on one recent core.

        It ranks genomes by cost and sizes a search; being arithmetic, it is the same everywhere.
        A CPU works on channels eight at a time, and small layers are bound by memory, not by MACs.
        """
        seconds = 1.5e-3 + 7e-10 * self._head_weights + 4e-8 * self.image_size**2
        for stage in self.stages:
            channels = 3 if stage.side == self.image_size else 8 * math.ceil(stage.channels / 8)
            filters = 8 * math.ceil(stage.block.filters / 8)
            seconds += 7e-10 * stage.convolved**2 * stage.block.kernel**2 * channels * filters
            seconds += self.map_seconds * stage.convolved**2 * filters
            seconds += (1e-7 if stage.block.activation == "swish" else 5.5e-8) * stage.activated
            seconds += 1.1e-7 * stage.side**2 * stage.channels
        return seconds

    @property
    def _head_weights(self) -> int:
        return (self.head_inputs + self.classes) * self.genome.dense

    @property
    def _filters(self) -> int:
        return sum(block.filters for block in self.genome.blocks)

    @property
    def _extra_ops(self) -> int:
        return sum(_EXTRA_OPS.get(block.activation, 1) for block in self.genome.blocks)

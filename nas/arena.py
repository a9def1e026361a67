"""How LiteRT for Microcontrollers lays tensors out in its arena."""

from collections.abc import Iterable


def planned_bytes(buffers: Iterable[tuple[int, int, int]]) -> int:
    """The space for buffers of (bytes, first step, last step): largest first, in the lowest gap."""
    placed: list[tuple[int, ...]] = []
    for size, first, last in sorted(buffers, reverse=True):
        offset = 0
        for start, end, born, dead in sorted(placed):
            if born <= last and first <= dead and start < offset + size:
                offset = max(offset, end)
        placed.append((offset, offset + size, first, last))
    return max(end for _, end, _, _ in placed)

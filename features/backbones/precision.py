"""The number type in which a backbone's features are best computed on this machine."""

from pathlib import Path
from typing import Literal

from features.backbones.catalogue import look_up

Precision = Literal["float32", "bfloat16"]


def fastest_precision(name: str) -> Precision:
    """bfloat16 where the CPU has instructions for it and the backbone gains from them."""
    cpu = Path("/proc/cpuinfo")
    supported = cpu.exists() and b"avx512_bf16" in cpu.read_bytes()
    return "bfloat16" if supported and not look_up(name).depthwise else "float32"

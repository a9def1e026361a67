"""Drawing almonds, apples and leaves. Only the specimen depends on the class, never the scene."""

from dataclasses import dataclass

import cv2
import numpy as np

SIZE = 128

Generator = np.random.Generator


@dataclass(frozen=True)
class Almond:
    width: float
    taper: float
    colour: tuple[int, int, int]
    ridges: float
    """How deep the lengthwise ridges are."""
    pits: int


ALMONDS = {
    "broad": Almond(width=0.68, taper=0.22, colour=(176, 122, 72), ridges=0.04, pits=2),
    "pitted": Almond(width=0.58, taper=0.30, colour=(178, 128, 82), ridges=0.04, pits=17),
    "ridged": Almond(width=0.58, taper=0.30, colour=(170, 114, 70), ridges=0.17, pits=2),
    "slender": Almond(width=0.45, taper=0.36, colour=(182, 130, 78), ridges=0.06, pits=3),
}
APPLES = ("healthy", "scab")
LEAVES = ("black_rot", "cedar_rust", "healthy", "scab")


def draw_almond(variety: str, rng: Generator) -> np.ndarray:
    almond = ALMONDS[variety]
    along, across = _pose(rng)
    depth = _depth(along, across, almond.width * rng.normal(1, 0.06), almond.taper)
    skin = _skin(almond.colour, rng)
    grain = across / np.sqrt(np.clip(1 - 0.7 * along**2, 0.1, 1)) + 0.025 * _noise(7, rng)
    ridges = np.sin(grain * rng.uniform(24, 32) + rng.uniform(0, 7))
    skin *= (1 + almond.ridges * rng.uniform(0.6, 1.4) * ridges)[..., None]
    skin = _spot(skin, depth, rng.poisson(almond.pits), (1.3, 2.3), (92, 56, 34), rng)
    return _photograph(skin, depth, rng)


def draw_apple(condition: str, rng: Generator) -> np.ndarray:
    along, across = _pose(rng)
    depth = _depth(along, across, rng.uniform(0.92, 1.05), 0.06)
    blush = np.clip(rng.uniform(0.1, 0.9) + 0.3 * _noise(4, rng), 0, 1)
    skin = _paint(_skin((160, 182, 70), rng), blush, (188, 52, 44))
    skin = _spot(skin, depth, rng.poisson(14), (0.6, 1.1), (226, 214, 160), rng)
    calyx = np.clip(3 - 40 * np.hypot(along - rng.uniform(0.3, 0.8), across), 0, 1)
    skin = _paint(skin, calyx, (70, 50, 30))
    if condition == "scab":
        skin = _spot(skin, depth, 2 + rng.poisson(5), (2.2, 5.5), (66, 54, 36), rng)
    return _photograph(skin, depth, rng)


def draw_leaf(condition: str, rng: Generator) -> np.ndarray:
    along, across = _pose(rng)
    teeth = 1 + 0.03 * np.sin(along * rng.uniform(40, 55))
    depth = _depth(along, across * teeth, rng.uniform(0.52, 0.72), 0.25)
    skin = _skin((78, 128, 62), rng)
    ribs = np.cos((along - 1.1 * np.abs(across)) * rng.uniform(16, 24) + rng.uniform(0, 7))
    veins = np.maximum(np.clip(8 * ribs - 7, 0, 0.5), np.clip(1 - 40 * np.abs(across), 0, 0.8))
    skin = _paint(skin, veins, (150, 180, 110))
    skin = _spot(skin, depth, rng.poisson(1.5), (0.8, 1.6), (110, 96, 56), rng)
    count = 2 + rng.poisson(4)
    if condition == "scab":
        skin = _spot(skin, depth, count + 2, (3.0, 6.5), (68, 76, 46), rng)
    elif condition == "black_rot":
        skin = _spot(skin, depth, count, (2.5, 5.0), (74, 44, 52), rng, heart=(160, 124, 84))
    elif condition == "cedar_rust":
        skin = _spot(skin, depth, count, (2.0, 4.2), (186, 164, 58), rng, heart=(176, 96, 40))
    return _photograph(skin, depth, rng)


def _noise(cells: int, rng: Generator) -> np.ndarray:
    """Smooth noise of about unit strength that varies `cells` times across the picture."""
    coarse = rng.standard_normal((cells, cells), dtype=np.float32)
    return cv2.resize(coarse, (SIZE, SIZE), interpolation=cv2.INTER_CUBIC)


def _pose(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's place along and across a specimen that runs from -1 to 1."""
    axis = np.linspace(-1, 1, SIZE, dtype=np.float32)
    x, y = axis[None] - rng.uniform(-0.06, 0.06), axis[:, None] - rng.uniform(-0.06, 0.06)
    angle, length = rng.uniform(0, 2 * np.pi), rng.uniform(0.68, 0.8)
    cos, sin = float(np.cos(angle) / length), float(np.sin(angle) / length)
    return x * cos + y * sin, y * cos - x * sin + 0.012 * _noise(5, rng)


def _depth(along: np.ndarray, across: np.ndarray, width: float, taper: float) -> np.ndarray:
    """1 at the middle of an egg shape, 0 on its outline, and negative outside."""
    return 1 - along**2 - (across / (width * np.maximum(1 - taper * along, 0.1))) ** 2


def _skin(colour: tuple[int, int, int], rng: Generator) -> np.ndarray:
    mottle = 1 + 0.04 * _noise(9, rng) + 0.04 * _noise(36, rng)
    return mottle[..., None] * rng.normal(colour, 5).astype(np.float32)


def _paint(canvas: np.ndarray, cover: np.ndarray, colour: tuple[int, int, int]) -> np.ndarray:
    return canvas + cover[..., None] * (np.array(colour, np.float32) - canvas)


def _spot(
    skin: np.ndarray,
    depth: np.ndarray,
    count: int,
    radii: tuple[float, float],
    colour: tuple[int, int, int],
    rng: Generator,
    heart: tuple[int, int, int] | None = None,
) -> np.ndarray:
    rims, hearts = np.zeros((2, SIZE, SIZE), np.float32)
    for y, x in rng.choice(np.argwhere(depth > 0.2), count).tolist():
        axes = rng.uniform(*radii) * rng.uniform(0.8, 1.25, 2)
        angle, strength = rng.uniform(0, 180), rng.uniform(0.65, 1)
        cv2.ellipse(rims, ((x, y), (2 * axes).tolist(), angle), strength, -1)
        cv2.ellipse(hearts, ((x, y), axes.tolist(), angle), strength, -1)
    skin = _paint(skin, cv2.GaussianBlur(rims, (0, 0), 0.7), colour)
    return skin if heart is None else _paint(skin, cv2.GaussianBlur(hearts, (0, 0), 0.7), heart)


def _photograph(skin: np.ndarray, depth: np.ndarray, rng: Generator) -> np.ndarray:
    """Round the specimen, lay it on a table with its shadow, and light the scene."""
    cover = np.clip(depth * 14, 0, 1)
    shadow = cv2.blur(np.roll(cover, rng.integers(-4, 5, 2), axis=(0, 1)), (9, 9))
    shade = (1 + 0.03 * _noise(3, rng) + 0.01 * _noise(24, rng)) * (1 - 0.3 * shadow)
    table = shade[..., None] * rng.normal(rng.uniform(165, 225), 5, 3).astype(np.float32)
    body = skin * (0.7 + 0.35 * np.sqrt(np.maximum(depth, 0)))[..., None]
    scene = (table + cover[..., None] * (body - table)) * rng.uniform(0.85, 1.12)
    return np.clip(scene + 2 * _noise(SIZE, rng)[..., None], 0, 255).astype(np.uint8)

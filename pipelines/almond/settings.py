"""The almond pipeline's settings."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from nas.genome import Genome, Layout, Ranges
from nas.recipe import OptimizerName, Recipe
from pipelines.run.listed import DISTINCT, LISTED
from pipelines.run.settings import Section, Settings
from pipelines.studies.settings import AlmondStudy

Chance = Annotated[float, Field(ge=0, le=1)]
ImageSize = Annotated[int, Field(ge=16, le=512)]


def _genome(typed: Any) -> str:
    return str(Genome.parse(str(typed).replace("'", "")))


class SearchSettings(Section):
    """`nas.plan.Plan` explains the settings that are worked out from `effort` when None."""

    algorithm: Literal["halving", "published"] = "halving"
    effort: PositiveFloat = 280
    """Without a budget, the search is sized to take about this many seconds on two fast cores."""
    epochs: PositiveInt | None = None
    """The length of a whole training: by default 200 epochs, or 900 steps if that is more."""
    image_sizes: Annotated[tuple[ImageSize, ...], LISTED, DISTINCT] | None = None
    max_photos: Annotated[int, Field(ge=100)] | None = None
    image_price: NonNegativeFloat | None = None
    map_seconds: NonNegativeFloat | None = None
    litter: PositiveInt | None = None
    founder_litter: PositiveInt | None = None
    small_share: Chance | None = None
    population: Annotated[int, Field(ge=4)] | None = None
    generations: PositiveInt | None = None
    lookahead: NonNegativeInt | None = None
    screening_steps: PositiveInt | None = None
    promotion_steps: PositiveInt | None = None
    finalists: PositiveInt | None = None
    final_steps: PositiveInt | None = None
    final_seconds: PositiveFloat | None = None
    crossover: Chance = 0.95
    mutation: Chance = 0.5
    elites: Annotated[int, Field(ge=0, le=3)] = 2


@dataclass(frozen=True)
class AlmondRecipe(Recipe):
    """With no optimizer named, the network's layout decides."""

    optimizer: OptimizerName | None = None  # type: ignore[assignment]


class AugmentSettings(Section):
    flips: bool = True
    turns: bool = True
    light: Annotated[float, Field(ge=0, lt=1)] = 0.2
    bilinear: bool = True
    """Whether to train on photos shrunk bilinearly, as phones do, as well as by area."""


class AlmondSettings(Settings):
    """Make them with `AlmondSettings.load(data=..., ...)`, which applies the preset."""

    resolved_once: ClassVar[tuple[str, ...]] = (
        *Settings.resolved_once,
        "training.optimizer",
        *(f"search.{name}" for name, f in SearchSettings.model_fields.items() if f.default is None),
    )
    later_settings: ClassVar[dict[str, Any]] = {
        "search.image_price": 0.2,
        "search.map_seconds": 0,
        "search.litter": 6,
        "search.max_photos": 200_000,
        "search.founder_litter": 1,
        "search.small_share": 0,
    }

    pipeline: Literal["almond_nas"] = "almond_nas"
    max_ram_kb: PositiveFloat | None = None
    genome: Annotated[str, BeforeValidator(_genome)] | None = None
    """Train this genome in place of searching."""
    search: SearchSettings = SearchSettings()
    genes: Ranges = Ranges()
    network: Layout = Layout()
    training: AlmondRecipe = AlmondRecipe()
    augment: AugmentSettings = AugmentSettings()
    study: AlmondStudy = AlmondStudy()

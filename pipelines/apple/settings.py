"""The settings of the two apple pipelines."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from nas.recipe import Recipe
from pipelines.run.listed import DISTINCT, LISTED, BackboneName, Backbones, Views
from pipelines.run.settings import Section, Settings, UserPath
from pipelines.studies.settings import LeafStudy, ScabStudy


def _operation(name: str) -> str:
    from features.augment import OPERATIONS

    if name not in OPERATIONS:
        raise ValueError(f"must be some of {', '.join(OPERATIONS)}")
    return name


Operations = Annotated[tuple[Annotated[str, AfterValidator(_operation)], ...], LISTED, DISTINCT]
Use = bool | Literal["auto"]
"""Whether a step is used. `auto` uses it unless it lowers the validation score."""


class FeatureSettings(Section):
    backbones: Backbones = ("mobilenet_v2", "efficientnet_b0")
    weights: dict[BackboneName, UserPath] = Field(default_factory=dict)
    """Weight files to use in place of the published ones."""
    views: Views = ("plain",)
    sigma: Annotated[float, Field(ge=0, le=1)] | None = None
    """The noise that a view removes, as a share of 255; by default estimated from the photos."""
    image_size: Annotated[int, Field(ge=64, le=512)] = 224
    depth: PositiveInt | None = 4
    """How many stages of each backbone are run; None for all."""
    last_stage_only: bool = False
    precision: Literal["fastest", "float32"] = "fastest"
    max_photos: Annotated[int, Field(ge=20)] | None = None
    """Above this many non-test photos, a subsample is learnt from."""


class AugmentSettings(Section):
    operations: Operations = ("rotation", "flip", "zoom", "shift")
    per_class: Annotated[int, Field(ge=0, le=100_000)] = 100
    """A class with fewer training photos is brought up to this many by augmented copies."""


@dataclass(frozen=True)
class GentleRecipe(Recipe):
    """The usual rate would wipe out what a pretrained network knows."""

    learning_rate: float = 5e-4


class FineTuningSettings(Section):
    epochs: Annotated[float, Field(ge=0)] = 0
    """0 leaves the backbones frozen."""
    hidden: NonNegativeInt = 0
    """The units of a dense layer before the classifier, which become features."""
    recipe: GentleRecipe = GentleRecipe()


class SearchSettings(Section):
    optimizer: Literal["red_deer", "butterfly", "genetic", "random"] = "red_deer"
    variant: Literal["tuned", "published", "chaotic"] = "tuned"
    population: Annotated[int, Field(ge=4)] | None = None
    generations: PositiveInt | None = None
    objective: Literal["tuned", "accuracy", "recall_per_feature"] = "tuned"
    min_features: PositiveInt = 1
    """Once validation has no errors left, it cannot tell that a small mask is fragile."""
    max_features: PositiveInt | None = None
    folds: Annotated[int, Field(ge=2, le=20)] = 5

    @model_validator(mode="after")
    def _only_butterflies_are_chaotic(self) -> Self:
        if self.variant == "chaotic" and self.optimizer != "butterfly":
            raise ValueError(f"the variant of {self.optimizer} must be tuned or published")
        return self


class ClassifierSettings(Section):
    name: Literal["nearest", "cubic_svm", "quadratic_svm"] = "nearest"
    scaling: Literal["standard", "minmax"] = "standard"


class AppleSettings(Settings):
    """What both apple pipelines have."""

    # Weight files may move; the journal holds their hashes.
    changeable: ClassVar[tuple[str, ...]] = (*Settings.changeable, "features.weights")
    resolved_once: ClassVar[tuple[str, ...]] = (
        *Settings.resolved_once,
        "features.max_photos",
        "search.population",
        "search.generations",
    )

    max_kb: PositiveFloat | None = 10_000
    features: FeatureSettings = FeatureSettings()
    augment: AugmentSettings = AugmentSettings()
    fine_tuning: FineTuningSettings = FineTuningSettings()
    search: SearchSettings = SearchSettings()
    classifier: ClassifierSettings = ClassifierSettings()

    @model_validator(mode="after")
    def _reach_the_hidden_layer(self) -> Self:
        if self.fine_tuning.epochs and self.fine_tuning.hidden and self.features.depth:
            raise ValueError("fine_tuning.hidden follows the last stage: set features.depth=null")
        return self

    @property
    def renditions(self) -> list[tuple[int, str]]:
        """The forms of each photo that a run reads."""
        return [(self.features.image_size, method) for method in ("area", "bilinear")]


class ScabSettings(AppleSettings):
    pipeline: Literal["apple_scab"] = "apple_scab"
    study: ScabStudy = ScabStudy()


class LeafSettings(AppleSettings):
    pipeline: Literal["apple_leaf"] = "apple_leaf"
    study: LeafStudy = LeafStudy()
    fusion: Use = "auto"
    refinement: Use = "auto"

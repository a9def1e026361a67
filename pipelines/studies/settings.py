"""The `study` section of each pipeline. Defaults are the default preset's."""

from typing import Annotated, Literal, get_args

from pydantic import Field, PositiveFloat, PositiveInt

from pipelines.run.listed import DISTINCT, LISTED, BackboneName, Backbones, Views
from pipelines.run.settings import Share, StudySettings, UserPath

Folds = Annotated[int, Field(ge=2, le=20)]
Classifier = Literal[
    "linear_svm",
    "quadratic_svm",
    "cubic_svm",
    "gaussian_svm",
    "nearest",
    "medium_knn",
    "cosine_knn",
    "weighted_knn",
    "bagged_trees",
]


class AlmondStudy(StudySettings):
    backbones: Backbones = ("densenet121", "efficientnet_b0", "mobilenet_v2")
    """The pretrained networks to set against the winner."""
    weights: dict[BackboneName, UserPath] = Field(default_factory=dict)
    """Weight files to use in place of the published ones."""
    folds: Folds = 5
    image_size: Annotated[int, Field(ge=64, le=512)] = 96
    epochs: PositiveFloat = 10
    optimizers: Annotated[tuple[Literal["sgd", "adamw"], ...], LISTED, DISTINCT] = ("adamw",)
    """With `learning_rates` and `batch_sizes`, the grid that each network is tried on."""
    learning_rates: Annotated[tuple[PositiveFloat, ...], LISTED, DISTINCT] = (0.001, 0.0003)
    batch_sizes: Annotated[tuple[PositiveInt, ...], LISTED, DISTINCT] = (32,)


class AppleStudy(StudySettings):
    backbones: Backbones | None = None
    """By default, `features.backbones`."""


class ScabStudy(AppleStudy):
    views: Views = ("plain", "shearlet")
    optimizers: Annotated[
        tuple[Literal["genetic", "red_deer", "butterfly", "random"], ...], LISTED, DISTINCT
    ] = ("genetic", "red_deer")
    repeats: Annotated[int, Field(ge=1, le=1000)] = 5
    gaussian: Annotated[tuple[Share, ...], LISTED, DISTINCT] = (0.01, 0.03, 0.05, 0.1)
    """The deviations of the noise added to the test photos, as shares of 255."""
    salt_and_pepper: Annotated[tuple[Share, ...], LISTED, DISTINCT] = (0.01, 0.03, 0.05, 0.1)


class LeafStudy(AppleStudy):
    folds: Folds = 5
    classifiers: Annotated[tuple[Classifier, ...], LISTED, DISTINCT] = get_args(Classifier)

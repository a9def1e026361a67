"""The settings that every pipeline has. Light: no heavy library is needed to check them."""

import re
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from features.secrets import redacted

FORMAT = 1
"""The version of a run folder's files."""

Preset = Literal["default", "quick", "paper"]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Share = Annotated[float, Field(gt=0, lt=1)]

_DURATION_PART = r"(\d+(?:\.\d+)?)\s*(h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*"
_UNIT_SECONDS = {"h": 3600, "m": 60, "s": 1}
SHORTEST_BUDGET = 45


def _seconds(typed: Any) -> float:
    text = str(typed).strip().lower()
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        raise ValueError("a time needs its unit, such as 90s, 10m or 1h30m")
    seconds = sum(float(n) * _UNIT_SECONDS[u[0]] for n, u in re.findall(_DURATION_PART, text))
    if seconds < SHORTEST_BUDGET:
        raise ValueError(f"starting and exporting need a budget of at least {SHORTEST_BUDGET}s")
    return seconds


def _duration(typed: Any) -> str:
    return f"{_seconds(typed):.0f}s"


def _source(typed: Any) -> Any:
    if not isinstance(typed, str | Path | int) or "://" in str(typed):
        return typed
    if not str(typed).strip():
        raise ValueError("the path is empty")
    return str(Path(str(typed)).expanduser().absolute())


UserPath = Annotated[Path, AfterValidator(Path.expanduser)]


class Section(BaseModel):
    """A group of settings. A key that it does not know is refused."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class PhotoSettings(Section):
    groups: str | None = None
    """Where groups come from: `subfolder`, `column:NAME` or `pattern:REGEX`."""


class SplitSettings(Section):
    seed: Seed | None = None
    test: Share = 0.2
    val: Share = 0.16

    @model_validator(mode="after")
    def _leave_photos_to_train_on(self) -> Self:
        if self.test + self.val > 0.8:
            raise ValueError("test and val together must be at most 0.8")
        return self


class ClusterSettings(Section):
    address: str | None = None
    workers: PositiveInt | None = None
    """Trials at once; by default one for each core."""
    gpu_share: Annotated[float, Field(ge=0, le=1)] = 0.25
    """The part of a GPU that a trial takes, where there are any. 0 leaves them unused."""
    patience: PositiveFloat = 15
    """The seconds to wait when no node of a cluster can run a trial."""


class TrackingSettings(Section):
    experiment: Annotated[str, Field(min_length=1)] = "orchard"


class StudySettings(Section):
    enabled: bool = False


class Settings(Section):
    """The base of each pipeline's settings. Each has a `search` section with `generations`."""

    changeable: ClassVar[tuple[str, ...]] = (
        "data",
        "out",
        "budget",
        "study",
        "cluster",
        "tracking",
        "search.generations",
    )
    """What may differ when a run is resumed."""
    resolved_once: ClassVar[tuple[str, ...]] = ("split.seed",)
    """What a run works out when it is None, and a resumed run takes from `config.yaml`."""
    later_settings: ClassVar[dict[str, Any]] = {}
    """What older run folders lack, with the values that their release worked by."""

    format: Literal[1] = 1
    pipeline: str
    preset: Preset = "default"
    data: Annotated[str, BeforeValidator(_source)] | None = None
    out: UserPath | None = None
    seed: Seed = 0
    budget: Annotated[str, BeforeValidator(_duration)] | None = None
    max_kb: PositiveFloat | None = None
    study: StudySettings = StudySettings()
    photos: PhotoSettings = PhotoSettings()
    split: SplitSettings = SplitSettings()
    cluster: ClusterSettings = ClusterSettings()
    tracking: TrackingSettings = TrackingSettings()

    @classmethod
    def load(cls, config: str | Path | None = None, **values: Any) -> Self:
        """The preset, then a config file, then `values`, which may have dotted keys."""
        from pipelines.run.configuration import layered_settings

        return layered_settings(cls, config, values)

    @property
    def budget_seconds(self) -> float | None:
        """The time allowed for the whole command."""
        return None if self.budget is None else _seconds(self.budget)

    @property
    def max_bytes(self) -> int | None:
        """The largest `model.tflite` allowed. A KB is 1,000 bytes, the stricter reading."""
        return None if self.max_kb is None else int(self.max_kb * 1000)

    @property
    def data_name(self) -> str:
        """A short name for the photos, safe in a path or a registry."""
        stem = "sample" if self.data is None else Path(redacted(self.data)).stem
        return re.sub(r"[^\w-]+", "_", stem).strip("_") or "photos"

    @property
    def folder(self) -> Path:
        """`out`, or else a folder under `runs` named for the pipeline, photos, preset and seed."""
        preset = [] if self.preset == "default" else [self.preset]
        seed = [f"seed{self.seed}"] if self.seed else []
        return self.out or Path("runs", "-".join([self.pipeline, self.data_name, *preset, *seed]))

    @property
    def registered_name(self) -> str:
        """The model's name in MLflow's registry."""
        return f"{self.pipeline}-{self.data_name}"

    def may_change(self, key: str) -> bool:
        """Whether a resumed run may have another value for a dotted key."""
        return any(f"{key}.".startswith(f"{free}.") for free in self.changeable)

    def changed(self, values: dict[str, Any]) -> Self:
        """A checked copy with other values for some dotted keys."""
        from pipelines.run.configuration import checked, merged

        return checked(type(self), merged(self.model_dump(), values))

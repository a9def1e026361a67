"""The sources of features: each backbone looking at each view, as deep as can be shipped."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any

from features.backbones import (
    BACKBONES,
    Backbone,
    fastest_precision,
    load_backbone,
    missing_weights,
)
from features.backbones.precision import Precision
from features.errors import InputError
from features.views import View, fit_view
from pipelines.apple.settings import AppleSettings
from pipelines.deploy.silence import silenced
from pipelines.report.wording import file_size
from pipelines.run.progress import stage
from pipelines.run.session import Run

if TYPE_CHECKING:
    from features.backbones.network import Stage

# LiteRT's time for a view, as the multiplications that a backbone does in that time, per pixel.
_VIEW_MACS = {"plain": 0, "wavelet": 1_300, "shearlet": 18_000}


@dataclass(frozen=True)
class Source:
    """A backbone behind a view, with the stages that are run."""

    view: View
    backbone: Backbone
    size: int
    precision: Precision
    stages: tuple["Stage", ...]
    """The first stage's costs include the view's."""

    @property
    def name(self) -> str:
        """The backbone's title, and the view's unless it is plain."""
        title = BACKBONES[self.backbone.name].title
        return title if self.view.name == "plain" else f"{title}, {self.view.name}"

    @property
    def macs(self) -> int:
        """The multiplications that one photo takes."""
        return sum(each.macs for each in self.stages)

    @property
    def identity(self) -> str:
        """Everything that the features of a photo depend on."""
        return repr((self.view, self.backbone, self.size, self.precision, len(self.stages)))


def require_weights(settings: AppleSettings) -> None:
    """Fetch the backbones' weights, or stop before any work with the ways to go on."""
    asked = settings.features
    if missing := missing_weights(asked.backbones, asked.weights):
        others = [name for name in asked.backbones if name not in missing] or ["NAME"]
        cure = f"Or use other backbones: --set features.backbones={','.join(others)}"
        raise InputError("\n".join([*missing.values(), cure]))


def open_sources(run: Run[Any]) -> list[Source]:
    """The run's sources, with the weights that it began with."""
    with stage("Loading the backbones"):
        sources = plan_sources(run)
    _require_same_weights(run, list(dict.fromkeys(source.backbone for source in sources)))
    return sources


def plan_sources(run: Run[Any]) -> list[Source]:
    """Every backbone of the settings behind every view, as far as it could be shipped."""
    asked = run.settings.features
    backbones = [load_backbone(name, asked.weights.get(name)) for name in asked.backbones]
    pixels, learnt = run.photos.pixels(asked.image_size), run.split.folds[0][0]
    views = [fit_view(name, pixels, learnt, asked.sigma) for name in asked.views]
    sources = [_shippable(run, view, backbone) for view in views for backbone in backbones]
    if not any(source.stages for source in sources):
        raise InputError(
            f"No features can be had within {file_size(run.settings.max_bytes)}. Raise --max-kb, "
            "or use `orchard almond-nas`, whose models start at a few KB."
        )
    return [source for source in sources if source.stages]


def _require_same_weights(run: Run[Any], backbones: list[Backbone]) -> None:
    known = {record["name"]: record["digest"] for record in run.journal.events("weights")}
    for backbone in backbones:
        if backbone.name not in known:
            run.journal.append("weights", name=backbone.name, digest=backbone.digest)
        elif known[backbone.name] != backbone.digest:
            raise InputError(
                f"The weights of {backbone.name} are not those that this run began with (SHA-256 "
                f"{known[backbone.name]}). Give those, or start a new run with another --out."
            )


def _shippable(run: Run[Any], view: View, backbone: Backbone) -> Source:
    """The source cut where it alone would pass the size limit: no mask could use more of it."""
    asked, tuning, limit = run.settings.features, run.settings.fine_tuning, run.settings.max_bytes
    hidden = tuning.hidden if tuning.epochs else 0
    wanted = _measured(view, backbone, asked.image_size, asked.depth, hidden)
    stages = wanted
    while stages and limit and sum(each.bytes for each in stages) > limit:
        stages = () if asked.last_stage_only else stages[:-1]
    fastest = asked.precision == "fastest"
    precision: Precision = fastest_precision(backbone.name) if fastest else "float32"
    source = Source(view, backbone, asked.image_size, precision, stages)
    if len(stages) < len(wanted):
        part = f"after stage {len(stages)}" if stages else "altogether"
        run.note(f"{source.name} was left out {part}: it would not fit in {file_size(limit)}.")
    return source


@lru_cache(maxsize=6)
def _measured(
    view: View, backbone: Backbone, size: int, depth: int | None, hidden: int
) -> tuple["Stage", ...]:
    with silenced():
        from features.backbones.network import Stage, file_bytes, measure_stages
        from features.backbones.tuning import FineTuning
        from pipelines.deploy.views import view_model

    if hidden:
        backbone = FineTuning(backbone, 2, size, hidden).tuned()
    first, *rest = islice(measure_stages(backbone, size), depth)
    if view.threshold:
        macs = first.macs + _VIEW_MACS[view.name] * size * size
        first = Stage(first.width, macs, first.bytes + file_bytes(view_model(view, size)))
    return (first, *rest)

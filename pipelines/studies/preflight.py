"""What a study checks and says before any long work."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from features.backbones import BACKBONES, Backbone, MissingWeights, missing_weights
from pipelines.deploy.silence import silenced
from pipelines.run.progress import clock, say
from pipelines.run.session import Run

# Rough figures for one recent core. Depthwise convolutions are bound by memory, not by MACs.
_MACS_A_SECOND = {False: 45e9, True: 12e9}
_TRAINING_PASSES = 5
BUILDING_SECONDS = 5
"""To build and trace a pretrained network, or to convert one."""


def require_weights(
    names: Sequence[str], setting: str, files: Mapping[str, Path], files_setting: str
) -> None:
    """Stop if any of the networks under `setting` has no weights, saying how to leave it out."""
    if not (missing := missing_weights(names, files)):
        return
    causes = (cause.replace("features.weights", files_setting) for cause in missing.values())
    usable = [name for name in names if name not in missing]
    cure = "leave those networks out" if usable else "put other networks in their place"
    example = ",".join(usable or ["resnet18", "mobilenet_v2"])
    raise MissingWeights("\n".join([*causes, f"Or {cure} with --set {setting}={example}"]))


def photo_seconds(backbone: Backbone, size: int) -> tuple[float, float]:
    """Roughly what one photo takes a backbone on one core: to look at, and to learn from."""
    with silenced():
        from features.backbones import measure_stages

    macs = sum(stage.macs for stage in measure_stages(backbone, size))
    seconds = macs / _MACS_A_SECOND[BACKBONES[backbone.name].depthwise]
    return seconds, _TRAINING_PASSES * seconds


def say_estimate(run: Run[Any], core_seconds: Mapping[str, float]) -> None:
    """Print how long the study's parts will take on the workers that there are."""
    workers = run.cluster.workers()
    parts = ", ".join(f"{name} {clock(time / workers)}" for name, time in core_seconds.items())
    say(
        f"After the model, the study takes roughly {clock(sum(core_seconds.values()) / workers)} "
        f"on {workers} CPU core{'s' * (workers > 1)} ({parts}); less with a GPU, or if resumed."
    )
    if run.settings.budget:
        say("--budget covers the model only. The study takes as long as it needs.")

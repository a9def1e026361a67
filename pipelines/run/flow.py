"""What all three pipelines do before and after their own middle."""

import json
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import import_module, metadata
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

import numpy as np

from features.photos import audit_photos, draw_sample, load_photos, split_photos
from features.secrets import redacted
from nas.search.errors import SearchError
from nas.search.journal import Journal
from pipelines.run.cluster import cluster_address, connect, local_cores
from pipelines.run.folder import RunFolder, claim
from pipelines.run.progress import say, stage
from pipelines.run.session import Run
from pipelines.run.settings import FORMAT, Settings
from pipelines.run.summary import announce_photos, summarise
from pipelines.run.tracker import tracked

if TYPE_CHECKING:
    from pipelines.deploy.number_type import NumberChoice
    from pipelines.deploy.shipping import Point

S = TypeVar("S", bound=Settings)
Result = dict[str, Any]
_LIBRARIES = ("orchard-nas", "tensorflow", "keras", "ray", "mlflow", "numpy", "scikit-learn")


@dataclass(frozen=True)
class Shipment:
    """What a pipeline's middle hands over. `details` adds to `result.json`."""

    winner: "Point"
    front: Sequence["Point"]
    number: "NumberChoice"
    details: Result


@dataclass(frozen=True)
class Pipeline(Generic[S]):
    """What differs between pipelines.

    `renditions` are the (size, method) pairs to make while the photos are decoded. `resolve` fills
    in the settings that are None, once the photos are known. `study` names the module, slow to
    import, whose `announce` runs before the search and whose `compare` runs after shipping.
    """

    sample: Literal["almonds", "scab", "leaves"]
    renditions: Sequence[tuple[int, str]]
    middle: Callable[[Run[S]], Shipment]
    resolve: Callable[[Run[S]], S] = lambda run: run.settings
    study: str | None = None


def conduct(settings: S, pipeline: Pipeline[S], started: float) -> Result:
    """Photos, audit, split, the pipeline's middle, export and report; or whichever are left."""
    with claim(settings.folder) as folder, ExitStack() as resources:
        settings = folder.reconcile(settings)
        if cluster_address(settings.cluster) and not (folder.path / "result.json").exists():
            # Now, so that a cluster out of reach is named before the photos take minutes to read.
            resources.enter_context(connect(settings.cluster)).workers()
        run = _open(settings, pipeline, folder, started, resources)
        study = import_module(pipeline.study) if pipeline.study and settings.study.enabled else None
        try:
            if study:
                study.announce(run)
            with tracked(run.settings, folder.path, run.journal) as tracker:
                tracker.result = result = _finished(run) or _search_and_ship(run, pipeline)
                if study:
                    study.compare(run, result)
        except (KeyboardInterrupt, OSError, SearchError) as stop:
            stop.add_note(f"Finished work is kept in {folder.path}. The same command resumes it.")
            raise
    summarise(result, run.settings, tracker.page)
    return result


def versions() -> dict[str, str]:
    """The versions of Orchard and of the libraries that its results depend on."""
    installed = {name: next(iter(metadata.distributions(name=name)), None) for name in _LIBRARIES}
    return {name: found.version for name, found in installed.items() if found}


def _open(
    settings: S, pipeline: Pipeline[S], folder: RunFolder, started: float, resources: ExitStack
) -> Run[S]:
    """Read and split the photos. Nothing is written until they have passed every check."""
    if settings.data is None:
        say("No --data was given, so this run uses a drawn sample, not real photos.")
    if settings.split.seed is None:
        settings = settings.changed({"split.seed": settings.seed})
    with stage("Reading the photos"):
        photos = load_photos(
            settings.data or draw_sample(pipeline.sample),
            renditions=pipeline.renditions,
            groups=settings.photos.groups,
            workers=local_cores(),
        )
    photos = folder.same_photos(photos)
    split = split_photos(photos, settings.split.seed or 0, settings.split.test, settings.split.val)
    announce_photos(photos, split)
    run = Run(
        settings, folder, Journal(folder.path / "journal.jsonl"), photos, split, started, resources
    )
    run.settings = pipeline.resolve(run)
    if not run.journal.records:
        header = {"format": FORMAT, "id": uuid.uuid4().hex, "started": started}
        run.journal.append("run", **header, fingerprint=photos.fingerprint, versions=versions())
    folder.write_photos(settings.pipeline, photos, split)
    folder.write_settings(run.settings)
    return run


def _extent(run: Run[Any]) -> list[Any]:
    """The settings that a resumed run may change and that bear on its model."""
    return [run.settings.search.generations, run.settings.budget]


def _finished(run: Run[Any]) -> Result | None:
    """The result of an earlier command, if it did all that this one asks."""
    shipped = list(run.journal.events("shipped"))
    outputs = ("result.json", "model.tflite", "model.keras", "labels.txt", "report.html")
    if not shipped or shipped[-1]["extent"] != _extent(run):
        return None
    if not all((run.folder.path / name).exists() for name in outputs):
        return None
    say("This run is already complete.")
    result: Result = json.loads((run.folder.path / "result.json").read_bytes())
    return result


def _search_and_ship(run: Run[S], pipeline: Pipeline[S]) -> Result:
    audit = audit_photos(run.photos, run.split)
    for finding in audit["findings"]:
        say(f"Audit: {finding}")
    shipment = pipeline.middle(run)
    with stage("Exporting, and scoring the file on the test photos"):
        from pipelines.deploy.shipping import ship

        result: Result = ship(
            run.folder.path,
            run.photos,
            run.split,
            shipment.winner,
            shipment.front,
            shipment.number,
            _details(run) | {"audit": audit} | shipment.details,
            max_bytes=run.settings.max_bytes,
            started=run.started,
        )
    run.journal.append("shipped", extent=_extent(run), winner=shipment.winner.trial)
    return result


def _details(run: Run[Any]) -> Result:
    photos, split, settings = run.photos, run.split, run.settings

    def counts(part: str) -> dict[str, int]:
        totals = np.bincount(photos.labels[getattr(split, part)], minlength=len(photos.classes))
        return dict(zip(photos.classes, totals.tolist(), strict=True))

    return {
        "format": FORMAT,
        "pipeline": settings.pipeline,
        "sample": settings.data is None,
        "classes": list(photos.classes),
        "seed": settings.seed,
        "notes": run.notes,
        "versions": versions(),
        "data": {
            "source": redacted(settings.data or "drawn sample"),
            "photos": len(photos),
            "fingerprint": photos.fingerprint,
            "grouped": photos.grouped,
            "cross_validated": len(split.folds) > 1,
            "counts": {part: counts(part) for part in ("train", "val", "test")},
        },
    }

"""MLflow as a mirror of the journal: one parent run, with a child run for every trial."""

import hashlib
import math
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import filelock
from mlflow import MlflowClient, get_tracking_uri
from mlflow.entities import Metric, Param, RunTag
from sqlalchemy import make_url

from features.secrets import redacted
from nas.search.journal import Record
from pipelines.run.configuration import flattened
from pipelines.run.settings import Settings

_RUN, _TRIAL, _PUBLISHED = "orchard.run", "orchard.trial", "orchard.published"
_UNPUBLISHED = ("trials", "front")
_MEASURED = ("test", "model", "search", "selection")


class Mirror:
    """Writes a run to MLflow. Runs are found again by their tags, so nothing is written twice.

    `heard` is called whenever MLflow answers.
    """

    def __init__(
        self, settings: Settings, folder: Path, header: Record, heard: Callable[[], None]
    ) -> None:
        self.settings, self.folder, self.header, self._heard = settings, folder, header, heard
        _create_database(get_tracking_uri())
        self.client = MlflowClient()
        self.experiment = self._experiment(settings.tracking.experiment)
        self.children: dict[str, Any] = {}
        self._child_of: dict[str, str] = {}
        self.parent = self._find_runs() or self._create(folder.resolve().name, {})
        self._describe_parent()
        self._trials, self._best = 0, dict[str, float]()

    def log_trial(self, record: Record) -> None:
        """Mirror one trial, and the parent's curve up to it."""
        scores = [score for score in record["scores"] if score["error"] is None]
        best = max(scores, key=lambda score: score["fitness"], default=record["scores"][0])
        self._trials += 1
        improved = scores and best["fitness"] > self._best.get(record["search"], -math.inf)
        if improved:
            self._best[record["search"]] = best["fitness"]
        known = self.children.pop(record["id"], None)
        started: float = record.get("started") or self.header["started"]
        ended = _ms(started + record.get("seconds", 0))
        tags = {"mlflow.parentRunId": self.parent, _TRIAL: record["id"]}
        child = known.run_id if known else self._create(record["id"], tags, _ms(started))
        self._child_of.update(dict.fromkeys((score["id"] for score in scores), child))
        if known and known.status in ("FINISHED", "FAILED"):
            return
        numbers = {"fitness": best["fitness"], "seconds": record.get("seconds"), **best["metrics"]}
        metrics = _metrics(numbers, ended) + _curve(best["metrics"].get("curve", ()), ended)
        if len(record["scores"]) > 1:
            each = (Metric("mask_fitness", s["fitness"], ended, n) for n, s in enumerate(scores))
            metrics += each
        params = {"search": record["search"], "generation": record["generation"]}
        params |= best["fidelity"] | record.get("params", {})
        notes = {"node": record.get("node"), "error": best["error"], "best_mask": best.get("mask")}
        self._log(child, metrics, params, notes)
        if improved and len(self._best) == 1:
            self._log(self.parent, [Metric("best_fitness", best["fitness"], ended, self._trials)])
        self.client.set_terminated(child, "FINISHED" if scores else "FAILED", ended)

    def publish(self, result: Mapping[str, Any], curve: list[dict[str, float]]) -> None:
        """Log the result with the run's files, and register the model."""
        files = sorted(
            path
            for path in self.folder.rglob("*")
            if path.is_file()
            and not path.name.startswith(".")
            and path.relative_to(self.folder).parts[0] not in _UNPUBLISHED
        )
        state = hashlib.sha256(b"".join(_digest(path).encode() for path in files)).hexdigest()
        if self.client.get_run(self.parent).data.tags.get(_PUBLISHED) == state:
            return
        now, test = _ms(self.header["started"] + result["seconds"]), result["test"]
        numbers = {
            **{
                f"{part}_{key}": value
                for part in _MEASURED
                for key, value in result.get(part, {}).items()
            },
            **dict(zip(("test_accuracy_low", "test_accuracy_high"), test["interval"], strict=True)),
            "seconds": result["seconds"],
        }
        winner = flattened({"winner": result["search"]["winner"]})
        self._log(self.parent, _metrics(numbers, now) + _curve(curve, now, "winner_"), tags=winner)
        for path in files:
            within = path.parent.relative_to(self.folder).as_posix()
            self.client.log_artifact(self.parent, str(path), None if within == "." else within)
            self._heard()
        self._mark_winner(result["search"]["winner"]["trial"])
        self._register(result)
        self._log(self.parent, tags={_PUBLISHED: state})

    def end(self, status: str) -> None:
        """Close the parent run, and any child that a crash left open and the journal lacks."""
        for child in self.children.values():
            if child.status == "RUNNING" and status != "KILLED":
                self.client.set_terminated(child.run_id, "KILLED")
        self.client.set_terminated(self.parent, status)

    def _mark_winner(self, trial: str) -> None:
        query = f"tags.`{_RUN}` = '{self.header['id']}' and tags.winner = 'true'"
        for earlier in self.client.search_runs([self.experiment], query):
            self.client.delete_tag(earlier.info.run_id, "winner")
        if trial in self._child_of:
            self._log(self._child_of[trial], tags={"winner": "true"})

    def _register(self, result: Mapping[str, Any]) -> None:
        from pipelines.deploy.pyfunc import save_pyfunc

        name, digest = self.settings.registered_name, _digest(self.folder / "model.tflite")
        versions = self.client.search_model_versions(f"run_id = '{self.parent}'")
        if any(version.tags.get("sha256") == digest for version in versions):
            return
        # An extended search may ship another model, which must not overwrite this version's files.
        place = f"model-{digest[:8]}"
        with tempfile.TemporaryDirectory() as scratch:
            save_pyfunc(self.folder / "model.tflite", Path(scratch, place))
            self.client.log_artifacts(self.parent, str(Path(scratch, place)), place)
        if not self.client.search_registered_models(f"name = '{name}'"):
            self.client.create_registered_model(name)
        source = f"{self.client.get_run(self.parent).info.artifact_uri}/{place}"
        photos = "the drawn sample" if result["sample"] else "test photos"
        summary = (
            f"{result['test']['accuracy']:.1%} on {photos}, {result['model']['bytes']:,} bytes"
        )
        self.client.create_model_version(
            name, source, self.parent, tags={"sha256": digest}, description=summary
        )

    def _experiment(self, name: str) -> str:
        found = self.client.get_experiment_by_name(name)
        if found and found.lifecycle_stage == "deleted":
            self.client.restore_experiment(found.experiment_id)
        # Without a kind, MLflow's pages take the experiment for one on language models.
        kind = {"mlflow.experimentKind": "custom_model_development"}
        return str(found.experiment_id if found else self.client.create_experiment(name, tags=kind))

    def _find_runs(self) -> str | None:
        parent, page, query = None, None, f"tags.`{_RUN}` = '{self.header['id']}'"
        while True:
            runs = self.client.search_runs([self.experiment], query, page_token=page)
            self._heard()
            for run in runs:
                if _TRIAL in run.data.tags:
                    self.children[run.data.tags[_TRIAL]] = run.info
                else:
                    parent = run.info.run_id
            if not (page := runs.token):
                return parent

    def _create(self, name: str, tags: dict[str, str], started: int | None = None) -> str:
        sample = {} if self.settings.data else {"data": "drawn sample"}
        tags = {_RUN: self.header["id"], "pipeline": self.settings.pipeline, **sample, **tags}
        return str(self.client.create_run(self.experiment, started, tags, name).info.run_id)

    def _describe_parent(self) -> None:
        values = flattened(self.settings.model_dump(mode="json", exclude_none=True))
        # Params can never change, so what a resumed run may change goes in tags.
        tags = {key: values.pop(key) for key in list(values) if self.settings.may_change(key)}
        tags |= flattened({"version": self.header["versions"]}) | {"out": self.folder.resolve()}
        self._log(self.parent, [], values | {"fingerprint": self.header["fingerprint"]}, tags)
        self.client.update_run(self.parent, "RUNNING")

    def _log(
        self,
        run: str,
        metrics: list[Metric] | None = None,
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, Any] | None = None,
    ) -> None:
        def texts(values: Mapping[str, Any] | None) -> list[tuple[str, str]]:
            given = ((k, v) for k, v in (values or {}).items() if v is not None)
            return [(key, redacted(str(value))[:5000]) for key, value in given]

        self.client.log_batch(
            run,
            metrics or [],
            [Param(*p) for p in texts(params)],
            [RunTag(*t) for t in texts(tags)],
        )
        self._heard()


def _create_database(uri: str) -> None:
    """Make a missing SQLite file whole. One that MLflow was stopped in making never opens again."""
    if not uri.startswith("sqlite:") or (path := Path(make_url(uri).database or "")).exists():
        return
    lock, draft = (path.with_name(f".{path.name}.{part}") for part in ("lock", "draft"))
    with filelock.FileLock(lock):
        if not path.exists():
            for leftover in (draft, Path(f"{draft}-journal")):
                leftover.unlink(missing_ok=True)
            MlflowClient(f"sqlite:///{draft}").get_experiment("0")
            draft.rename(path)
    lock.unlink(missing_ok=True)


def _ms(seconds: float) -> int:
    return int(seconds * 1000)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _metrics(values: Mapping[str, Any], when: int, step: int = 0, prefix: str = "") -> list[Metric]:
    numbers = ((key, value) for key, value in values.items() if type(value) in (int, float))
    return [Metric(prefix + key, value, when, step) for key, value in numbers]


def _curve(points: Any, when: int, prefix: str = "train_") -> list[Metric]:
    steps = ((int(p["step"]), {k: v for k, v in p.items() if k != "step"}) for p in points)
    return [metric for step, values in steps for metric in _metrics(values, when, step, prefix)]

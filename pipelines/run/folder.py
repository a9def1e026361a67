"""The run folder: claiming it, checking that it is this run's, and what it keeps for resuming."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import filelock
import yaml

from features.errors import InputError
from features.files import DRAFT_PREFIX, atomic_path, write_file
from features.secrets import redacted
from pipelines.report.tables import write_csv
from pipelines.run.configuration import flattened, merged, read_config
from pipelines.run.settings import FORMAT, Settings

if TYPE_CHECKING:
    from features.photos import PhotoSet, Split
    from pipelines.run.worker import Arrays

S = TypeVar("S", bound=Settings)
_LOCK = ".orchard.lock"
_CLUTTER = {_LOCK, ".DS_Store", "Thumbs.db", "desktop.ini"}
_JOURNAL_START = b'{"event":"run"'
_ELSEWHERE = "Give another --out to start a new run."
_NOT_STORED: dict[str, Any] = {"out": True, "cluster": {"address", "workers"}}


@dataclass(frozen=True)
class RunFolder:
    """A run folder that this process alone may write."""

    path: Path

    def reconcile(self, settings: S) -> S:
        """The settings with what an earlier command resolved, or a refusal if they differ."""
        if not (self.path / "config.yaml").exists():
            return settings
        written = read_config(self.path / "config.yaml")
        if written.get("format") != FORMAT:
            raise InputError(
                f"{self.path} is in format {written.get('format')}, and this Orchard reads format "
                f"{FORMAT}. Upgrade it, or restore config.yaml if that is damaged. {_ELSEWHERE}"
            )
        if written.get("pipeline") != settings.pipeline:
            raise InputError(f"{self.path} holds a run of {written.get('pipeline')}. {_ELSEWHERE}")
        if written.get("data") and settings.data is None:
            raise InputError(f"{self.path} holds a run on {written['data']}. Give it as --data.")
        written = merged(merged({}, settings.later_settings), written)
        stored = flattened(type(settings).load(**written).model_dump(mode="json"))
        asked = flattened(settings.model_dump(mode="json"))
        resolved = {key: stored[key] for key in settings.resolved_once if asked[key] is None}
        differences = [
            f"  {key} was {stored.get(key)}, and is now {asked.get(key)}"
            for key in sorted(stored.keys() | asked.keys())
            if stored.get(key) != asked.get(key)
            and key not in resolved
            and not settings.may_change(key)
        ]
        if differences:
            raise InputError(
                "\n".join(
                    [f"{self.path} holds a run with other settings:", *differences, _ELSEWHERE]
                )
            )
        if asked["budget"] != stored["budget"] and "search.generations" in resolved:
            del resolved["search.generations"]  # A new budget sizes the generations anew.
        return settings.changed(resolved)

    def write_settings(self, settings: Settings) -> None:
        """Write `config.yaml`, without what belongs to this machine or is secret."""
        values = settings.model_dump(mode="json", exclude=_NOT_STORED)
        values["data"] = settings.data and redacted(settings.data)
        text = yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None)
        write_file(self.path / "config.yaml", text)

    def same_photos(self, photos: "PhotoSet") -> "PhotoSet":
        """The photos grouped as when the run began, or a refusal that names how they differ."""
        if not (self.path / "photos.json").exists():
            return photos
        try:
            stored = json.loads((self.path / "photos.json").read_bytes())
        except ValueError:
            raise InputError(
                f"{self.path / 'photos.json'} is damaged. Restore it from a copy. {_ELSEWHERE}"
            ) from None
        if stored["fingerprint"] == photos.fingerprint:
            return photos
        given, names = photos.given_fingerprint, [row["group"] for row in stored["photos"]]
        if stored.get("given_fingerprint", given) == given and len(names) == len(photos):
            as_begun = photos.regrouped(names)
            if as_begun.fingerprint == stored["fingerprint"]:
                return as_begun
        before = {row["path"]: (row["digest"], row["class"]) for row in stored["photos"]}
        now = {row["path"]: (row["digest"], row["class"]) for row in _photo_rows(photos)}
        changes = {
            "added": sorted(now.keys() - before.keys()),
            "removed": sorted(before.keys() - now.keys()),
            "changed or relabelled": [p for p in now if p in before and now[p] != before[p]],
        }
        named = [
            f"{len(paths)} {how}, such as {paths[0]}" for how, paths in changes.items() if paths
        ]
        raise InputError(
            f"the photos are not those that {self.path} began with: "
            f"{'; '.join(named) or 'their groups or their split differ'}. {_ELSEWHERE}"
        )

    def write_photos(self, pipeline: str, photos: "PhotoSet", split: "Split") -> None:
        """Write `split.csv` for people and `photos.json` for `evaluate` and resuming."""
        rows = _photo_rows(photos)
        for part in ("train", "val", "test", "left_out"):
            for index in getattr(split, part):
                rows[index]["split"] = part
        header = ["path", "class", "group", "split"]
        used = [[row[name] for name in header] for row in rows if row["split"] != "left_out"]
        write_csv(self.path / "split.csv", header, used)
        record = {"format": FORMAT, "pipeline": pipeline, "fingerprint": photos.fingerprint}
        record |= {"given_fingerprint": photos.given_fingerprint, "photos": rows}
        write_file(self.path / "photos.json", json.dumps(record))

    def save_arrays(self, name: str, arrays: "Arrays") -> None:
        """Keep a trial's or a job's arrays."""
        import numpy as np

        with atomic_path(self._arrays_path(name)) as draft:
            np.savez(draft, allow_pickle=False, **arrays)

    def arrays(self, name: str) -> "Arrays":
        """The arrays that a trial or a job returned."""
        import numpy as np

        try:
            with np.load(self._arrays_path(name)) as stored:
                return dict(stored)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            raise InputError(
                f"{self._arrays_path(name)} is missing or damaged. Restore it, or delete the line "
                f"with the id {name} from journal.jsonl to do its work again."
            ) from None

    def drop_arrays(self, name: str) -> None:
        """Delete arrays that nothing can need again."""
        self._arrays_path(name).unlink(missing_ok=True)

    def _arrays_path(self, name: str) -> Path:
        return self.path / "trials" / f"{name}.npz"


@contextmanager
def claim(path: Path) -> Iterator[RunFolder]:
    """Lock a run folder, making it if need be. A folder of other files is refused untouched."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Give a folder as --out.")
    if path.exists() and not _is_run(path):
        others = sorted({entry.name for entry in path.iterdir()} - _CLUTTER)
        if others:
            raise InputError(
                f"{path} holds other files, such as {others[0]}, and is not a run folder. "
                "Give a new or empty folder as --out."
            )
    made = not path.exists()
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path / _LOCK, blocking=False).acquire()
    except filelock.Timeout:
        raise InputError(f"another command is using {path}. Wait for it. {_ELSEWHERE}") from None
    try:
        with lock:
            for draft in path.rglob(f"{DRAFT_PREFIX}*"):
                draft.unlink()
            yield RunFolder(path)
    finally:
        if made and {entry.name for entry in path.iterdir()} <= {_LOCK}:
            (path / _LOCK).unlink(missing_ok=True)
            path.rmdir()


def _is_run(path: Path) -> bool:
    """The journal is a run's first file, and its first record says whose it is."""
    journal = path / "journal.jsonl"
    if not journal.is_file():
        return False
    with journal.open("rb") as lines:
        start = lines.read(len(_JOURNAL_START))
    # A crash may have torn that record, or left zeros in its place.
    return _JOURNAL_START.startswith(start.rstrip(b"\0"))


def _photo_rows(photos: "PhotoSet") -> list[dict[str, str]]:
    columns = zip(photos.paths, photos.digests, photos.labels, photos.group_names, strict=True)
    return [
        {"path": path, "digest": digest, "class": photos.classes[label], "group": group}
        for path, digest, label, group in columns
    ]

"""The append-only record of a run. Each score is on disk before it is used; resuming replays it."""

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from nas.search.errors import SearchError
from nas.search.optimizer import Candidate, Score

Record = dict[str, Any]
_SHORTEST_PACKED_MASK = 32


class Journal:
    """One JSON object a line, each with an `event`. A last line torn by a crash is dropped."""

    def __init__(self, path: Path) -> None:
        self.path = path
        whole, newline, _torn = (path.read_bytes() if path.exists() else b"").rpartition(b"\n")
        self._length = len(whole + newline)
        self.records: list[Record] = []
        lines = (whole + newline).splitlines(keepends=True)
        for number, line in enumerate(lines, start=1):
            if record := _parsed(line):
                self.records.append(record)
            elif number == len(lines):
                self._length -= len(line)
            elif line.strip():
                cure = "Delete that line to do its work again" if self.records else "Restore it"
                raise SearchError(f"line {number} of {path} is damaged. {cure}.")

    def append(self, event: str, **fields: Any) -> Record:
        """Put a record on disk, and return it as a later reading would give it."""
        line = json.dumps({"event": event, **fields}, allow_nan=False, separators=(",", ":"))
        with self.path.open("ab") as file:
            file.truncate(self._length)
            written = file.write(f"{line}\n".encode())
            file.flush()
            os.fsync(file.fileno())
        self._length += written
        self.records.append(json.loads(line))
        return self.records[-1]

    def events(self, event: str) -> Iterator[Record]:
        """The records of one kind, oldest first."""
        return (record for record in self.records if record["event"] == event)


def _parsed(line: bytes) -> Record | None:
    try:
        record = json.loads(line)
    except ValueError:
        return None
    return record if isinstance(record, dict) and "event" in record else None


def candidate_id(search: str, candidate: Candidate) -> str:
    """A short name that follows from the candidate alone, whenever and wherever it was scored."""
    genes = np.array(candidate.genes, dtype="<i8").tobytes()
    conditions = json.dumps([search, candidate.fidelity]).encode()
    return "t" + hashlib.sha256(conditions + genes).hexdigest()[:12]


def score_record(search: str, candidate: Candidate, score: Score) -> Record:
    """A candidate and its score for the journal. A long mask is hex, first feature highest."""
    genes: Record = {"genes": list(candidate.genes)}
    if len(candidate.genes) >= _SHORTEST_PACKED_MASK and set(candidate.genes) <= {0, 1}:
        genes = {"mask": np.packbits(np.array(candidate.genes, dtype=bool)).tobytes().hex()}
    return {
        "id": candidate_id(search, candidate),
        **genes,
        "fidelity": dict(candidate.fidelity),
        "fitness": None if score.error else score.fitness,
        "metrics": dict(score.metrics),
        "error": score.error,
    }


def recorded_score(record: Record) -> Score:
    """The score that `score_record` wrote."""
    if record["error"]:
        return Score.failure(record["error"])
    return Score(record["fitness"], record["metrics"])

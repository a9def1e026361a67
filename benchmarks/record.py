"""Printing and keeping a benchmark's figures."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from features.files import write_file

RESULTS = Path(__file__).parent / "results"


def record(name: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Print rows as a Markdown table, and write them to `results/NAME.json`."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    cells = [[_shown(row.get(column, "")) for column in columns] for row in rows]
    print(
        *(f"| {' | '.join(line)} |" for line in [columns, ["---"] * len(columns), *cells]), sep="\n"
    )
    sys.stdout.flush()
    write_file(RESULTS / f"{name}.json", json.dumps(list(rows), indent=1, default=float))


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return str(value)

"""Write any point of a finished run's front as a model file. The photos are not needed."""

import argparse
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from features.errors import InputError
from features.files import write_file
from pipelines.report.wording import file_size, milliseconds, percent
from pipelines.run.command import exit_status

if TYPE_CHECKING:
    from pipelines.deploy.conversion import NumberType

_WINNER = "winner"


def export(
    run: Path,
    trial: str,
    number_type: "NumberType | None" = None,
    c_array: bool = False,
    out: Path | None = None,
) -> Path:
    """Convert and check one trial, say how it went, and return the file's path.

    With no `number_type` it takes the run's own, or a wider one if the trial needs that.
    """
    from pipelines.deploy.front import load_point, saved_trials

    result, trials = _finished_run(run), saved_trials(run)
    winner = next(iter(trials))
    trial = winner if trial == _WINNER else trial
    if trial not in trials:
        raise InputError(f"{run} kept no trial {trial}. Choose one of these:\n{list_trials(run)}")
    if out is not None:
        _check_destination(out)

    from pipelines.deploy.card import SAMPLE_NOTICE
    from pipelines.deploy.checking import checked_file
    from pipelines.deploy.inference import Classifier
    from pipelines.deploy.micro import c_header
    from pipelines.deploy.number_type import NumberChoice

    card = Classifier(run).card
    point, photos = load_point(run, trial)
    first = NumberChoice(number_type or result["model"]["number_type"], "")
    choices = [c for c in first.with_fallbacks(point.model) if number_type in (None, c.number_type)]
    file = checked_file(point, choices, photos, card)
    header = c_header(file.content, photos[0]) if c_array else None
    out = out or run / "exports" / f"trial-{trial}-{file.number.number_type}.tflite"
    write_file(out, file.content)
    if header:
        write_file(out.with_suffix(".h"), header)

    latency = milliseconds(Classifier(file.content).latency_ms(photos[0]))
    lines = [
        SAMPLE_NOTICE if card.sample else "",
        f"Wrote {out}" + (f" and {out.with_suffix('.h')}" if header else ""),
        f"{file.number.number_type}, {file_size(len(file.content))}, {point.image_size} px, "
        f"{latency} a photo on one core of this machine.",
        file.number.reason,
        f"It agrees with its float model on {percent(file.agreement)} of {len(photos)} photos."
        + ("" if file.faithful else " That is a real loss: prefer a wider --type."),
        "It has no test score of its own: `evaluate` gives one.",
    ]
    print(*filter(None, lines), sep="\n")
    return out


def list_trials(run: Path) -> str:
    """A table of the trials that can be exported."""
    from pipelines.deploy.front import saved_trials

    search, trials = _finished_run(run).get("search", {}), list(saved_trials(run))
    scores = {str(point["trial"]): point for point in search.get("front", [])}
    size, quality = search.get("size_label", "Size"), search.get("quality_label", "Quality")
    lines = [f"{'Trial':<14}  {size:>12}  {quality}"]
    for trial in sorted(trials, key=lambda trial: scores.get(trial, {}).get("size", 0)):
        line = f"{trial:<14}"
        if point := scores.get(trial):
            line += f"  {round(point['size'], 2):>{max(12, len(size))},}  {point['quality']:.4f}"
        lines.append(line + (f"  ({_WINNER})" if trial == trials[0] else ""))
    return "\n".join(lines)


def _finished_run(run: Path) -> Mapping[str, Any]:
    from pipelines.deploy.front import saved_trials

    try:
        if saved_trials(run):
            return dict(json.loads((run / "result.json").read_bytes()))
    except (FileNotFoundError, ValueError):
        pass
    raise InputError(
        f"{run} is not the whole folder of a finished run. Give the folder that --out named; if "
        "that run was stopped, repeat its command to finish it."
    )


def _check_destination(out: Path) -> None:
    if out.suffix != ".tflite" or out.is_dir():
        raise InputError(f"--out takes the name of a .tflite file to write, got {out}")
    if out.name.lower() == "model.tflite" and (out.parent / "result.json").exists():
        raise InputError(
            f"{out} is a run's own model, which its scores describe. Give --out another name."
        )


def main(argv: Sequence[str] | None = None) -> int:
    """The `export` command."""
    parser = argparse.ArgumentParser(prog="orchard export", description=__doc__)
    parser.add_argument("run", type=Path, metavar="RUN", help="a run folder")
    parser.add_argument("--trial", metavar="ID", help=f"a trial's id, or {_WINNER}")
    parser.add_argument("--list", action="store_true", help="list the trials that can be exported")
    parser.add_argument("--type", choices=("int8", "float16", "float32"), help="default: the run's")
    parser.add_argument("--c-array", action="store_true", help="also write a C header")
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: in RUN/exports")
    args = parser.parse_args(argv)
    run, out = args.run.expanduser(), args.out and args.out.expanduser()
    if args.list or not (args.trial or args.type or args.c_array or out):
        return exit_status(lambda: print(list_trials(run)))
    return exit_status(lambda: export(run, args.trial or _WINNER, args.type, args.c_array, out))


if __name__ == "__main__":
    raise SystemExit(main())

"""The command line that the three pipelines share."""

import argparse
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from features.errors import InputError
from pipelines.run.command import exit_status

Flags = Mapping[str, tuple[str, str, str]]
"""For each flag: the setting that it gives, its value's name, and its help."""

_FLAGS: Flags = {
    "--data": (
        "data",
        "SOURCE",
        "folder of class folders, zip, URL of a zip, or CSV manifest "
        "(default: a drawn sample and a quick search)",
    ),
    "--out": ("out", "DIR", "run folder; run again to resume (default: a folder under runs/)"),
    "--preset": ("preset", "NAME", "default, quick or paper"),
    "--seed": ("seed", "N", "seed of the split and the search (default: 0)"),
    "--budget": ("budget", "TIME", "time for the whole command, such as 90s, 10m or 2h"),
    "--max-kb": ("max_kb", "N", "largest model.tflite allowed"),
    "--groups": (
        "photos.groups",
        "FROM",
        "keep photos of one lot, tree or day together: subfolder, column:NAME or pattern:REGEX",
    ),
    "--workers": ("cluster.workers", "N", "trials at once (default: one for each core)"),
    "--address": ("cluster.address", "RAY_ADDRESS", "join a running Ray cluster"),
}


def pipeline_main(
    run: Callable[[Any], object],
    settings: str,
    description: str | None,
    argv: Sequence[str] | None,
    flags: Flags | None = None,
) -> int:
    """Read the command line and run a pipeline.

    `settings` names its class as `module:Class`, so that `--help` need not import it.
    """
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    for flag, (key, name, text) in {**_FLAGS, **(flags or {})}.items():
        parser.add_argument(flag, dest=key, metavar=name, help=text, default=argparse.SUPPRESS)
    parser.add_argument(
        "--study",
        dest="study.enabled",
        action="store_true",
        default=argparse.SUPPRESS,
        help="add the paper's comparison, as tables and plots",
    )
    parser.add_argument("--config", metavar="FILE", help="YAML settings, such as a config.yaml")
    parser.add_argument(
        "--set",
        metavar="KEY=VALUE",
        action="extend",
        nargs="+",
        default=[],
        help="any setting, such as search.generations=20",
    )
    values = vars(parser.parse_args(argv))
    config, pairs = values.pop("config"), values.pop("set")

    def job() -> None:
        from pipelines.run.joining import leave_job_folder

        loaded = pkgutil.resolve_name(settings).load(config, **(_assigned(pairs) | values))
        leave_job_folder()
        run(loaded)

    return exit_status(job, "The same command resumes the run.")


def _assigned(pairs: Sequence[str]) -> dict[str, Any]:
    from pipelines.run.configuration import parse_yaml

    values = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as search.generations=20, got '{pair}'.")
        values[key.strip()] = parse_yaml(text, f"the value of {key}")
    return values

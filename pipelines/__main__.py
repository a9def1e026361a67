"""The `orchard` command."""

import argparse
import importlib
import sys
from collections.abc import Sequence

_COMMANDS = {
    "almond-nas": "search for a tiny CNN, for phones and microcontrollers",
    "apple-scab": "choose backbone features by Red Deer search, for a nearest-neighbour model",
    "apple-leaf": "choose fused backbone features by butterfly search, for an SVM",
    "predict": "classify photos with a model",
    "evaluate": "score a model on labelled photos",
    "audit": "check photos for copies, leaks and shortcuts",
    "export": "ship another model from a run, or a C array",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Hand the command line to the command that it names."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        "orchard", description="Turn labelled crop photos into a tiny TFLite classifier."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        commands.add_parser(name, help=summary)
    command = parser.parse_args([word.replace("_", "-") for word in words[:1]]).command
    sys.argv[0] = f"orchard {command}"  # The name that the command's own help shows.
    status: int = importlib.import_module(f"pipelines.{command.replace('-', '_')}").main(words[1:])
    return status


if __name__ == "__main__":
    raise SystemExit(main())

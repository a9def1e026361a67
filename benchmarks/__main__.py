"""Run every side-by-side benchmark, one after another. It takes hours."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

SIDE_BY_SIDE = (
    "search_peers",
    "searchers",
    "mobilenet",
    "training",
    "mask_peers",
    "extraction",
    "shearlet",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with the manifests")
    parser.add_argument("--seeds", nargs="+", default=["0", "1", "2"])
    parser.add_argument("--only", nargs="+", choices=SIDE_BY_SIDE, default=SIDE_BY_SIDE)
    options = parser.parse_args()
    # Where these are set they hold NumPy to an old processor's routines, for every tool alike.
    slowing = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    environment = {name: value for name, value in os.environ.items() if name not in slowing}
    for name in options.only:
        print(f"\n## {name}\n", flush=True)
        arguments = ["--data", str(options.data), "--seeds", *options.seeds]
        command = [sys.executable, "-m", f"benchmarks.{name}", *arguments]
        subprocess.run(command, env=environment, check=True)


if __name__ == "__main__":
    main()

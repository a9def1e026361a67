"""A command with the real folder, journal, Ray, Tune and MLflow, whose trials only sleep.

`python -m tests.faults.sleeper OUT [KEY=VALUE ...]`. It spares a test TensorFlow's start-up.
"""

import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from nas.search.genetic import GeneSpace, Genetic
from nas.search.journal import Journal
from nas.search.optimizer import Score
from pipelines.almond.settings import AlmondSettings
from pipelines.run.command import exit_status
from pipelines.run.folder import claim
from pipelines.run.session import Run
from pipelines.run.tracker import tracked


def optimizer(generations=4):
    return Genetic(GeneSpace([range(10)] * 4), population=6, generations=generations, seed=1)


def fitness(candidates):
    return [Score(1 + sum(candidate.genes)) for candidate in candidates]


@contextmanager
def open_run(out, **values):
    settings = AlmondSettings.load(out=out, **values)
    with claim(out) as folder, ExitStack() as resources:
        journal = Journal(out / "journal.jsonl")
        if not journal.records:
            header = {"id": str(time.time_ns()), "started": time.time(), "fingerprint": ""}
            journal.append("run", **header, versions={})
        yield Run(settings, folder, journal, None, None, time.time(), resources)


def main(out, *pairs):
    def objective(gate, candidates):
        """A test holds the search back with a file beside the run folder."""
        time.sleep(0.2)
        while gate.exists():
            time.sleep(0.05)
        return [Score(1 + sum(candidate.genes)) for candidate in candidates]

    values = {"cluster.workers": 1} | dict(pair.split("=") for pair in pairs)
    with open_run(out, **values) as run, tracked(run.settings, out, run.journal):
        run.search("Searching", {"genes": optimizer()}, objective, out.with_suffix(".hold"))


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute()
    raise SystemExit(exit_status(lambda: main(folder, *sys.argv[2:]), "The same command resumes."))

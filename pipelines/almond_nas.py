"""Search for a tiny CNN with a genetic algorithm, and ship it as an int8 TFLite file."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pipelines.run.arguments import pipeline_main

if TYPE_CHECKING:
    from pipelines.almond.settings import AlmondSettings
    from pipelines.run.flow import Shipment
    from pipelines.run.session import Run

_FLAGS = {
    "--max-ram-kb": ("max_ram_kb", "N", "largest tflite-micro arena allowed"),
    "--genome": (
        "genome",
        "GENES",
        "train this genome without searching: '3 9 relu average 2, 3 19 relu max 2, ..., 59'",
    ),
}


def run(settings: "AlmondSettings") -> dict[str, Any]:
    """Run or resume the pipeline, and return what `result.json` holds."""
    started = time.time()
    from pipelines.almond.sizing import renditions, resolve
    from pipelines.run.flow import Pipeline, conduct

    pipeline = Pipeline(
        "almonds", renditions(settings), find_network, resolve, "pipelines.studies.almonds"
    )
    return conduct(settings, pipeline, started)


def find_network(run: "Run[AlmondSettings]") -> "Shipment":
    """The method: search, choose among the finalists, refit."""
    from pipelines.almond.details import describe
    from pipelines.almond.search import fully_trained_front, search_genomes
    from pipelines.almond.winner import Finalist, choose_winner, refit_winner
    from pipelines.almond.workbench import learning_folds, workbench
    from pipelines.run.flow import Shipment

    folds = learning_folds(run)
    bench = workbench(run, folds)
    optimizer = search_genomes(run, bench)
    winner = choose_winner(run, folds, optimizer)
    refitted, number_type = refit_winner(bench, winner)
    front = [Finalist(run, folds, candidate) for candidate, _ in fully_trained_front(optimizer)]
    front += [] if winner.trial in [each.trial for each in front] else [winner]
    points = [finalist.point() for finalist in front]
    return Shipment(refitted, points, number_type, describe(optimizer, winner, front))


def main(argv: Sequence[str] | None = None) -> int:
    """The command."""
    return pipeline_main(run, "pipelines.almond.settings:AlmondSettings", __doc__, argv, _FLAGS)


if __name__ == "__main__":
    raise SystemExit(main())

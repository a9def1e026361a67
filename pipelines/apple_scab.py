"""Backbone features, a mask found by Red Deer, and a nearest neighbour, as one TFLite file."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pipelines.run.arguments import pipeline_main

if TYPE_CHECKING:
    from pipelines.apple.settings import ScabSettings
    from pipelines.run.flow import Shipment
    from pipelines.run.session import Run


def method(run: "Run[ScabSettings]") -> "Shipment":
    """The scab paper's steps, from split photos to the models to export."""
    from pipelines.apple.fine_tuning import fine_tune
    from pipelines.apple.pool import extract_pool
    from pipelines.apple.rows import augment_photos
    from pipelines.apple.search import search_masks
    from pipelines.apple.shipment import prepare_shipment
    from pipelines.apple.sources import open_sources

    sources = open_sources(run)
    rows = augment_photos(run)
    sources = fine_tune(run, sources, rows)
    pool, test = extract_pool(run, sources, rows)
    search = search_masks(run, pool)
    return prepare_shipment(run, pool, search, test)


def run(settings: "ScabSettings") -> dict[str, Any]:
    """Run the pipeline, or what is left of it, and return the content of `result.json`."""
    started = time.time()
    from pipelines.apple.budget import resolve
    from pipelines.apple.sources import require_weights
    from pipelines.run.flow import Pipeline, conduct

    require_weights(settings)
    pipeline = Pipeline("scab", settings.renditions, method, resolve, "pipelines.studies.scab")
    return conduct(settings, pipeline, started)


def main(argv: Sequence[str] | None = None) -> int:
    """The command line."""
    return pipeline_main(run, "pipelines.apple.settings:ScabSettings", __doc__, argv)


if __name__ == "__main__":
    raise SystemExit(main())

"""Fused backbone features, a mask found by butterflies, and a cubic SVM, as one TFLite file."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pipelines.run.arguments import pipeline_main

if TYPE_CHECKING:
    from pipelines.apple.settings import LeafSettings
    from pipelines.run.flow import Shipment
    from pipelines.run.session import Run


def method(run: "Run[LeafSettings]") -> "Shipment":
    """The leaf paper's steps, from split photos to the models to export."""
    from pipelines.apple.fine_tuning import fine_tune
    from pipelines.apple.optional_steps import fuse, refine
    from pipelines.apple.pool import extract_pool
    from pipelines.apple.rows import augment_photos
    from pipelines.apple.search import search_masks
    from pipelines.apple.shipment import prepare_shipment
    from pipelines.apple.sources import open_sources

    sources = open_sources(run)
    rows = augment_photos(run)
    sources = fine_tune(run, sources, rows)
    pool, test = extract_pool(run, sources, rows)
    fused = fuse(run, pool)
    search = search_masks(run, fused)
    search = refine(run, search)
    return prepare_shipment(run, pool, search, test)


def run(settings: "LeafSettings") -> dict[str, Any]:
    """Run the pipeline, or what is left of it, and return the content of `result.json`."""
    started = time.time()
    from pipelines.apple.budget import resolve
    from pipelines.apple.sources import require_weights
    from pipelines.run.flow import Pipeline, conduct

    require_weights(settings)
    pipeline = Pipeline("leaves", settings.renditions, method, resolve, "pipelines.studies.leaves")
    return conduct(settings, pipeline, started)


def main(argv: Sequence[str] | None = None) -> int:
    """The command line."""
    return pipeline_main(run, "pipelines.apple.settings:LeafSettings", __doc__, argv)


if __name__ == "__main__":
    raise SystemExit(main())

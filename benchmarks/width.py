"""Every command and public class, on a small input and on one ten times its size."""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification

import selection
from benchmarks.command import orchard
from benchmarks.record import record
from features.augment import SCAB_OPERATIONS, plan_augmentation
from features.backbones import Extractor, FineTuning, load_backbone
from features.fusion import ParallelPriorityFusion
from features.photos.decoding import decode
from features.photos.sample import draw_photos
from features.views import fit_view
from nas import Examples, Recipe, train

Work = Iterator[tuple[str, Callable[[], object]]]


def commands(place: Path, photos: Path) -> Work:
    run = partial(orchard, place)
    search = partial(run, "almond-nas", "--data", photos, "--preset", "quick", "--out", "run")
    yield "`--help`", partial(run, "almond-nas", "--help")
    yield "`audit`, cold cache", partial(run, "audit", "--data", photos)
    yield "`almond-nas --preset quick`", search
    yield "the same again, already complete", search
    (place / "run" / "report.html").unlink()
    yield "the same again, to export and report anew", search
    yield "`predict`, one photo", partial(run, "predict", "run", next(photos.rglob("*.*")))
    yield "`predict`, all photos", partial(run, "predict", "run", photos)
    yield "`evaluate`", partial(run, "evaluate", "run", "--data", photos)
    yield "`export --c-array`", partial(run, "export", "run", "--c-array")
    for name in ("apple-scab", "apple-leaf"):
        quick = partial(run, name, "--data", photos, "--preset", "quick", "--out", name)
        yield f"`{name} --preset quick`", quick
    yield "`predict`, all photos, by that model", partial(run, "predict", "apple-leaf", photos)


def classes(photos: Path) -> Work:
    files = sorted(photos.rglob("*.*"))
    yield "`decode`", lambda: [decode(file) for file in files]
    pixels, rows = np.stack([decode(file) for file in files]), np.arange(len(files))
    plan = plan_augmentation(rows, rows % 2, SCAB_OPERATIONS, per_class=len(rows), seed=0)
    yield "augmenting to twice the photos", partial(plan.apply, pixels)
    for name in ("shearlet", "wavelet"):
        yield f"{name} view", lambda name=name: fit_view(name, pixels, rows)(pixels)
    backbone, labels = load_backbone("mobilenet_v2"), rows % 2
    yield "`Extractor`, MobileNetV2 at 128 px", lambda: Extractor(backbone, 128)(pixels)
    examples, steps = Examples([pixels], labels, rows), len(rows) // Recipe.batch_size
    yield (
        "`FineTuning` the same for one epoch",
        lambda: train(FineTuning(backbone, 2, 128).model, examples, Recipe(), steps),
    )
    table, labels = make_classification(len(files), 200, n_informative=15, random_state=7)
    yield "`ParallelPriorityFusion`", partial(ParallelPriorityFusion([120, 80]).fit, table)
    for name in ("RedDeerSelector", "ButterflySelector", "GeneticSelector"):
        selector = getattr(selection, name)(random_state=0)
        yield f"`{name}`, a row a photo, 200 columns", partial(selector.fit, table, labels)
    yield "`ClusterRefinement`, the same", partial(selection.ClusterRefinement().fit, table, labels)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=400, help="the small input; drawn leaves")
    small = parser.parse_args(argv).photos
    rows: dict[str, dict[str, object]] = {}
    for count in (small, 10 * small):
        with tempfile.TemporaryDirectory() as scratch:
            place = Path(scratch)
            draw_photos(place / "photos", "leaves", count // 4, 7)
            for group in (commands(place, place / "photos"), classes(place / "photos")):
                for name, work in group:
                    started = time.perf_counter()
                    work()
                    row = rows.setdefault(name, {"work": name})
                    row[f"{count:,} photos, s"] = time.perf_counter() - started
    record("width", list(rows.values()))


if __name__ == "__main__":
    main()

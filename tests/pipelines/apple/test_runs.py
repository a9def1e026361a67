"""One small run of each pipeline, from photos to the exported file."""

import json
import shutil
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from features.photos import load_photos, split_photos
from nas.search.journal import Journal
from pipelines import apple_leaf, apple_scab, export
from pipelines.apple.extraction import extract
from pipelines.apple.head import fit_classifier
from pipelines.apple.optional_steps import fuse, refine
from pipelines.apple.pool import extract_pool
from pipelines.apple.rows import augment_photos
from pipelines.apple.search import search_masks
from pipelines.apple.settings import AppleSettings, LeafSettings, ScabSettings
from pipelines.apple.sources import open_sources
from pipelines.deploy.inference import Classifier
from pipelines.run.folder import claim
from pipelines.run.session import Run


@dataclass
class Finished:
    folder: Path
    result: dict
    settings: AppleSettings
    kind: str


def finish(module, settings, kind):
    result = module.run(settings)
    resolved = type(settings).load(settings.folder / "config.yaml", data=settings.data)
    return Finished(settings.folder, result, resolved, kind)


@pytest.fixture(scope="module")
def scab(cluster, drawn, small, tmp_path_factory):
    values = small | {"features.views": "plain,wavelet", "out": tmp_path_factory.mktemp("scab")}
    return finish(apple_scab, ScabSettings.load(data=drawn("scab", 40), **values), "scab")


@pytest.fixture(scope="module")
def leaf(cluster, leaves, small, tmp_path_factory):
    values = small | {"features.depth": 4, "max_kb": 250, "out": tmp_path_factory.mktemp("leaf")}
    return finish(apple_leaf, LeafSettings.load(data=leaves, **values), "leaves")


@pytest.fixture(params=["scab", "leaf"])
def finished(request):
    return request.getfixturevalue(request.param)


def test_the_result_sets_the_mask_beside_its_baselines(finished):
    result, selection = finished.result, finished.result["selection"]
    assert result == json.loads((finished.folder / "result.json").read_bytes())
    assert result["test"]["accuracy"] > 0.7
    assert 0 < selection["kept"] < selection["pool"]
    assert sum(part["kept"] for part in selection["by_source"].values()) == selection["kept"]
    chosen, *others = selection["baselines"]
    assert [row["name"] for row in others] == ["all", "anova", "random"]
    assert chosen["test"] == pytest.approx(result["test"]["accuracy"])


def test_the_file_is_within_its_estimate_and_its_limit(finished):
    search, size = finished.result["search"], finished.result["model"]["bytes"]
    (shipped,) = [point for point in search["front"] if point["trial"] == search["winner"]["trial"]]
    assert 0.4 * shipped["size"] < size / 1000 <= shipped["size"] <= finished.settings.max_kb


def test_the_leaf_result_says_what_was_left_out(leaf):
    notes = " ".join(leaf.result["notes"])
    assert all(step in notes for step in ("Fusion was", "Cluster refinement", "after stage 3"))
    assert leaf.result["selection"]["stages_shipped"]["MobileNetV2"] <= 3


def test_the_file_agrees_with_scikit_learn_on_new_photos(finished, drawn):
    settings, photos = finished.settings, load_photos(finished.settings.data)
    with claim(finished.folder) as folder, ExitStack() as resources:
        journal, split = Journal(folder.path / "journal.jsonl"), split_photos(photos, 0)
        run = Run(settings, folder, journal, photos, split, time.time(), resources)
        sources = open_sources(run)
        pool, _ = extract_pool(run, sources, augment_photos(run))
        if isinstance(settings, LeafSettings):
            search = refine(run, search_masks(run, fuse(run, pool)))
        else:
            search = search_masks(run, pool)
        new = load_photos(drawn(finished.kind, 50, seed=1)).pixels(64)
        kept = search.pool.narrowed(search.winner.mask)
        features = kept.gather(extract(run, sources, new, len(new)))
    assert search.winner.id == finished.result["search"]["winner"]["trial"]
    probabilities = Classifier(finished.folder / "model.tflite").probabilities(new)
    expected = fit_classifier(settings, kept).predict(features)
    assert np.mean(probabilities.argmax(axis=1) == expected) >= 0.995
    assert len(np.unique(probabilities.max(axis=1).round(3))) > 10


def test_another_point_of_the_front_can_be_exported(scab, tmp_path):
    trial = scab.result["search"]["front"][-1]["trial"]
    file = tmp_path / "other.tflite"
    assert export.main([str(scab.folder), "--trial", trial, "--out", str(file)]) == 0
    assert Classifier(file).classes == tuple(scab.result["classes"])


@pytest.mark.slow
def test_resuming_a_broken_search_gives_the_same_winner(scab, tmp_path):
    folder = shutil.copytree(scab.folder, tmp_path / "moved")
    lines = (folder / "journal.jsonl").read_bytes().splitlines(keepends=True)
    (folder / "journal.jsonl").write_bytes(b"".join(lines[:5]))
    (folder / "result.json").unlink()
    resumed = apple_scab.run(scab.settings.changed({"out": folder}))
    assert resumed["search"] == scab.result["search"]
    assert resumed["test"] == scab.result["test"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "kind"), [(apple_scab, ScabSettings), (apple_leaf, LeafSettings)]
)
def test_the_paper_presets_run_at_a_reduced_size(module, kind, cluster, leaves, small, tmp_path):
    reduced = {"preset": "paper", "features.backbones": "mobilenet_v2", "fine_tuning.epochs": 3}
    values = {key: value for key, value in small.items() if key != "features.depth"} | reduced
    result = module.run(kind.load(data=leaves, out=tmp_path, **values))
    stage = "stage 6" if kind is ScabSettings else "stage 5"
    assert all(name.endswith(stage) for name in result["selection"]["by_source"])
    assert result["model"]["agreement"] >= 0.98


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "kind", "manifest", "least", "most"),
    [
        (apple_scab, ScabSettings, "apple_scab_leaves.csv", 0.99, 200),
        (apple_leaf, LeafSettings, "apple_leaves.csv", 0.99, 320),
    ],
)
def test_real_leaves(module, kind, manifest, least, most, cluster, real_data, tmp_path):
    result = module.run(kind.load(data=real_data / manifest, out=tmp_path))
    assert result["test"]["accuracy"] >= least
    assert result["selection"]["kept"] <= most
    assert result["model"]["bytes"] <= 10_000_000

    photos = load_photos(real_data / manifest)
    test = split_photos(photos, 0).test
    found = Classifier(tmp_path / "model.tflite").probabilities(
        photos.pixels(224, "bilinear")[test]
    )
    assert np.mean(found.argmax(axis=1) == photos.labels[test]) >= result["test"]["accuracy"] - 0.01

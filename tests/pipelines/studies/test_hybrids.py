import json
from dataclasses import replace

import numpy as np
import pytest

from features.backbones import Backbone
from features.backbones.network import Stage
from features.views import View
from pipelines.apple.budget import resolve
from pipelines.apple.pool import make_pool
from pipelines.apple.rows import augment_photos
from pipelines.apple.settings import ScabSettings
from pipelines.apple.sources import Source
from pipelines.studies.hybrids import CLEAN, Evidence, Exam, score_hybrid, score_single
from pipelines.studies.scab import _hybrids


@pytest.fixture
def planted(open_run):
    """Settings, and two frozen sources of which only the shearlet view's shows the class."""
    run = open_run(ScabSettings, resolve, {"preset": "quick"})
    rows, rng = augment_photos(run), np.random.default_rng(0)

    def extracted(labels):
        noise = rng.normal(size=(2, len(labels), 20)).astype(np.float32)
        noise[1, :, :10] += 4 * labels[:, None]
        return list(noise)

    plain = Source(View(), Backbone("resnet18", {}, ""), 64, "float32", (Stage(20, 1000, 1000),))
    sources = [plain, replace(plain, view=View("shearlet", 0.1))]
    pool, truth = make_pool(extracted(rows.labels), rows, sources, False), np.arange(100) % 2
    return run.settings, Evidence(pool, {CLEAN: Exam(extracted(truth), truth)}, run.photos.classes)


def test_a_frozen_network_is_scored_on_its_own_features(planted):
    plain, shearlet = (score_single(planted[1], (n, False)).value["marks"][CLEAN] for n in (0, 1))
    assert plain["accuracy"] < 0.7 < 0.95 < shearlet["accuracy"]


def test_each_hybrid_searches_its_own_views(planted):
    settings, evidence = planted
    values = {each.name: score_hybrid(evidence, each).value for each in _hybrids(settings, 0)}
    assert list(values) == [f"{v}-{by}" for v in ("NST", "ST", "NST-ST") for by in ("GA", "RDO")]
    for name, value in json.loads(json.dumps(values, allow_nan=False)).items():
        views = name.split("-")[:-1]
        assert (value["marks"][CLEAN]["accuracy"] > 0.85) == ("ST" in views)
        assert sum(value["by_source"][f"{v}-ResNet-18"] for v in views) == value["controls"]["kept"]
        assert value["history"] == sorted(value["history"])
        assert len(value["history"]) == settings.search.generations + 1

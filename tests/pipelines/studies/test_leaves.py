import numpy as np
import pytest

from pipelines.apple.budget import resolve
from pipelines.apple.rows import augment_photos
from pipelines.apple.settings import LeafSettings
from pipelines.studies.leaves import _class_scores, _folds
from selection import CLASSIFIERS, make_classifier


def test_the_study_has_the_whole_table_of_classifiers():
    assert LeafSettings.load().study.classifiers == tuple(CLASSIFIERS)


@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_folds_keep_copies_with_their_photo_and_hold_no_test_photo(open_run, preset):
    run = open_run(LeafSettings, resolve, {"preset": preset, "augment.per_class": 80})
    rows = augment_photos(run)
    folds = _folds(run, rows)
    scored = np.concatenate([rows.plan.sources[held] for _, held in folds])
    assert sorted(scored) == run.split.development.tolist()
    for fit, held in folds:
        assert not rows.plan.is_original[fit].all()
        assert not set(rows.groups[fit]) & {*rows.groups[held], *run.photos.groups[run.split.test]}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_scores_give_each_classifiers_answer_though_a_class_is_absent(name):
    rng, labels = np.random.default_rng(0), np.array([0, 2] * 20)
    features = rng.normal(size=(40, 4)) + labels[:, None]
    fitted = make_classifier(name).fit(features, labels)
    assert np.array_equal(
        _class_scores(fitted, features, 3).argmax(axis=1), fitted.predict(features)
    )

import pickle

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

from nas.search.optimizer import Candidate
from selection import DeviceCost, MaskFitness, make_classifier
from selection.folds import thin_folds

SIGNAL = np.arange(20) < 5


def test_scores_survive_pickling_and_do_not_depend_on_the_batch(blobs):
    x, y, _, folds = blobs()
    fitness = MaskFitness(x, y, folds, "cubic_svm")
    batch = [Candidate.of(np.arange(20) < kept) for kept in (8, 12, 20)]
    assert pickle.loads(pickle.dumps(fitness))(batch[::-1])[::-1] == fitness(batch)
    assert fitness(batch)[0].metrics.keys() == {"accuracy", "kept", "cost"}


def test_of_equally_good_masks_the_smaller_and_cheaper_wins(blobs):
    x, y, _, folds = blobs(columns=5)
    costs = DeviceCost.of([("net", 0)] * 5 + [("net", 1)] * 5, {"net": [1, 9]})
    fitness = MaskFitness(np.tile(x, 2), y, folds, costs=costs)
    early = np.arange(10) < 5
    shallow, deep, both = (fitness.score(mask) for mask in (early, ~early, early | ~early))
    assert shallow.fitness > deep.fitness > both.fitness
    assert (shallow.metrics["cost"], deep.metrics["cost"]) == (1, 10)


@pytest.mark.parametrize("name", ["nearest", "medium_knn"])
def test_the_papers_objectives(blobs, name):
    x, y, _, folds = blobs()
    for objective, scoring, divisor in [
        ("recall_per_feature", "recall_macro", 5),
        ("accuracy", "accuracy", 1),
    ]:
        scores = cross_val_score(make_classifier(name), x[:, :5], y, cv=folds, scoring=scoring)
        score = MaskFitness(x, y, folds, name, objective=objective).score(SIGNAL)
        assert score.fitness == pytest.approx(scores.mean() / divisor)


def test_rows_outside_the_folds_are_never_read(blobs):
    x, y, _, folds = blobs()
    inner = [(fit[fit < 240], val[val < 240]) for fit, val in folds]
    before = MaskFitness(x, y, inner).score(SIGNAL)
    x[240:] = np.nan
    assert MaskFitness(x, y, inner).score(SIGNAL) == before


def test_subsample_is_seeded_and_keeps_groups_apart_and_rare_classes_in(blobs):
    _, y, groups, folds = blobs(rows=900)
    y[:3] = 3
    rows, thinned = thin_folds(folds, y, 100, seed=1)
    assert len(rows) == 100 and set(y[rows]) == {0, 1, 2, 3} and len(thinned) == len(folds)
    assert all(not set(groups[rows[fit]]) & set(groups[rows[val]]) for fit, val in thinned)
    assert np.array_equal(rows, thin_folds(folds, y, 100, seed=1)[0])
    assert not np.array_equal(rows, thin_folds(folds, y, 100, seed=2)[0])


def test_an_empty_mask_fails(blobs):
    x, y, _, folds = blobs()
    assert MaskFitness(x, y, folds).score(np.zeros(20, bool)).error == "the mask keeps no feature"


@pytest.mark.parametrize(
    "wrong", [{"objective": "f1"}, {"classifier": "forest"}, {"max_rows": 0}, {"cost_penalty": -1}]
)
def test_bad_settings_are_named(blobs, wrong):
    x, y, _, folds = blobs()
    with pytest.raises(ValueError, match=next(iter(wrong))):
        MaskFitness(x, y, folds, **wrong)


def test_a_mask_pays_for_each_source_up_to_its_deepest_stage():
    needs = [("a", 0), ("a", 1), ("a", 2), ("b", 0)]
    cost = DeviceCost.of(needs, {"a": [1, 2, 4], "b": [100]}, per_feature=0.5, fixed=1000)
    assert cost(np.array([0, 1, 0, 0], bool)) == 1003.5
    assert cost(np.array([1, 0, 1, 1], bool)) == 1108.5
    assert cost.extra(np.array([0, 1, 0, 0], bool)).tolist() == [0, 0, 4, 100]
    with pytest.raises(ValueError, match="stage 1 of 'b'"):
        DeviceCost.of([("b", 1)], {"b": [1]})

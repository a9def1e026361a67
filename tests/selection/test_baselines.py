import numpy as np

from selection import baseline_masks, compare_masks, make_classifier


def test_baselines_have_the_asked_size(blobs):
    x, y, _, _ = blobs(gap=4)
    masks = baseline_masks(x, y, kept=3)
    assert [mask.sum() for mask in masks["all"] + masks["anova"] + masks["random"]] == [20] + [
        3
    ] * 6
    assert masks["anova"][0][:5].sum() == 3


def test_test_rows_are_scored_and_change_nothing_else(blobs):
    x, y, _, folds = blobs()
    inner, mask = [(fit[fit < 240], val[val < 240]) for fit, val in folds], np.arange(20) < 5
    rows = compare_masks(mask, x[:240], y[:240], inner, x[240:], y[240:])
    assert [row["name"] for row in rows] == ["chosen", "all", "anova", "random"]
    fitted = make_classifier("nearest").fit(x[:240, :5], y[:240])
    assert rows[0]["test"] == fitted.score(x[240:, :5], y[240:]) > rows[3]["test"]
    shuffled = compare_masks(mask, x[:240], y[:240], inner, x[240:], y[240:][::-1])
    assert [row["validation"] for row in shuffled] == [row["validation"] for row in rows]

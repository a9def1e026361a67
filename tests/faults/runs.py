"""The smallest real runs of the three pipelines, and reading what runs leave behind."""

import sqlite3
from collections import Counter
from contextlib import closing

from nas.search.journal import Journal

_APPLE = {
    "preset": "quick",
    "features": {"image_size": 64, "depth": 2, "backbones": ["mobilenet_v2"]},
    "augment": {"per_class": 0},
    "search": {"population": 8, "generations": 3},
}
SETTINGS = {
    "almond_nas": {
        "search": {
            "image_sizes": [24],
            "population": 4,
            "generations": 2,
            "screening_steps": 5,
            "promotion_steps": 30,
            "finalists": 2,
            "final_steps": 60,
            "final_seconds": 10,
        }
    },
    "apple_scab": _APPLE,
    "apple_leaf": _APPLE,
}
PHOTOS = {"almond_nas": ("almonds", 12), "apple_scab": ("scab", 20), "apple_leaf": ("leaves", 12)}
RUNS_QUERY = (
    "select coalesce(tags.value, 'parent'), runs.status from runs left join tags "
    "on tags.run_uuid = runs.run_uuid and tags.key = 'orchard.trial' where runs.run_uuid in "
    "(select run_uuid from tags where key = 'orchard.run' and value = '{}')"
)


def records(folder, event="trial"):
    return list(Journal(folder / "journal.jsonl").events(event))


def scores(folder):
    """Each candidate's fitness. None may have been scored twice, or have failed."""
    scored = [score for trial in records(folder) for score in trial["scores"]]
    assert len({score["id"] for score in scored}) == len(scored)
    assert [score["error"] for score in scored if score["error"]] == []
    return {score["id"]: score["fitness"] for score in scored}


def assert_same_outcome(folder, unbroken):
    assert scores(folder) == scores(unbroken)
    assert records(folder, "shipped")[-1] == records(unbroken, "shipped")[-1]
    assert (folder / "predictions.csv").read_text() == (unbroken / "predictions.csv").read_text()


def mlflow_runs(database, folder):
    with closing(sqlite3.connect(database, timeout=60)) as opened:
        return opened.execute(RUNS_QUERY.format(records(folder, "run")[0]["id"])).fetchall()


def assert_mirrored(runs, folder):
    """MLflow has one finished parent, and one finished child for each trial."""
    expected = ["parent", *(trial["id"] for trial in records(folder))]
    assert Counter(map(tuple, runs)) == Counter((name, "FINISHED") for name in expected)

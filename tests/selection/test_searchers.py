import numpy as np
import pytest
from ray import tune

from selection import ButterflySearcher, RedDeerSearcher, make_optimizer


@pytest.mark.parametrize(
    ("searcher", "mode", "sign"), [(RedDeerSearcher, "max", 1), (ButterflySearcher, "min", -1)]
)
def test_a_users_tuner_follows_the_same_course_as_a_plain_loop(
    cluster, tmp_path, searcher, mode, sign
):
    weights = np.linspace(-1, 1, 12)

    class Trial(tune.Trainable):
        def step(self):
            return {"worth": sign * float(weights @ self.config["mask"]), "done": True}

        def reset_config(self, config):
            return True

    settings = {"population": 4, "generations": 2, "seed": 0}
    results = tune.Tuner(
        Trial,
        tune_config=tune.TuneConfig(
            search_alg=searcher(12, metric="worth", mode=mode, **settings),
            metric="worth",
            mode=mode,
            num_samples=-1,
            max_concurrent_trials=2,
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(
            storage_path=str(tmp_path),
            verbose=0,
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        ),
    ).fit()

    plain = make_optimizer(searcher.algorithm, "tuned", 12, **settings)
    plain.run(lambda batch: [float(weights @ candidate.genes) for candidate in batch])
    assert not results.errors
    assert sorted(tuple(r.config["mask"]) for r in results) == sorted(c.genes for c in plain.asked)
    assert tuple(results.get_best_result().config["mask"]) == plain.best()[0].genes

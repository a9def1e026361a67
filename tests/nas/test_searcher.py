import nas


def test_the_searcher_works_in_a_users_own_tuner(cluster, tmp_path):
    from ray import tune

    def objective(config):
        if config["kernel_1"] == 5:
            raise RuntimeError("this trial crashes")
        return {"width": config["filters_1"] + config["filters_2"]}

    searcher = nas.GeneticSearcher(
        "width",
        "min",
        population=4,
        generations=2,
        elites=1,
        seed=3,
        allowed=lambda g: g.dense < 99,
    )
    results = tune.Tuner(
        objective,
        tune_config=tune.TuneConfig(
            search_alg=searcher, num_samples=-1, max_concurrent_trials=2, reuse_actors=True
        ),
        run_config=tune.RunConfig(storage_path=str(tmp_path), verbose=0),
    ).fit()

    assert searcher.optimizer.finished and len(results) == len(searcher.optimizer.asked) > 4
    assert 0 < results.num_errors < len(results)
    best = results.get_best_result("width", "min")
    assert tuple(best.config) == nas.GENE_NAMES and best.config["dense"] < 99
    assert searcher.optimizer.best()[1].fitness == -best.metrics["width"]

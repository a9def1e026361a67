import keras
import numpy as np
import pytest

from nas.anatomy import Anatomy
from nas.genome import Genome, Layout, Ranges
from nas.network import build_network, folded_network
from nas.recipe import Recipe
from nas.search.genetic import GeneSpace
from nas.training import Examples, predict_logits, train

PAPER = Genome.parse("(3, 9, relu, average, 2), (3, 19, relu, max, 2), (5, 32, elu, max, 3), 59")
SMALL = Genome.parse("3 4 relu max 2, 3 8 relu max 2, 3 8 relu max 2, 16")


def random_genome(seed):
    return Genome.from_genes(GeneSpace(Ranges().values()).draw(np.random.default_rng(seed)))


@pytest.fixture(scope="module")
def stripes():
    """Noise, with every other row brighter in class 1."""
    labels = np.arange(64) % 2
    pixels = np.random.default_rng(0).integers(0, 150, (64, 16, 16, 3), dtype=np.uint8)
    pixels[labels == 1, ::2] += 80
    return Examples([pixels], labels, np.arange(48))


@pytest.mark.parametrize(("stride", "parameters"), [(2, 1_104_829), (None, 500_669)])
def test_the_papers_winner_has_the_papers_size(stride, parameters):
    assert (
        Anatomy(PAPER, Layout(False, "flatten", "valid", stride), 4, 224).parameters == parameters
    )


@pytest.mark.parametrize("seed", range(6))
def test_arithmetic_and_folding_match_keras(seed):
    genome, rng = random_genome(seed), np.random.default_rng(seed)
    layout = [Layout(), Layout(True, "flatten", "valid", 2), Layout(False)][seed % 3]
    model = build_network(genome, layout, 3, 56)
    weights = [w + rng.normal(0, 0.1, w.shape).astype("f") for w in model.get_weights()]
    if layout.batch_norm:
        weights[1][0] = -1  # A negative gamma must not turn the max pool into a min pool.
    model.set_weights(weights)
    folded, pixels = (
        folded_network(genome, layout, 3, 56, weights),
        rng.integers(0, 256, (2, 56, 56, 3)),
    )
    anatomy = Anatomy(genome, layout, 3, 56)
    assert folded.count_params() == anatomy.parameters
    sides = [layer.output.shape[1] for layer in folded.layers if hasattr(layer, "pool_size")]
    assert sides == [stage.pooled for stage in anatomy.stages]
    assert all(type(layer).__module__.startswith("keras") for layer in folded.layers)
    np.testing.assert_allclose(
        predict_logits(folded, pixels), predict_logits(model, pixels), rtol=1e-3, atol=1e-3
    )


def test_genomes_survive_every_form():
    for genome in map(random_genome, range(50)):
        assert Genome.parse(str(genome)) == Genome.from_named(genome.named()) == genome
        assert Genome.from_genes(genome.genes()) == genome


def test_training_learns_and_repeats_exactly(stripes):
    logits = []
    for _ in range(2):
        model = build_network(SMALL, Layout(), 2, 16, seed=1)
        history = train(model, stripes, Recipe(), 60, seed=1)
        logits.append(predict_logits(model, stripes.renditions[0], np.arange(48, 64)))
    assert (logits[0].argmax(axis=1) == stripes.labels[48:]).all()
    assert history.steps == 60 and len(history.curve) == 10
    np.testing.assert_array_equal(*logits)


@pytest.mark.parametrize("name", ["adamw", "sgd"])
def test_updates_equal_those_of_keras(stripes, name):
    recipe = Recipe(name, 0.01, "constant", weight_decay=0, batch_size=48, label_smoothing=0)
    ours, theirs = (build_network(SMALL, Layout(False), 2, 16) for _ in range(2))
    train(ours, stripes, recipe, 3)
    adam = keras.optimizers.Adam(0.01, beta_2=0.99)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    theirs.compile(adam if name == "adamw" else keras.optimizers.SGD(0.01), loss)
    for _ in range(3):
        theirs.train_on_batch(stripes.renditions[0][:48].astype("f"), stripes.labels[:48])
    for mine, reference in zip(ours.get_weights(), theirs.get_weights(), strict=True):
        np.testing.assert_allclose(mine, reference, atol=2e-4)


def test_the_clock_ends_a_training_that_cannot_fit(stripes):
    history = train(build_network(SMALL, Layout(), 2, 16), stripes, Recipe(), 10**9, seconds=0.2)
    assert 0 < history.steps < 10**9


def test_a_diverging_training_says_so(stripes):
    with pytest.raises(FloatingPointError, match="loss was"):
        train(build_network(SMALL, Layout(False), 2, 16), stripes, Recipe("sgd", 1e30), 20)

import numpy as np
import pytest
import tensorflow as tf

from nas.recipe import Recipe
from nas.updates import updates


def first_step(shape, gradient, rate=1e-4):
    start = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    kernel, output = tf.Variable(start), tf.Variable(tf.ones((2, 2)))
    updates([kernel, output], Recipe("muon"))[0](tf.constant(gradient, tf.float32), rate, 1.0)
    return start, kernel.numpy()


@pytest.mark.parametrize("shape", [(3, 3, 3, 8), (1, 1, 3, 64), (3, 3, 8, 1), (32, 200)])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e4])
def test_muon_steps_downhill_and_evenly_whatever_the_gradient(shape, scale):
    gradient = scale * np.random.default_rng(1).normal(size=shape) * np.geomspace(1, 4, shape[-1])
    start, moved = first_step(shape, gradient)
    strides = np.linalg.svd((moved - start).reshape(-1, shape[-1]), compute_uv=False)
    assert np.sum((moved - start) * gradient) < 0
    assert strides == pytest.approx(1e-3 * np.linalg.norm(start) / shape[-1] ** 0.5, rel=0.05)


def test_muon_leaves_a_kernel_without_a_gradient_as_it_is():
    start, moved = first_step((3, 3, 3, 8), np.zeros((3, 3, 3, 8)))
    assert moved == pytest.approx(start, rel=1e-5)

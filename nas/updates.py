"""How a gradient changes a variable. TensorFlow's own ops trace and run quicker than Keras's."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from nas.recipe import Recipe

Update = Callable[[Any, Any, Any], None]
"""`update(gradient, learning rate, number of the step)`, for use inside a traced function."""

_SECOND_MOMENT = 0.99
_MUON_GAIN = 10  # Against the learning rate, which suits the variables left to Adam.
_FAINTEST = 1e-4  # Directions with less than this share of the momentum's energy are noise.


def updates(variables: Sequence[tf.Variable], recipe: Recipe) -> list[Update]:
    """One for each variable. Muon leaves vectors and the output layer to AdamW."""
    if recipe.optimizer == "sgd":
        return [_sgd(variable, recipe) for variable in variables]
    kernels = [place for place, variable in enumerate(variables) if variable.shape.rank > 1]
    hidden = kernels[:-1] if recipe.optimizer == "muon" else []
    return [(_muon if n in hidden else _adamw)(each, recipe) for n, each in enumerate(variables)]


def _sgd(variable: tf.Variable, recipe: Recipe) -> Update:
    def update(gradient: Any, rate: Any, count: Any) -> None:
        _decay(variable, rate, recipe)
        variable.assign_sub(rate * gradient, read_value=False)

    return update


def _adamw(variable: tf.Variable, recipe: Recipe) -> Update:
    first, second = (tf.Variable(tf.zeros_like(variable)) for _ in range(2))

    def update(gradient: Any, rate: Any, count: Any) -> None:
        _decay(variable, rate, recipe)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=first.handle,
            v=second.handle,
            beta1_power=recipe.first_moment**count,
            beta2_power=_SECOND_MOMENT**count,
            lr=rate,
            beta1=recipe.first_moment,
            beta2=_SECOND_MOMENT,
            epsilon=1e-7,
            grad=gradient,
        )

    return update


def _muon(variable: tf.Variable, recipe: Recipe) -> Update:
    """Step equally far in every direction of the momentum (Jordan and others 2024).

    A few strong directions, such as overall colour, would otherwise take most of each step. The
    kernel keeps its first length, in place of weight decay: batch norm undoes any length anyway.
    """
    momentum, length = tf.Variable(tf.zeros_like(variable)), float(tf.norm(variable))
    stride = _MUON_GAIN * length / math.sqrt(variable.shape[-1])

    def update(gradient: Any, rate: Any, count: Any) -> None:
        gathered = momentum.assign(recipe.first_moment * momentum + gradient)
        ahead = tf.reshape(gradient + recipe.first_moment * gathered, (-1, variable.shape[-1]))
        step = tf.reshape(_evened(ahead), variable.shape)
        kept = length * tf.nn.l2_normalize(variable)
        variable.assign(kept - stride * rate * step, read_value=False)

    return update


def _evened(matrix: Any) -> Any:
    """The matrix with its singular values, all but the faintest, set to 1."""
    if matrix.shape[0] < matrix.shape[1]:
        return tf.transpose(_evened(tf.transpose(matrix)))
    matrix = tf.nn.l2_normalize(matrix, epsilon=1e-30)
    energies, axes = tf.linalg.eigh(tf.matmul(matrix, matrix, transpose_a=True))
    return tf.matmul(matrix @ (axes * tf.math.rsqrt(energies + _FAINTEST)), axes, transpose_b=True)


def _decay(variable: tf.Variable, rate: Any, recipe: Recipe) -> None:
    if recipe.weight_decay and variable.shape.rank > 1:
        variable.assign(variable * (1 - rate * recipe.weight_decay), read_value=False)

"""A float64 result in range is right, though a step on the way to it is not. Decimal gives the expected values."""

from decimal import Decimal

import numpy as np
import pytest
from one_node import run

TRAINING = "ai.onnx.preview.training"
HUGE = 1.5e308


def exact(values):
    return np.vectorize(lambda value: Decimal(float(value)), otypes=[object])(values)


def assert_close(got, expected):
    np.testing.assert_allclose(got, np.asarray(expected).astype(np.float64), rtol=1e-13, atol=1e-322)


def of_any_size(random, shape):
    return random.choice([-1, 1], shape) * 10 ** random.uniform(-320, 308, shape)


@pytest.mark.parametrize("shape", [(1, 400), (1, 400, 2)])
def test_batch_normalization(shape):
    random = np.random.default_rng(0)
    x = of_any_size(random, shape)
    scale, bias, mean, variance = of_any_size(random, (4, 400))
    x[0, :2], scale[:2], bias[:2], mean[:2], variance[:2] = 1e308, (1, 2), (0, -HUGE), (-1e308, 0), (4e300, 1)
    got = run("BatchNormalization", x, scale, bias, mean, abs(variance), epsilon=0.0)
    expected = (exact(x[0].T) - exact(mean)) / np.sqrt(exact(abs(variance))) * exact(scale) + exact(bias)
    assert_close(got[0].T, expected)
    assert_close(got[0, 0], 1e158)


def test_a_running_variance_is_smaller_than_the_batchs():
    one, zero = np.ones(1), np.zeros(1)
    x = np.array([[2e154], [-2e154]])
    variance = run("BatchNormalization", x, one, zero, zero, zero, training_mode=1, momentum=0.75, outputs=3)[2]
    assert_close(variance, [1e308])


@pytest.mark.parametrize(
    ("bias", "alpha", "beta"), [(0, 1, 0.75), (1, 3, 0.5), (0, 0.5, 1), (2, 0, 0.75), (0, 1, -0.25), (4, 1, 600)]
)
def test_lrn(bias, alpha, beta):
    x = np.sort(of_any_size(np.random.default_rng(1), 200))
    sums = np.convolve(exact(x) ** 2, [1, 1, 1], "same")
    got = run("LRN", x.reshape(1, -1, 1, 1), size=3, bias=float(bias), alpha=3.0 * alpha, beta=float(beta))
    assert_close(got.ravel(), exact(x) / (bias + Decimal(alpha) * sums) ** Decimal(beta))
    assert_close(run("LRN", np.full((1, 1, 1, 1), 1e-200), size=1, bias=0.0, alpha=1.0), 1e100)


def test_a_bias_brings_a_normalized_value_back():
    x, scale, bias = np.array([[[1.0, 0, 0, 0, 0]]]), np.array([HUGE]), np.array([-HUGE])
    for op in ("InstanceNormalization", "LayerNormalization"):
        assert_close(run(op, x, scale, bias, epsilon=0.0)[0, 0, 0], HUGE)


@pytest.mark.parametrize("gradient", [1e200, 1e-200])
def test_optimizers(gradient):
    rate, step, zero, g = np.float64(1), np.int64(0), np.zeros(1), np.array([gradient])
    settings = {"domain": TRAINING, "epsilon": 0.0}
    assert_close(run("Adagrad", rate, step, zero, g, zero, outputs=2, **settings)[0], [-1])
    assert_close(run("Adam", rate, step, zero, g, zero, zero, outputs=3, alpha=0.75, beta=0.75, **settings)[0], [-0.5])


def test_mean_losses():
    assert_close(run("NegativeLogLikelihoodLoss", np.full((2, 1), HUGE), np.int64([0, 0])), -HUGE)
    assert_close(run("NegativeLogLikelihoodLoss", np.full((2, 1), 0.25), np.int64([0, 0]), np.array([HUGE])), -0.25)
    assert_close(run("SoftmaxCrossEntropyLoss", np.array([[0, -HUGE]] * 2), np.int64([1, 1])), HUGE)


def test_an_inverse_transform():
    assert_close(run("DFT", np.full((1, 2, 1), HUGE), inverse=1), [[[HUGE, 0], [0, 0]]])

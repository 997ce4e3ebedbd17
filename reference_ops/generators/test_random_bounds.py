"""Draws from numpy's generators must pass, and wrong distributions must fail."""

import ml_dtypes
import numpy as np
import pytest
from one_node import bound_fault

TYPES = [np.float64, np.float32, np.float16, ml_dtypes.bfloat16]
SIZES = [1, 2, 7, 400, 20_000]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("size", SIZES)
def test_correct_draws_pass(rng, dtype, size):
    like = np.zeros(size, dtype)
    step = float(ml_dtypes.finfo(dtype).eps)
    coarse = (np.floor(rng.uniform(size=size) / step) * step).astype(dtype)
    for low, high in [(0.0, 1.0), (-2.0, 5.0), (100.0, 101.0), (0.1, 0.3), (3.0, 3.0)]:
        for draws in (rng.uniform(low, high, size), coarse * dtype(high - low) + dtype(low)):
            assert bound_fault(draws.astype(dtype), "RandomUniformLike", like, low=low, high=high) is None
    for mean, scale in [(0.0, 1.0), (300.0, 0.5), (0.0, 1e-6), (2.0, 0.0)]:
        for draws in (rng.normal(mean, scale, size), rng.normal(size=size).astype(dtype) * dtype(scale) + dtype(mean)):
            assert bound_fault(draws.astype(dtype), "RandomNormalLike", like, mean=mean, scale=scale) is None
    for chances in (rng.uniform(size=size), rng.uniform(size=size) ** 8, rng.integers(2, size=size)):
        p = chances.astype(dtype)
        assert bound_fault((coarse < p).astype(dtype), "Bernoulli", p) is None


@pytest.mark.parametrize("dtype", TYPES)
def test_wrong_draws_fail(rng, dtype):
    like = np.zeros(4000, dtype)
    uniform, normal = rng.uniform(size=4000), rng.normal(size=4000)
    lazy = [like, like + 0.5, like + np.nan]
    for draws in [*lazy, normal, uniform * 0.8, uniform**1.5, np.sort(uniform), np.append(uniform[1:], -0.1)]:
        assert bound_fault(draws.astype(dtype), "RandomUniformLike", like)
    for draws in [*lazy, uniform, normal * 1.6, normal + 0.3, np.abs(normal), np.append(normal[1:], 10)]:
        assert bound_fault(draws.astype(dtype), "RandomNormalLike", like)
    p = rng.uniform(size=4000).astype(dtype)
    for draws in [*lazy, like + 1, uniform > p, uniform < 0.5, p > 0.5]:
        assert bound_fault(draws.astype(dtype), "Bernoulli", p)


def test_a_few_equal_draws_fail():
    like = np.zeros(3, np.float32)
    assert bound_fault(like, "RandomNormalLike", like)
    assert bound_fault(like + 0.5, "RandomUniformLike", like)


@pytest.mark.parametrize(("rows", "samples"), [(2000, 1), (3, 700)])
def test_multinomial(rng, rows, samples):
    logits = rng.uniform(-2, 2, (rows, 5)).astype(np.float32)
    logits[:, 3] = -np.inf

    def fault(of):
        draws = np.argmax(of[:, None] + rng.gumbel(size=(rows, samples, 5)), axis=-1).astype(np.int32)
        return bound_fault(draws, "Multinomial", logits, sample_size=samples)

    assert fault(logits) is None
    assert fault(logits * 1000) and fault(logits / 1000) and fault(np.maximum(logits, -4))
    assert bound_fault(np.zeros((rows, samples), np.int32), "Multinomial", logits, sample_size=samples)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("outputs", [1, 2])
def test_dropout_in_training(rng, dtype, outputs):
    x = np.maximum(rng.normal(size=2000), 0).astype(dtype)
    uniform = rng.uniform(size=2000)
    mask = uniform >= 0.3

    def fault(y, mask):
        got = [y.astype(dtype), mask][:outputs]
        return bound_fault(got, "Dropout", x, np.float32(0.3), np.True_, outputs=outputs)

    scaled = x * (dtype(1) / dtype(0.7))
    assert fault(scaled * mask, mask) is None
    for other in (~mask, uniform >= 0.5, uniform < 0, uniform >= 0):
        assert fault(scaled * other, other)
    assert fault(x * mask, mask) and fault(x + np.nan, mask)
    assert outputs == 1 or fault(scaled * mask, np.roll(mask, 1))


def test_dropout_may_scale_in_the_type_of_its_ratio(rng):
    x, ratio = rng.normal(size=400).astype(np.float32), np.float16(0.25)
    y = x * (np.float16(1) / (1 - ratio)) * (rng.uniform(size=400) >= ratio)
    assert bound_fault(y, "Dropout", x, ratio, np.True_) is None


def test_a_deviation_of_minus_zero_gives_the_mean():
    like = np.zeros(50, np.float32)
    assert bound_fault(like + 2, "RandomNormalLike", like, mean=2.0, scale=-0.0) is None
    assert bound_fault(like, "RandomNormalLike", like, mean=2.0, scale=-0.0)

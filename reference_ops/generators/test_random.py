import ml_dtypes
import numpy as np
import pytest
from numpy.random import RandomState
from one_node import assert_same, bound_fault, run, run_text, run_with_notes
from small_arrays import numbered

from onnx_assay import InvalidError


def test_seeded_draws_are_numpys():
    uniform = run("RandomUniform", shape=[1001], seed=7.0, low=-1.0, high=3.0, dtype=11)
    assert_same(uniform, RandomState(7).uniform(-1, 3, 1001), atol=5e-16)
    normal = run("RandomNormalLike", np.zeros(1001), seed=7.0, mean=2.0, scale=0.5)
    assert_same(normal, RandomState(7).normal(2, 0.5, 1001), atol=1e-15)
    chances = np.linspace(0, 1, 100)
    assert_same(run("Bernoulli", chances, seed=7.0, dtype=9), RandomState(7).random_sample(100) < chances)
    weights = np.array([0.2, 0, 0.5, 0.3])
    logits = np.log(weights, out=np.full(4, -np.inf), where=weights > 0)[None] + 1000
    assert_same(
        run("Multinomial", logits, seed=7.0, sample_size=99, dtype=7)[0], RandomState(7).choice(4, 99, p=weights)
    )


def test_seeds_that_numpy_lacks_give_streams_of_their_own():
    draws = {run("RandomUniform", shape=[1], seed=seed).item() for seed in (0.0, 0.5, 0.75, -1.0, 2.0**32, np.nan)}
    assert len(draws) == 6


def test_unseeded_nodes_differ_and_runs_repeat():
    model = """<ir_version: 10, opset_import: ["": 21]> g () => (a, b) {
        a = RandomNormal <shape = [4]> ()
        b = RandomNormal <shape = [4]> ()
    }"""
    a, b = run_text(model)
    assert not np.any(a == b)
    assert_same(run_text(model), [a, b])


def test_rounding_keeps_uniform_draws_inside_their_interval():
    y, notes = run_with_notes("RandomUniform", shape=[2000], low=1.0001, high=1 + 4 / 1024, dtype=10)
    assert set(y.tolist()) == {1 + n / 1024 for n in (1, 2, 3)}
    assert [kind for kind, _, _ in notes] == ["unspecified"]


def test_dropout_in_training():
    x = numbered(5, 7)
    kept = RandomState(3).uniform(size=x.shape) >= 0.75
    assert_same(run("Dropout", x, np.float32(0.75), np.True_, seed=3, outputs=2), [x * kept * 4, kept])
    y, mask = run("Dropout", x, opset=6, outputs=2)
    assert_same(y, 2 * x * mask)
    assert 0 < mask.sum() < mask.size


def test_dropout_outside_training_is_a_copy():
    x = numbered(3)
    assert run_with_notes("Dropout", x, np.float32(0), np.True_)[1] == []
    assert_same(run("Dropout", x, np.float32(9), outputs=2), [x, np.ones(3, bool)])
    assert_same(run("Dropout", x, opset=7, outputs=2), [x, np.ones_like(x)])
    assert_same(run("Dropout", x, opset=6, is_test=1), x)
    assert bound_fault(2 * x, "Dropout", x)


def test_bounds_fix_only_the_shape_and_type_of_draws():
    assert bound_fault(numbered(3), "RandomNormal", shape=[3]) is None
    assert bound_fault(numbered(4), "RandomNormal", shape=[3])


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "message"),
    [
        ("RandomUniform", [], {"shape": [1], "low": 2.0}, "no uniform distribution"),
        ("RandomNormal", [], {"shape": [1], "scale": -1.0}, "standard deviation"),
        ("RandomNormalLike", [np.int32(1)], {}, "floating-point type"),
        ("Bernoulli", [np.float32(np.nan)], {}, "NaN"),
        ("Multinomial", [np.float32([[np.nan, 1]])], {}, "NaN"),
        ("Multinomial", [numbered(1, 0)], {}, "for every class"),
        ("Dropout", [numbered(1), np.float32(1), np.True_], {}, "ratio is 1"),
        ("Bernoulli", [np.float32([0.5])], {"dtype": 24}, "no zero"),
        ("Dropout", [np.ones(2, ml_dtypes.float8_e8m0fnu), np.float32(0.5), np.True_], {}, "has a zero"),
        ("RandomNormal", [], {"shape": [2], "dtype": 24}, "no zero"),
    ],
)
def test_errors(op, operands, attributes, message):
    with pytest.raises(InvalidError, match=message):
        run(op, *operands, **attributes)

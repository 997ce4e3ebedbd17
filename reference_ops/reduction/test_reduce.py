import math
from fractions import Fraction

import numpy as np
import pytest
from one_node import (
    assert_matches_onnxruntime,
    assert_same,
    bound_fault,
    run,
    run_function_body,
    run_with_notes,
)

import onnx_assay

PLAIN = ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd"]
COMPOSITE = ["ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceSumSquare"]
AXIS_0 = np.int64(0)


def noted(op, *inputs, **rest):
    value, notes = run_with_notes(op, *inputs, **rest)
    return value.tolist(), [kind for kind, _, _ in notes]


@pytest.mark.parametrize("op", PLAIN + COMPOSITE)
def test_random_axes_agree_with_onnxruntime_and_the_function_body(op):
    random = np.random.default_rng(1)
    for _ in range(6):
        rank = random.integers(1, 5)
        low = 0.5 if op == "ReduceLogSum" else -1.5
        x = random.uniform(low, 1.5, random.integers(1, 5, rank)).astype(np.float32)
        axes = random.permutation(rank)[: random.integers(1, rank + 1)] - rank * random.integers(2)
        keepdims = int(random.integers(2))
        assert_matches_onnxruntime(op, x, axes, keepdims=keepdims)
        assert_matches_onnxruntime(op, x, axes=axes.tolist(), keepdims=keepdims, opset=11)
        if op in COMPOSITE:
            assert_same(run(op, x, axes), run_function_body(op, x, axes), 1e-5, 1e-6)


def test_no_axes_reduce_all_unless_asked_to_reduce_none():
    x = np.float32([[-2, 3]])
    assert_same(run("ReduceSum", x, np.int64([])), np.float32([[1]]))
    assert_same(run("ReduceSumSquare", x, noop_with_empty_axes=1), np.float32([[4, 9]]))
    assert_same(run("ReduceL2", np.float32(-2)), np.float32(2))
    assert noted("ReduceSum", x, np.int64([1, -1])) == ([[1]], ["deviation"])


@pytest.mark.parametrize(
    ("op", "dtype", "want"),
    [
        ("ReduceSum", np.float32, 0),
        ("ReduceL2", np.float64, 0),
        ("ReduceProd", np.int32, 1),
        ("ReduceMax", np.float16, -np.inf),
        ("ReduceMax", np.int8, -128),
        ("ReduceMin", np.uint64, 2**64 - 1),
        ("ReduceMin", np.bool_, True),
        ("ReduceLogSum", np.float32, -np.inf),
        ("ReduceLogSumExp", np.float32, -np.inf),
    ],
)
def test_no_values_give_the_identity(op, dtype, want):
    assert noted(op, np.zeros((2, 0), dtype), np.int64([1]), keepdims=0) == ([want, want], [])


@pytest.mark.parametrize(
    ("op", "x", "want"),
    [
        ("ReduceL2", np.float32([3e30, 4e30]), 5e30),
        ("ReduceL2", [3e200, 4e200], 5e200),
        ("ReduceL2", [3e-200, 4e-200], 5e-200),
        ("ReduceSum", [1e308, -1e308, 1e308], 1e308),
        ("ReduceMean", [1.5e308, 1.5e308], 1.5e308),
        ("ReduceLogSum", [1e308, 1e308], math.log(1e308) + math.log(2)),
        ("ReduceProd", [1e300, 1e300, 1e-300, 1e-300, 1e-300, 1e-300, 1e300], 1e-300),
        ("ReduceProd", [1e-300, 1e-300, 1e-300, 1e-300, 1e-300, np.inf], np.inf),
        ("ReduceLogSumExp", [1000.0, 1000.0], 1000 + math.log(2)),
        ("ReduceLogSumExp", [0.0, -50.0], math.exp(-50)),
        ("ReduceLogSumExp", [np.inf, 1.0], np.inf),
        ("ReduceLogSumExp", [-np.inf, -np.inf], -np.inf),
    ],
)
def test_intermediates_neither_overflow_nor_vanish(op, x, want):
    x = np.asarray(x)
    assert_same(run(op, x), np.array([want], x.dtype), 4 * np.finfo(x.dtype).eps)


def test_integers_are_exact_and_open_points_are_noted():
    big = 2**62 + 1
    assert noted("ReduceSum", np.int64([big, 2, -1])) == ([big + 1], [])
    assert noted("ReduceL1", np.int64([-big, 2])) == ([big + 2], [])
    assert noted("ReduceMax", np.uint64([2**63 + 1, 2**63, 5])) == ([2**63 + 1], [])
    assert noted("ReduceL2", np.int32([3, -4, 1])) == ([5], [])
    assert noted("ReduceSum", np.int32([2**31 - 1, 1])) == ([-(2**31)], ["unspecified"])
    assert noted("ReduceProd", np.uint64([2**63, 2])) == ([0], ["unspecified"])
    assert noted("ReduceMean", np.int32([-3, -4])) == ([-3], ["unspecified"])
    assert noted("ReduceMean", np.int64([big, big, big])) == ([big], ["unspecified"])
    assert noted("CumSum", np.uint32([2**32 - 1, 2]), AXIS_0) == ([2**32 - 1, 1], ["unspecified"])


@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin"])
def test_nan_wins_wherever_it_stands(op):
    x = np.float32([[2, np.nan], [np.nan, 1], [3, 3]])
    (first, second, third), kinds = noted(op, x, np.int64([1]), keepdims=0)
    assert (math.isnan(first), math.isnan(second), third, kinds) == (True, True, 3, ["unspecified"])
    assert bound_fault(np.float32([2, 1, 3]), op, x, np.int64([1]), keepdims=0) is None
    assert bound_fault(np.float32([2, 1, 4]), op, x, np.int64([1]), keepdims=0)


@pytest.mark.parametrize(("op", "function", "empty"), [("CumSum", np.cumsum, 0), ("CumProd", np.cumprod, 1)])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_cumulative_modes(op, function, empty, dtype):
    x = np.random.default_rng(2).integers(-3, 4, (2, 5, 3)).astype(dtype)
    for reverse in (0, 1):
        order = slice(None, None, -1 if reverse else 1)
        inclusive = function(x[:, order], 1)
        exclusive = np.concatenate([np.full((2, 1, 3), empty, dtype), inclusive[:, :-1]], 1)
        assert_same(run(op, x, np.int32(-2), reverse=reverse), inclusive[:, order])
        assert_same(run(op, x, np.int32(1), reverse=reverse, exclusive=1), exclusive[:, order])


def test_a_running_sum_does_not_drift():
    assert run("CumSum", np.full(1000, 0.1), AXIS_0).tolist() == [float(Fraction(0.1) * n) for n in range(1, 1001)]
    assert_same(run("CumSum", np.array([1, np.inf, 1]), AXIS_0), np.array([1, np.inf, np.inf]))


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("ReduceSum", [np.zeros(2), np.int64([1])], "out of range"),
        ("ReduceMean", [np.int32([])], "integers over an empty axis"),
        ("CumSum", [np.float32(1), AXIS_0], "out of range"),
    ],
)
def test_errors(op, inputs, message):
    with pytest.raises(onnx_assay.InvalidError, match=message):
        run(op, *inputs)


def in_order(terms):
    return np.cumsum(terms, -1)[..., -1]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    ("op", "formula"),
    [
        ("ReduceSum", lambda x, add: add(x)),
        ("ReduceMean", lambda x, add: add(x) / np.float32(100)),
        ("ReduceL1", lambda x, add: add(abs(x))),
        ("ReduceL2", lambda x, add: np.sqrt(add(x * x))),
        ("ReduceSumSquare", lambda x, add: add(x * x)),
        ("ReduceLogSum", lambda x, add: np.log(add(x))),
        ("ReduceLogSumExp", lambda x, add: np.log(add(np.exp(x)))),
        ("ReduceProd", lambda x, add: np.prod(x, -1)),
    ],
)
def test_bounds_admit_any_order_and_catch_a_dropped_term(op, formula, dtype):
    x = np.random.default_rng(3).uniform(0.8, 1.2, (40, 100)).astype(dtype)
    wide = x.astype(np.float32)

    def fault(got):
        return bound_fault(got.astype(dtype), op, x, np.int64([1]), keepdims=0)

    for add in (in_order, lambda terms: terms.sum(-1), lambda terms: in_order(np.sort(terms))):
        assert fault(formula(wide, add)) is None
    assert fault(formula(wide[:, :-1], in_order))

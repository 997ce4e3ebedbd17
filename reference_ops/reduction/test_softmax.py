import math

import gmpy2
import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, bound_fault, run, run_function_body, run_with_notes

import onnx_assay

LOSSES = ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"]


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
def test_both_meanings_of_axis_agree_with_onnxruntime(op):
    x = np.random.default_rng(1).integers(-3, 4, (2, 3, 4)).astype(np.float32)
    for axis in (0, 1, -1):
        for opset in (11, 13):
            assert_matches_onnxruntime(op, x, axis=axis, opset=opset)
        if op != "Hardmax":
            assert_same(run(op, x, axis=axis), run_function_body(op, x, axis=axis), 1e-5, 1e-6)


@pytest.mark.parametrize("length", [5, 1100])
def test_float64_keeps_its_digits_in_the_tails(length):
    x = np.random.default_rng(2).uniform(-600, -30, length)
    x[-2] = 1 / 3
    with gmpy2.context(precision=1200):
        powers = [gmpy2.exp(gmpy2.mpfr(value)) for value in x]
        total = gmpy2.fsum(powers)
        shift = gmpy2.log(total)
        probabilities = [float(power / total) for power in powers]
        logarithms = [float(gmpy2.mpfr(value) - shift) for value in x]
    np.testing.assert_array_max_ulp(run("Softmax", x), np.array(probabilities), 3)
    np.testing.assert_array_max_ulp(run("LogSoftmax", x), np.array(logarithms), 3)


def test_masks_scalars_and_empty_axes():
    x = np.float32([[0, -np.inf], [-np.inf, -np.inf]])
    assert_same(run("Softmax", x), np.float32([[1, 0], [np.nan, np.nan]]))
    assert_same(run("LogSoftmax", x), np.float32([[0, -np.inf], [np.nan, np.nan]]))
    value, notes = run_with_notes("Softmax", np.float32(7))
    assert (value, notes[0][0]) == (1, "deviation")
    assert run("Hardmax", np.zeros((2, 0))).shape == (2, 0)


@pytest.mark.parametrize("op", LOSSES)
@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_losses_agree_with_onnxruntime(op, reduction):
    random = np.random.default_rng(3)
    for rest, weighted, ignored in [((), False, None), ((2,), True, 1), ((2, 3), False, -1), ((3,), True, None)]:
        scores = random.normal(size=(5, 4, *rest)).astype(np.float32)
        targets = random.integers(-1 if ignored == -1 else 0, 4, (5, *rest))
        inputs = [scores, targets, random.uniform(0.5, 2, 4).astype(np.float32)][: 2 + weighted]
        attributes = {"reduction": reduction, "ignore_index": ignored, "outputs": 1 + LOSSES.index(op), "opset": 13}
        assert_matches_onnxruntime(op, *inputs, **attributes)
        body = run_function_body(op, *inputs, **attributes)
        assert_same(run(op, *inputs, **attributes), body, 1e-5, 1e-6)
        assert bound_fault(body, op, *inputs, **attributes) is None
        assert bound_fault(body, op, scores * np.float32(1.001), *inputs[1:], **attributes)


@pytest.mark.parametrize("op", LOSSES)
def test_loss_corners(op):
    scores = np.float32([[np.nan, 0], [0, 0]])
    assert run(op, scores, np.int64([5, 1]), ignore_index=5, reduction="none")[0] == 0
    value, notes = run_with_notes(op, scores, np.int64([1, 1]), ignore_index=1)
    assert (math.isnan(value), notes[0][0]) == (True, "unspecified")
    for inputs, message in [
        ([np.int64([0, -1])], "target -1"),
        ([np.int64([0])], "targets have shape"),
        ([np.int64([0, 0]), np.float32([1])], "weights of shape"),
    ]:
        with pytest.raises(onnx_assay.InvalidError, match=message):
            run(op, scores, *inputs)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_bounds_admit_usual_formulas_and_catch_a_dropped_term(dtype):
    x = np.random.default_rng(4).normal(0, 3, (30, 100)).astype(dtype)
    wide = x.astype(np.float32)
    top = wide.max(-1, keepdims=True)
    powers = np.exp(wide - top)
    running = np.cumsum(powers, -1)

    def faults(total):
        return [
            bound_fault((powers * (1 / total)).astype(dtype), "Softmax", x),
            bound_fault((wide - (top + np.log(total))).astype(dtype), "LogSoftmax", x),
        ]

    assert faults(running[:, -1:]) == faults(powers.sum(-1, keepdims=True)) == [None, None]
    assert all(faults(running[:, -2:-1]))

import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, bound_fault, run, run_function_body, run_with_notes

import onnx_assay

EPSILON = float(np.float32(1e-5))


def draw(seed, *shapes, dtype=np.float32):
    random = np.random.default_rng(seed)
    return [random.uniform(-1.5, 1.5, shape).astype(dtype) for shape in shapes]


def standardized(x, axes, epsilon=EPSILON):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + x.dtype.type(epsilon))


@pytest.mark.parametrize("shape", [(3, 4, 5), (2, 6, 3, 2), (5, 2, 1, 3, 2)])
def test_agreement_with_onnxruntime_and_the_function_bodies(shape):
    x, scale, bias, mean, variance = draw(1, shape, *[shape[1]] * 4)
    assert_matches_onnxruntime("BatchNormalization", x, scale, bias, mean, abs(variance))
    assert_matches_onnxruntime(
        "BatchNormalization", x, scale, bias, mean, abs(variance), training_mode=1, momentum=0.7, outputs=3
    )
    assert_matches_onnxruntime("InstanceNormalization", x, scale, bias, epsilon=0.01)
    composites = [("GroupNormalization", [scale, bias], {"num_groups": 2})]
    composites.append(("MeanVarianceNormalization", [], {"axes": [0, len(shape) - 1]}))
    for axis in (0, 1, -1):
        gamma, beta = draw(2, shape[axis:], shape[axis:])
        composites.append(("LayerNormalization", [gamma, beta], {"axis": axis, "outputs": 3, "epsilon": 0.1}))
        composites.append(("RMSNormalization", [gamma], {"axis": axis}))
        assert_matches_onnxruntime("LpNormalization", x, axis=axis, p=1 + axis % 2)
    for op, parameters, attributes in composites:
        assert_matches_onnxruntime(op, x, *parameters, rtol=1e-4, atol=1e-5, **attributes)
        body = run_function_body(op, x, *parameters, **attributes)
        assert_same(run(op, x, *parameters, **attributes), body, 1e-4, 1e-5)
        assert bound_fault(body, op, x, *parameters, **attributes) is None


def test_old_batch_normalization_modes():
    x, scale, bias, mean, variance = draw(3, (4, 2, 3), *[(2, 3)] * 4, dtype=np.float64)
    inputs = [x, scale, bias, mean, abs(variance)]
    inferred = (x - mean) / np.sqrt(abs(variance) + EPSILON) * scale + bias
    assert_same(run("BatchNormalization", *inputs, spatial=0, opset=7), inferred, 1e-12)
    assert_same(run("BatchNormalization", *inputs, spatial=0, is_test=1, opset=6), inferred, 1e-12)
    trained = [standardized(x, 0) * scale + bias, (mean + x.mean(0)) / 2, (abs(variance) + x.var(0)) / 2]
    for opset in (6, 7):
        got = run("BatchNormalization", *inputs, spatial=0, momentum=0.5, opset=opset, outputs=5)
        assert_same(got, [*trained, x.mean(0), x.var(0)], 1e-12)


def test_scale_and_bias_broadcast_over_leading_axes_too():
    x, scale, bias = draw(4, (2, 3, 4), (2, 1, 1), (3, 4), dtype=np.float64)
    assert_same(run("LayerNormalization", x, scale, bias), standardized(x, 2) * scale + bias, 1e-12)
    assert run("RMSNormalization", x, np.ones(4, np.float16)).dtype == np.float16


def test_groups_had_one_scale_each_before_opset_21():
    x, scale, bias = draw(5, (2, 4, 3), 2, 2)
    want = run("GroupNormalization", x, scale.repeat(2), bias.repeat(2), num_groups=2)
    assert_same(run("GroupNormalization", x, scale, bias, num_groups=2, opset=18), want)


@pytest.mark.parametrize("x", [[1e15, 1e15 + 0.125], [-1e300, 1e300], [-1.7e308, 1.7e308], [1e-300, 3e-300]])
def test_neither_offset_nor_magnitude_matters(x):
    assert_same(run("LayerNormalization", np.array(x), np.ones(2), epsilon=0.0), np.array([-1.0, 1.0]), 1e-15)


def test_extreme_and_constant_lanes():
    for size in (1e-300, 4e307):
        assert_same(run("LpNormalization", np.array([3, -4]) * size), np.array([0.6, -0.8]), 1e-15)
        assert_same(run("LpNormalization", np.array([4, -4]) * size, p=1), np.array([0.5, -0.5]))
    assert_same(run("LpNormalization", np.zeros(2)), np.zeros(2))
    assert_same(run("MeanVarianceNormalization", np.full(3, 0.1), axes=[0]), np.zeros(3))
    assert_same(run("LayerNormalization", np.full(3, 1e308), np.ones(3)), np.zeros(3))
    assert_same(run("LRN", np.array([[1e200]]), size=1, alpha=1.0), np.array([[1e-100]]), 1e-14)
    (_, mean), notes = run_with_notes("LayerNormalization", np.zeros((2, 0)), np.zeros(0), outputs=2)
    assert (np.isnan(mean).tolist(), notes[0][0]) == ([[True], [True]], "unspecified")


def local_response(x, size, shift=0):
    before, after = (size - 1) // 2 - shift, size // 2 + shift
    sums = [(x[:, max(c - before, 0) : c + after + 1] ** 2).sum(1) for c in range(x.shape[1])]
    return x / (2 + x.dtype.type(0.5 / size) * np.stack(sums, 1)) ** x.dtype.type(0.75)


@pytest.mark.parametrize("size", [1, 2, 4, 5, 7, 30, 2**62])
def test_lrn_windows(size):
    (x,) = draw(6, (2, 9, 3), dtype=np.float64)
    assert_same(run("LRN", x, size=size, alpha=0.5, bias=2.0), local_response(x, size), 1e-14)


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "message"),
    [
        ("BatchNormalization", [(2, 3), 3, 3, 3, 2], {}, "input 4 has shape"),
        ("BatchNormalization", [(2, 3), 3, 3, 3, 3], {"outputs": 3}, "only training mode"),
        ("InstanceNormalization", [3, 3, 3], {}, "rank of 2"),
        ("GroupNormalization", [(2, 3), 3, 3], {"num_groups": 2}, "3 channels into 2"),
        ("GroupNormalization", [(2, 3), 3, 3], {"num_groups": 0}, "3 channels into 0"),
        ("LayerNormalization", [(2, 3), 2], {}, "does not broadcast"),
        ("LpNormalization", [3], {"p": 3}, "not 1 or 2"),
        ("LRN", [(2, 3)], {"size": 0}, "positive"),
    ],
)
def test_errors(op, shapes, attributes, message):
    with pytest.raises(onnx_assay.InvalidError, match=message):
        run(op, *draw(7, *shapes), **attributes)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_bounds_admit_usual_formulas_and_catch_a_wrong_epsilon(dtype):
    x, scale, bias, mean, variance = draw(8, (4, 32, 32), 32, 32, 32, 32, dtype=dtype)
    variance = abs(variance)
    wide, gamma, beta, centre, spread = (value.astype(np.float32) for value in (x, scale, bias, mean, variance))

    def faults(epsilon):
        slope = gamma / np.sqrt(spread + np.float32(epsilon))
        folded = wide * slope[:, None] + (beta - centre * slope)[:, None]
        z = standardized(wide, 2, epsilon)
        root = np.sqrt((wide * wide).mean(2, keepdims=True) + np.float32(epsilon))
        return [
            bound_fault(folded.astype(dtype), "BatchNormalization", x, scale, bias, mean, variance),
            bound_fault((z * gamma[:, None] + beta[:, None]).astype(dtype), "InstanceNormalization", x, scale, bias),
            bound_fault((z * gamma + beta).astype(dtype), "LayerNormalization", x, scale, bias),
            bound_fault(z.astype(dtype) * scale + bias, "LayerNormalization", x, scale, bias),
            bound_fault((wide / root).astype(dtype) * scale, "RMSNormalization", x, scale),
        ]

    assert faults(EPSILON) == [None] * 5
    assert all(faults(100 * EPSILON))
    for shift in (0, 1):
        fault = bound_fault(local_response(wide, 5, shift).astype(dtype), "LRN", x, size=5, alpha=0.5, bias=2.0)
        assert bool(fault) == bool(shift)


def test_a_long_row_far_from_zero_is_still_judged():
    x, scale = draw(0, (2, 4096))[0] + 30, np.ones(4096, np.float32)
    right = standardized(x, -1).astype(np.float32)
    assert bound_fault(right, "LayerNormalization", x, scale) is None
    assert bound_fault(right * 0, "LayerNormalization", x, scale)
    assert bound_fault(right * np.nan, "LayerNormalization", x, scale)


@pytest.mark.parametrize("offset", [0, 1000])
def test_mean_variance_normalization_29_takes_an_epsilon_and_two_passes(offset):
    x = draw(5, (4, 3, 5, 6))[0] + np.float32(offset)
    node, settings = ("MeanVarianceNormalization", x), {"epsilon": 0.25, "opset": 29}

    def formula(x, variance):
        return (x - x.mean((0, 2, 3), keepdims=True)) / (np.sqrt(variance) + x.dtype.type(0.25))

    wide = x.astype(np.float64)
    want = formula(wide, wide.var((0, 2, 3), keepdims=True))
    assert_same(run(*node, precision="double", **settings), want, atol=1e-12)
    assert bound_fault(formula(x, x.var((0, 2, 3), keepdims=True)), *node, **settings) is None
    one_pass = (x * x).mean((0, 2, 3), keepdims=True) - x.mean((0, 2, 3), keepdims=True) ** 2
    assert (bound_fault(formula(x, one_pass), *node, **settings) is None) == (offset == 0)
    assert bound_fault(run(*node, opset=29), *node, **settings)


def test_rms_normalization_may_round_its_first_stage_to_the_type_of_the_scale():
    x, scale = draw(6, (40, 50), 50)
    scale = scale.astype(np.float16)
    normalized = x / np.sqrt((x * x).mean(-1, keepdims=True) + np.float32(EPSILON))
    assert bound_fault(normalized.astype(np.float16) * scale, "RMSNormalization", x, scale) is None

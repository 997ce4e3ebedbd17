import numpy as np
import pytest
from one_node import assert_same, bound_fault, run, run_onnxruntime, run_with_notes

VENDOR = {"domain": "com.microsoft"}


def codes(rng, dtype, shape=()):
    """Small enough for onnxruntime's AVX2 kernels, which saturate pairs of products."""
    return np.asarray(rng.integers(*((-64, 64) if dtype == np.int8 else (0, 128)), shape), dtype)


def scales(rng, shape=(), size=0.05):
    return np.asarray(size * rng.uniform(0.5, 2, shape), np.float32)


def centred(values, zero):
    return values.astype(np.float64) - (0 if zero is None else zero)


def check(want, op, *inputs, **attributes):
    """`want` is a plain formula's result. onnxruntime must pass, and a result that is a little off must fail."""
    got = run(op, *inputs, **VENDOR, **attributes)
    assert_same(got, want.astype(got.dtype), rtol=2e-7 if got.dtype.kind == "f" else 0)
    assert (
        bound_fault(run_onnxruntime(op, *inputs, **VENDOR, **attributes), op, *inputs, **VENDOR, **attributes) is None
    )
    off = got * np.float32(1.00001) if got.dtype.kind == "f" else got ^ 1
    assert bound_fault(off, op, *inputs, **VENDOR, **attributes)


@pytest.mark.parametrize("seed", range(16))
def test_qgemm(seed):
    rng = np.random.default_rng(seed)
    left, right = [(np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8)][seed % 3]
    m, k, n = rng.integers(2, 20, 3)
    a, b, per_column = codes(rng, left, (m, k)), codes(rng, right, (k, n)), [(), (n,)][rng.integers(2)]
    of_a, of_b = (scales(rng), codes(rng, left)), (scales(rng, per_column), codes(rng, right, per_column))
    c = rng.integers(-999, 999, [(), (n,), (m, 1), (m, n)][seed % 4], np.int32) if seed % 5 else None
    attributes = {"transA": int(rng.integers(2)), "transB": int(rng.integers(2)), "alpha": [1.0, -0.75][seed % 2]}
    sums = centred(a, of_a[1]) @ centred(b, of_b[1]) + (0 if c is None else c)
    want, of_y = sums * attributes["alpha"] * of_a[0] * of_b[0], ()
    if seed >= 8:
        of_y = scales(rng, size=0.5), codes(rng, left)
        want = np.clip(np.rint(want / of_y[0]) + of_y[1], np.iinfo(left).min, np.iinfo(left).max)
    a, b = (x.T.copy() if attributes[name] else x for x, name in ((a, "transA"), (b, "transB")))
    check(want, "QGemm", a, *of_a, b, *of_b, c, *of_y, **attributes)


def right_operand(rng, seed, k):
    """B, its scale and zero point, a bias, and the values for which B stands."""
    dtype, n, batch = [np.uint8, np.int8][seed % 2], rng.integers(21, 30), (2,) if seed % 4 == 3 else ()
    b, parameters = codes(rng, dtype, (*batch, k, n)), () if seed % 3 == 0 else (2, 1, n) if batch else (n,)
    scale, zero = scales(rng, parameters), codes(rng, dtype, parameters) if seed % 5 else None
    return b, scale, zero, rng.normal(size=n).astype(np.float32) if seed % 4 < 2 else None, centred(b, zero) * scale


@pytest.mark.parametrize("seed", range(12))
def test_mat_mul_integer_to_float(seed):
    rng = np.random.default_rng(seed)
    b, b_scale, b_zero, bias, weights = right_operand(rng, seed, 17)
    dtype = np.int8 if seed % 4 == 1 else np.uint8
    a, a_scale, a_zero = codes(rng, dtype, (2, 5, 17)), scales(rng), codes(rng, dtype)
    want = centred(a, a_zero) * a_scale @ weights + (0 if bias is None else bias)
    check(want, "MatMulIntegerToFloat", a, b, a_scale, b_scale, a_zero, b_zero, bias)
    if b_scale.ndim:
        check(want, "MatMulIntegerToFloat", a, b, b_scale, a_scale, a_zero, b_zero, bias)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("shape", [(4,), (3, 1)])
def test_parameters_for_each_column_or_row_of_a(dtype, shape):
    rng = np.random.default_rng(0)
    a, b, bias = codes(rng, np.uint8, (3, 4)), codes(rng, np.int8, (4, 5)), rng.normal(size=5).astype(dtype)
    scale, zero = scales(rng, shape).astype(dtype), codes(rng, np.uint8, shape)
    inputs = a, b, scale, dtype(0.25), zero, None, bias
    want = centred(a, zero) * scale @ b * 0.25 + bias
    assert_same(run("MatMulIntegerToFloat", *inputs, precision="double", **VENDOR), want, rtol=1e-14)
    assert bound_fault(want.astype(dtype), "MatMulIntegerToFloat", *inputs, **VENDOR) is None


def test_a_list_of_scales_that_fits_both_operands_is_noted():
    inputs = np.uint8([[1, 2]]), np.ones((2, 2), np.uint8), np.float32([1, 10]), np.float32(1)
    got, notes = run_with_notes("MatMulIntegerToFloat", *inputs, **VENDOR)
    assert_same(got, run_onnxruntime("MatMulIntegerToFloat", *inputs, **VENDOR))
    assert any("fits both" in message for _, _, message in notes)


@pytest.mark.parametrize("seed", range(12))
def test_dynamic_quantize_mat_mul(seed):
    rng = np.random.default_rng(seed)
    b, b_scale, b_zero, bias, weights = right_operand(rng, seed, 40)
    if b.dtype == np.int8:
        b, weights = b // 2, centred(b // 2, b_zero) * b_scale
    a = (rng.normal(size=(2, 5, 40)) + [0, 5, -5][seed % 3]).astype(np.float32)
    low, high = min(a.min(), 0), max(a.max(), 0)
    scale = np.float32(high - low) / np.float32(255)
    zero = np.rint(-low / scale)
    steps = np.clip(np.rint(a / scale) + zero, 0, 255).astype(np.float64) - zero
    want = steps * scale @ weights + (0 if bias is None else bias)
    check(want, "DynamicQuantizeMatMul", a, b, b_scale, b_zero, bias)


def test_a_dynamic_code_may_differ_only_on_a_tie():
    inputs = np.float32([[255, 2.5, 7.25]]), np.eye(3, dtype=np.uint8), np.float32(1)
    for got, is_right in (([255, 2, 7], True), ([255, 3, 7], True), ([255, 2, 8], False), ([255, 2.5, 7.25], False)):
        assert (bound_fault(np.float32([got]), "DynamicQuantizeMatMul", *inputs, **VENDOR) is None) == is_right


def test_dynamic_quantization_of_zeros_leaves_the_bias():
    inputs = np.zeros((1, 2), np.float32), np.ones((2, 2), np.int8), np.float32(1), None, np.float32([3, 4])
    assert_same(run("DynamicQuantizeMatMul", *inputs, **VENDOR), np.float32([[3, 4]]))
    assert bound_fault(np.float32([[0, 0]]), "DynamicQuantizeMatMul", *inputs, **VENDOR)


@pytest.mark.parametrize("channels_last", [0, 1])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_qlinear_conv(channels_last, dtype):
    rng = np.random.default_rng(0)
    x, w, bias = codes(rng, dtype, (2, 4, 7, 6)), codes(rng, np.int8, (5, 4, 3, 2)), np.int32([9, -900, 0, 50, 7])
    of_x, w_scale, of_y = (scales(rng), codes(rng, dtype)), scales(rng, 5), (scales(rng, size=1), dtype(50))
    windows = np.lib.stride_tricks.sliding_window_view(centred(x, of_x[1]), (3, 2), (2, 3))[:, :, ::2]
    sums = np.einsum("nchwij,mcij->nhwm", windows, w.astype(np.float64)) + bias
    want = np.clip(np.rint(sums * of_x[0] * w_scale / of_y[0]) + 50, np.iinfo(dtype).min, np.iinfo(dtype).max)
    x, want = (x.transpose(0, 2, 3, 1).copy(), want) if channels_last else (x, want.transpose(0, 3, 1, 2))
    inputs = x, *of_x, w, w_scale, np.int8(0), *of_y, bias
    check(want, "QLinearConv", *inputs, strides=[2, 1], channels_last=channels_last)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_quantize_and_dequantize(dtype, axis):
    rng = np.random.default_rng(0)
    x, shape = rng.normal(0, 9, (4, 4)).astype(np.float32), {None: (), 0: (4, 1), -1: (4,)}[axis]
    scale, zero = scales(rng, shape), codes(rng, dtype, shape)
    parameters = [p.ravel() if shape else p for p in (scale, zero)]
    q = np.clip(np.rint(x / scale) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    check(q, "QuantizeLinear", x, *parameters, axis=axis)
    check(centred(q, zero) * scale, "DequantizeLinear", q, *parameters, axis=axis)

import ml_dtypes
import numpy as np
import pytest
from one_node import assert_same, run, run_function_body, run_onnxruntime, run_with_notes
from onnx import TensorProto

from onnx_assay.errors import AssayError

ONE = np.float32(1)
VENDOR = {"domain": "com.microsoft"}


def codes(rng, dtype, shape=()):
    limits = ml_dtypes.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max + 1, shape)).astype(dtype)


def scales(rng, shape=(), size=0.05):
    return np.asarray(size * rng.uniform(0.5, 2, shape), np.float32)


def assert_equals_onnxruntime(op, *inputs, **rest):
    assert_same(run(op, *inputs, **rest), run_onnxruntime(op, *inputs, **rest))


@pytest.mark.parametrize("seed", range(36))
def test_each_granularity_agrees_with_onnxruntime(seed):
    rng = np.random.default_rng(seed)
    dtype = [np.uint8, np.int8, np.uint16, np.int16][seed % 4]
    x = rng.normal(0, 4, rng.integers(2, 7, rng.integers(2, 5))).astype(np.float32)
    axis, block = rng.integers(-x.ndim, x.ndim), rng.integers(1, 5)
    blocked = list(x.shape)
    blocked[axis] = -(-x.shape[axis] // block)
    shape, attributes = [((), {}), (x.shape[axis], {"axis": axis}), (blocked, {"axis": axis, "block_size": block})][
        seed % 3
    ]
    scale, zero = scales(rng, shape), codes(rng, dtype, shape)
    assert_equals_onnxruntime("QuantizeLinear", x, scale, zero, **attributes)
    assert_equals_onnxruntime("DequantizeLinear", codes(rng, dtype, x.shape), scale, zero, **attributes)


@pytest.mark.parametrize(
    "dtype", [ml_dtypes.int2, ml_dtypes.uint2, ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint16]
)
def test_ties_go_to_even_before_the_zero_point_is_added(dtype):
    limits, zero = ml_dtypes.iinfo(dtype), np.array(1).astype(dtype)
    y = run("QuantizeLinear", np.float32([0.5, -0.5, -1, np.inf, -1e30]), ONE, zero)
    assert y.astype(int).tolist() == [1, 1, 0, limits.max, limits.min]
    assert_same(run("DequantizeLinear", y, np.float16(0.5), zero)[:3], np.float16([0, 0, -0.5]))


@pytest.mark.parametrize("precision", ["declared", "double"])
def test_the_quotient_is_rounded_as_the_model_says(precision):
    # 2049 is no float16.
    x, scale = np.float32([2049]), np.float16(1)
    common = {"output_dtype": TensorProto.INT16, "precision": precision}
    assert run("QuantizeLinear", x, scale, **common).item() == 2048
    assert run("QuantizeLinear", x, ONE, **common).item() == 2049
    assert run("QuantizeLinear", np.int32([2**24 + 1]), np.int32(2**25), **common).item() == 1


def test_floating_codes():
    x, zero = np.float32([1000, -0.6, np.nan]), np.zeros((), ml_dtypes.float8_e4m3fn)
    for saturate, first in [(1, 448), (0, np.nan)]:
        y = run("QuantizeLinear", x, np.float32(2), zero, saturate=saturate)
        assert_same(run("DequantizeLinear", y, np.float32(2)), 2 * np.float32([first, -0.3125, np.nan]))
    minus_zero = run("QuantizeLinear", np.float32(-0.0), ONE, output_dtype=TensorProto.FLOAT8E5M2)
    assert np.signbit(run("DequantizeLinear", minus_zero, ONE))
    power = np.float32(4).astype(ml_dtypes.float8_e8m0fnu)
    assert run("QuantizeLinear", np.float32(13), power).item() == 3
    assert_same(run("DequantizeLinear", np.uint8(3), power, output_dtype=TensorProto.FLOAT16), np.float16(12))


def test_a_quotient_that_overflows_saturates_in_every_version():
    zero = np.zeros((), ml_dtypes.float8_e4m3fnuz)
    y = run("QuantizeLinear", np.float32([3e38, -np.inf]), np.float32(0.5), zero, opset=19)
    assert y.astype(np.float32).tolist() == [240, -240]


def test_nan_is_quantized_to_the_zero_point():
    y, notes = run_with_notes("QuantizeLinear", np.float32([np.nan]), ONE, np.uint8(7))
    assert (y.item(), notes[0][0]) == (7, "unspecified")


@pytest.mark.parametrize("seed", range(12))
def test_dynamic_quantization(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(seed % 3 * 5 - 5, 1, rng.integers(1, 6000)).astype(np.float32)
    assert_equals_onnxruntime("DynamicQuantizeLinear", x, outputs=3)
    assert_same(
        run("DynamicQuantizeLinear", x, outputs=3), run_function_body("DynamicQuantizeLinear", x, outputs=3, opset=11)
    )


def test_dynamic_quantization_of_extreme_ranges():
    (y, scale, zero), notes = run_with_notes("DynamicQuantizeLinear", np.zeros(2, np.float32), outputs=3)
    assert (y.tolist(), scale, zero, notes) == ([0, 0], 1, 0, [])
    y, scale, zero = run("DynamicQuantizeLinear", np.float32([-85, 170]) * np.float32(1.5 * 2.0**120), outputs=3)
    assert (y.tolist(), scale, zero) == ([0, 255], 1.5 * 2.0**120, 85)


@pytest.mark.parametrize(
    ("left", "right"),
    [((5,), (5,)), ((5,), (2, 5, 3)), ((2, 4, 5), (5,)), ((4, 5), (5, 3)), ((2, 1, 4, 5), (3, 5, 2)), ((4, 0), (0, 3))],
)
def test_matrix_products_per_row_and_per_column(left, right):
    rng = np.random.default_rng(0)
    a, b = codes(rng, np.uint8, left), codes(rng, np.int8, right)
    rows = (*left[:-1], 1) if len(left) > 1 else ()
    columns = (*right[:-2], 1, right[-1]) if len(right) > 1 else ()
    a_zero, b_zero = codes(rng, np.uint8, rows), codes(rng, np.int8, columns)
    a_scale, b_scale = (np.asarray(2.0 ** rng.integers(-6, -3, shape), np.float32) for shape in (rows, columns))
    centred_a, centred_b = a.astype(np.int32) - a_zero, b.astype(np.int32) - b_zero
    real = (centred_a * a_scale) @ (centred_b * b_scale)
    if len(left) == 2:
        a_zero, a_scale, b_zero, b_scale = (p.ravel() for p in (a_zero, a_scale, b_zero, b_scale))
    assert_same(run("MatMulInteger", a, b, a_zero, b_zero), centred_a @ centred_b)
    y = run("QLinearMatMul", a, a_scale, a_zero, b, b_scale, b_zero, ONE, np.int8(3))
    assert_same(y, np.clip(np.rint(real) + 3, -128, 127).astype(np.int8))


def test_integer_sums_wrap_in_32_bits_and_quantized_ones_do_not():
    a, zero = np.full((1, 40000), 255, np.uint8), np.uint8(0)
    total = 40000 * 255 * 255
    assert run("MatMulInteger", a, a.T.copy()).item() == total - 2**32
    assert run("ConvInteger", a[None], a[None]).item() == total - 2**32
    assert run("QLinearMatMul", a, ONE, zero, a.T.copy(), ONE, zero, np.float32(2**24), zero).item() == 155


def test_matrix_product_of_float8_with_tiny_float16_scales():
    a, zero = np.float32([[1.5, -2]]).astype(ml_dtypes.float8_e4m3fn), np.zeros((), ml_dtypes.float8_e4m3fn)
    scale = np.float16(2**-14)
    y = run("QLinearMatMul", a, scale, zero, a.T.copy(), scale, zero, np.float16(2**-24), zero)
    assert y.astype(np.float32).item() == 6 / 16  # 6.25 is a tie


@pytest.mark.parametrize("seed", range(24))
def test_products_agree_with_onnxruntime(seed):
    rng = np.random.default_rng(seed)
    rank, group = rng.integers(1, 4), rng.integers(1, 3)
    maps, channels = group * rng.integers(1, 7), rng.integers(1, 4)
    x = codes(rng, np.uint8, (2, group * channels, *rng.integers(5, 8, rank)))
    w = codes(rng, np.uint8, (maps, channels, *rng.integers(1, 4, rank)))
    window = {
        "strides": rng.integers(1, 3, rank),
        "dilations": rng.integers(1, 3, rank),
        "pads": rng.integers(0, 3, 2 * rank),
    }
    x_zero, w_zero, y_zero = (codes(rng, np.uint8) for _ in range(3))
    assert_equals_onnxruntime("ConvInteger", x, w, x_zero, w_zero, group=group, **window)
    bias = rng.integers(-9999, 9999, maps, np.int32) if seed % 2 else None
    inputs = [x, scales(rng), x_zero, w, scales(rng, maps if seed % 3 else ()), w_zero, scales(rng, size=2), y_zero]
    assert_equals_onnxruntime("QLinearConv", *inputs, bias, group=group, **window)
    inputs[3:5] = codes(rng, np.uint8, (x.shape[-1], 4)), scales(rng)
    assert_equals_onnxruntime("QLinearMatMul", *inputs)


def test_convolution_with_a_zero_point_for_each_map_pads_with_the_zero_point():
    x, w = np.uint8([[[10, 13]]]), np.int8([[[1, 2]], [[5, 7]]])
    y = run("ConvInteger", x, w, np.uint8(9), np.int8([0, 4]), pads=[1, 0])
    assert_same(y, np.int32([[[2, 9], [3, 13]]]))


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("QLinearAdd", {}),
        ("QLinearMul", {}),
        ("QLinearSigmoid", {}),
        ("QLinearLeakyRelu", {}),
        ("QLinearLeakyRelu", {"alpha": 0.3}),
        ("QLinearGlobalAveragePool", {"channels_last": 0}),
        ("QLinearGlobalAveragePool", {"channels_last": 1}),
        ("QLinearAveragePool", {"kernel_shape": [2, 3], "pads": [1, 0, 1, 2], "count_include_pad": 1}),
        ("QLinearAveragePool", {"kernel_shape": [3, 2], "strides": [2, 2], "ceil_mode": 1, "channels_last": 1}),
    ],
)
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_vendor_operators_agree_with_onnxruntime(op, attributes, dtype):
    rng = np.random.default_rng(1)
    inputs = [codes(rng, dtype, (2, 4, 5, 6)), scales(rng, size=0.02), codes(rng, dtype)]
    if op in ("QLinearAdd", "QLinearMul"):
        inputs += [codes(rng, dtype, (5, 1)), scales(rng, size=0.02), dtype(3)]
    inputs += [scales(rng, size=0.03), dtype(100)]
    assert_equals_onnxruntime(op, *inputs, **VENDOR, **attributes)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("QuantizeLinear", (np.ones((2, 3), "f"), np.ones(2, "f")), {}, "does not fit axis 1"),
        ("QuantizeLinear", (np.ones((2, 5), "f"), np.ones((2, 2), "f")), {"block_size": 2}, "blocks of 2"),
        ("QuantizeLinear", (ONE, ONE, np.int8(0)), {"output_dtype": TensorProto.UINT8}, "contradicts"),
        ("QuantizeLinear", (ONE, ONE), {"output_dtype": TensorProto.INT64}, "cannot quantize"),
        ("DequantizeLinear", (np.int8(1), ONE.astype(ml_dtypes.float8_e8m0fnu)), {}, "output_dtype"),
        ("MatMulInteger", (np.ones((2, 3), "B"), np.ones((3, 2), "B"), np.ones((1, 3), "B")), {}, "each row"),
        ("ConvInteger", (np.ones((1, 1, 3), "B"), np.ones((2, 1, 1), "B"), None, np.ones(3, "B")), {}, "w_zero_point"),
        ("QLinearAdd", (np.int8(1), ONE, None, np.uint8(1), ONE, None, ONE), VENDOR, "type"),
        ("QLinearSigmoid", (np.int8(1), ONE, np.uint8(0), ONE), VENDOR, "type"),
        ("QLinearSigmoid", (np.int8(1), ONE, None, ONE, None, ONE), VENDOR, "at most"),
        ("QLinearSigmoid", (np.int8(1), ONE), VENDOR, "needs 4"),
        ("QLinearLeakyRelu", (np.int8(1), ONE, None, ONE), {**VENDOR, "alhpa": 0.5}, "does not have it"),
    ],
)
def test_errors(op, inputs, attributes, message):
    with pytest.raises(AssayError, match=message):
        run(op, *inputs, **attributes)


def test_a_single_scale_with_several_axes_is_a_deviation():
    codes, notes = run_with_notes("QuantizeLinear", np.float32([[2, 4]]), np.float32([[2]]))
    assert_same(codes, np.uint8([[1, 2]]))
    assert [kind for kind, _, _ in notes] == ["deviation"]

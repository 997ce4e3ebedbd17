"""The Gelus of com.microsoft, and the activations that FusedConv and FusedGemm end in."""

import math

import ml_dtypes
import numpy as np
import pytest
from one_node import assert_same, bound_fault, run, run_onnxruntime

from onnx_assay.errors import AssayError

VENDOR = {"domain": "com.microsoft"}
erf = np.vectorize(math.erf)


def gelu(x):
    return x * (1 + erf(x / math.sqrt(2))) / 2


def fast_gelu(x):
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


GELUS = [
    ("Gelu", False, {}, gelu),
    ("BiasGelu", True, {}, gelu),
    ("FastGelu", False, {}, fast_gelu),
    ("FastGelu", True, {}, fast_gelu),
    ("QuickGelu", False, {}, lambda x: x * sigmoid(float(np.float32(1.702)) * x)),
    ("QuickGelu", False, {"alpha": -0.5}, lambda x: x * sigmoid(-0.5 * x)),
]


@pytest.mark.parametrize(("op", "has_bias", "attributes", "formula"), GELUS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, ml_dtypes.bfloat16])
def test_gelus(op, has_bias, attributes, formula, dtype):
    rng = np.random.default_rng(0)
    inputs = [rng.normal(0, 2, shape).astype(dtype) for shape in [(3, 4, 37), (37,)][: 1 + has_bias]]
    x = sum(value.astype(np.float64) for value in inputs)
    assert_same(run(op, *inputs, precision="double", **VENDOR, **attributes), formula(x), rtol=1e-14, atol=1e-14)

    def fault(got):
        return bound_fault(got.astype(dtype), op, *inputs, **VENDOR, **attributes)

    assert fault(formula(x.astype(dtype).astype(np.float64))) is None
    assert fault(np.maximum(x, 0))
    if dtype in (np.float32, np.float16):
        assert fault(run_onnxruntime(op, *inputs, **VENDOR, **attributes)) is None
    if dtype == np.float32:
        assert fault(fast_gelu(x) if formula is gelu else gelu(x))


def test_fast_gelu_may_have_the_constants_that_its_text_prints():
    x = np.linspace(-7, 7, 200)
    assert bound_fault(0.5 * x * (1 + np.tanh(0.797885 * x + 0.035677 * x**3)), "FastGelu", x, **VENDOR) is None
    assert bound_fault(0.5 * x * (1 + np.tanh(0.7979 * x + 0.0357 * x**3)), "FastGelu", x, **VENDOR)


# With the operators that onnxruntime's CPU provider runs it in.
ACTIVATIONS = [
    ("Relu", {}, lambda x: np.maximum(x, 0), "conv gemm"),
    ("Tanh", {}, np.tanh, "conv gemm"),
    ("Sigmoid", {}, sigmoid, "conv gemm"),
    ("LeakyRelu", {"alpha": 0.25}, lambda x: np.where(x < 0, x / 4, x), "conv gemm"),
    ("HardSigmoid", {"alpha": 0.25, "beta": 0.375}, lambda x: np.clip(x / 4 + 0.375, 0, 1), "conv gemm"),
    ("Clip", {"min": -1.0, "max": 0.5}, lambda x: np.clip(x, -1, 0.5), "conv"),
    ("Elu", {"alpha": 0.5}, lambda x: np.where(x < 0, np.expm1(x) / 2, x), "gemm"),
    ("Selu", {"alpha": 0.5, "gamma": 3.0}, lambda x: 3 * np.where(x < 0, np.expm1(x) / 2, x), "gemm"),
    ("Softplus", {}, lambda x: np.logaddexp(x, 0), "gemm"),
    ("Softsign", {}, lambda x: x / (1 + abs(x)), "gemm"),
    ("ThresholdedRelu", {"alpha": 0.5}, lambda x: x * (x > 0.5), "gemm"),
    ("ScaledTanh", {"alpha": 2.0, "beta": 0.5}, lambda x: 2 * np.tanh(x / 2), "gemm"),
    ("ParametricSoftplus", {"alpha": 2.0, "beta": 0.5}, lambda x: 2 * np.logaddexp(x / 2, 0), "gemm"),
    ("HardSwish", {}, lambda x: x * np.clip(x / 6 + 0.5, 0, 1), ""),
    ("Silu", {}, lambda x: x * sigmoid(x), ""),
    ("QuickGelu", {"alpha": 1.5}, lambda x: x * sigmoid(1.5 * x), ""),
    ("Erf", {}, erf, ""),
    ("Gelu", {}, gelu, ""),
    ("Gelu", {"approximate": 1.0}, fast_gelu, ""),
    ("FastGelu", {}, fast_gelu, ""),
]


def check(sums, formula, on_onnxruntime, op, *inputs, **attributes):
    dtype = inputs[0].dtype
    assert_same(run(op, *inputs, precision="double", **VENDOR, **attributes), formula(sums), atol=1e-13)

    def fault(got):
        return bound_fault(got.astype(dtype), op, *inputs, **VENDOR, **attributes)

    assert fault(formula(sums.astype(dtype).astype(np.float64))) is None
    assert fault(formula(sums * (1.0002 if dtype == np.float32 else 1.02)))
    if on_onnxruntime and dtype == np.float32:
        assert fault(run_onnxruntime(op, *inputs, **VENDOR, **attributes)) is None


@pytest.mark.parametrize(("name", "parameters", "formula", "providers"), ACTIVATIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_fused_conv(name, parameters, formula, providers, dtype):
    rng = np.random.default_rng(len(name))
    x, w, b, z = (rng.normal(0, 0.6, s).astype(dtype) for s in ((2, 3, 7, 6), (4, 3, 3, 2), 4, (2, 4, 3, 5)))
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(np.float64), (3, 2), (2, 3))[:, :, ::2]
    sums = np.einsum("nchwij,mcij->nmhw", windows, w.astype(np.float64))
    attributes = {"activation": name, "activation_params": list(parameters.values()) or None, "strides": [2, 1]}
    check(sums, formula, "conv" in providers, "FusedConv", x, w, **attributes)
    check(sums + b[:, None, None] + z, formula, "conv" in providers, "FusedConv", x, w, b, z, **attributes)


@pytest.mark.parametrize(("name", "parameters", "formula", "providers"), [a for a in ACTIVATIONS if "gemm" in a[3]])
def test_fused_gemm(name, parameters, formula, providers):
    rng = np.random.default_rng(len(name))
    a, b, c = (rng.normal(size=shape).astype(np.float32) for shape in ((9, 7), (11, 9), 11))
    attributes = {f"activation_{key}": value for key, value in parameters.items()}
    attributes |= {"activation": name, "transA": 1, "transB": 1, "alpha": 0.5, "beta": -2.0}
    check(a.T.astype(np.float64) @ b.T / 2 - 2 * c, formula, True, "FusedGemm", a, b, c, **attributes)


def test_fused_gemm_of_integers_is_exact():
    inputs = np.int64([[2**60 + 1]]), np.int64([[1, -1]])
    assert_same(run("FusedGemm", *inputs, activation="Relu", **VENDOR), np.int64([[2**60 + 1, 0]]))


@pytest.mark.parametrize("flags", range(16))
def test_fused_mat_mul(flags):
    rng = np.random.default_rng(flags)
    attributes = {name: flags >> i & 1 for i, name in enumerate(["transA", "transB", "transBatchA", "transBatchB"])}
    a, b = (rng.normal(size=shape).astype(np.float32) for shape in ((2, 3, 4, 5), (2, 3, 5, 6)))

    def stored(x, name):
        x = x.swapaxes(-1, -2) if attributes[f"trans{name}"] else x
        return np.ascontiguousarray(np.moveaxis(x, -2, 0) if attributes[f"transBatch{name}"] else x)

    alpha = [1.0, 0.375][flags % 3 > 0]
    inputs = stored(a, "A"), stored(b, "B")
    check(a.astype(np.float64) @ b * alpha, lambda x: x, True, "FusedMatMul", *inputs, alpha=alpha, **attributes)


def test_a_vector_is_its_own_transpose():
    inputs = np.float32([1, 2]), np.float32([[1, 2], [3, 4]])
    assert_same(run("FusedMatMul", *inputs, transA=1, transB=1, **VENDOR), np.float32([5, 11]))


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "message"),
    [
        ("BiasGelu", [(2, 3), (2,)], {}, "does not fit the last axis"),
        ("FusedConv", [(1, 1, 2), (1, 1, 1)], {"activation": "Mish"}, "not an activation"),
        ("FusedConv", [(1, 1, 2), (1, 1, 1)], {"activation": "Clip", "activation_params": [0.0]}, "takes 2"),
        ("FusedConv", [(1, 1, 2), (1, 1, 1), (1,), (2, 1, 2)], {}, "input 'Z'"),
        ("FusedMatMul", [(2, 2), (2, 2)], {"transBatchA": 1}, "no batch axis"),
    ],
)
def test_errors(op, shapes, attributes, message):
    with pytest.raises(AssayError, match=message):
        run(op, *(np.ones(shape, np.float32) for shape in shapes), **VENDOR, **attributes)


def test_integers_cannot_be_scaled():
    with pytest.raises(AssayError, match="not defined for int16"):
        run("FusedMatMul", np.int16([[1]]), np.int16([[2]]), alpha=0.5, **VENDOR)

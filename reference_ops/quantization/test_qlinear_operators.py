import numpy as np
import pytest
from one_node import assert_same, bound_fault, run, run_onnxruntime

from onnx_assay.errors import AssayError

VENDOR = {"domain": "com.microsoft"}
ONE = np.float32(1)


class Operand:
    def __init__(self, rng, dtype, shape=(), size=0.02):
        self.limits = np.iinfo(dtype)
        self.codes = np.asarray(rng.integers(self.limits.min, self.limits.max + 1, shape), dtype)
        self.parameters = [np.float32(size * rng.uniform(0.5, 2)), dtype(self.limits.min + rng.integers(90, 160))]
        self.inputs = [self.codes, *self.parameters]
        self.real = (self.codes.astype(np.float64) - self.parameters[1]) * self.parameters[0]

    def quantize(self, real):
        steps = np.rint(real / self.parameters[0]) + self.parameters[1]
        return np.clip(steps, self.limits.min, self.limits.max).astype(self.codes.dtype)


def check(want, op, *inputs, **attributes):
    """The plain formula and onnxruntime both pass, and one code that is off by one fails."""

    def fault(got):
        return bound_fault(got, op, *inputs, **VENDOR, **attributes)

    got = run(op, *inputs, **VENDOR, **attributes)
    assert np.mean(got != want) < 0.01
    assert fault(want) is None
    assert fault(run_onnxruntime(op, *inputs, **VENDOR, **attributes)) is None
    want.flat[5] ^= 1
    assert fault(want)


@pytest.fixture(params=range(6))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture(params=[np.uint8, np.int8])
def dtype(request):
    return request.param


def test_elementwise(rng, dtype):
    a, b, y = Operand(rng, dtype, (4, 9, 16)), Operand(rng, dtype, (9, 1)), Operand(rng, dtype)
    check(y.quantize(a.real + b.real), "QLinearAdd", *a.inputs, *b.inputs, *y.parameters)
    check(y.quantize(a.real * b.real), "QLinearMul", *a.inputs, *b.inputs, *y.parameters)
    check(y.quantize(1 / (1 + np.exp(-a.real))), "QLinearSigmoid", *a.inputs, *y.parameters)
    check(y.quantize(np.maximum(a.real, a.real / 4)), "QLinearLeakyRelu", *a.inputs, *y.parameters, alpha=0.25)
    condition = rng.random((4, 1, 16)) < 0.5
    want = y.quantize(np.where(condition, a.real, b.real))
    check(want, "QLinearWhere", condition, *a.inputs, *b.inputs, *y.parameters)


def test_concat(rng, dtype):
    parts, y = [Operand(rng, dtype, (3, n, 20)) for n in (2, 1, 4)], Operand(rng, dtype)
    want = y.quantize(np.concatenate([part.real for part in parts], 1))
    check(want, "QLinearConcat", *y.parameters, *(value for part in parts for value in part.inputs), axis=-2)


@pytest.mark.parametrize(("opset", "axis", "axes"), [(13, None, 2), (13, 1, 1), (12, 1, (1, 2)), (11, None, 2)])
def test_softmax(rng, dtype, opset, axis, axes):
    x, y = Operand(rng, dtype, (6, 5, 7)), Operand(rng, dtype)
    y.parameters = [np.float32(1 / 256), dtype(y.limits.min)]
    want = y.quantize(np.exp(x.real) / np.exp(x.real).sum(axes, keepdims=True))
    check(want, "QLinearSoftmax", *x.inputs, *y.parameters, axis=axis, opset_=opset)


@pytest.mark.parametrize("channels_last", [0, 1])
def test_pooling(rng, dtype, channels_last):
    x, y = Operand(rng, dtype, (8, 20, 6, 5)), Operand(rng, dtype, size=0.01)

    def laid_out(array):
        return np.ascontiguousarray(np.moveaxis(array, 1, -1) if channels_last else array)

    inputs = laid_out(x.codes), *x.parameters, *y.parameters
    want = laid_out(y.quantize(x.real.mean((2, 3), keepdims=True)))
    check(want, "QLinearGlobalAveragePool", *inputs, channels_last=channels_last)
    # The last window of each axis hangs over the end.
    padded = np.pad(x.real, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 2), (2, 3))[:, :, ::2, ::2]
    attributes = {"kernel_shape": [3, 2], "strides": [2, 2], "ceil_mode": 1, "channels_last": channels_last}
    for counts_padding, means in enumerate([np.nanmean(windows, (4, 5)), np.nansum(windows, (4, 5)) / 6]):
        check(
            laid_out(y.quantize(means)), "QLinearAveragePool", *inputs, count_include_pad=counts_padding, **attributes
        )


def test_a_window_that_hangs_over_the_padding_has_two_readings():
    node = "QLinearAveragePool", np.uint8([[[100, 100, 100]]]), ONE, None, ONE
    attributes = {"kernel_shape": [2], "strides": [2], "ceil_mode": 1, "count_include_pad": 1, **VENDOR}
    assert_same(run(*node, **attributes), np.uint8([[[100, 50]]]))
    assert bound_fault(np.uint8([[[100, 50]]]), *node, **attributes) is None
    assert bound_fault(np.uint8([[[100, 75]]]), *node, **attributes)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ((ONE, np.uint8(0), np.uint8([1]), ONE), "scale and a zero point"),
        ((ONE, np.uint8(0), np.uint8([1]), ONE, np.int8(0)), "type of the quantized tensor"),
        ((ONE, np.uint8(0), np.uint8([1]), np.uint8(1), np.uint8(0)), "must have a floating-point type"),
    ],
)
def test_concat_errors(inputs, message):
    with pytest.raises(AssayError, match=message):
        run("QLinearConcat", *inputs, axis=0, **VENDOR)

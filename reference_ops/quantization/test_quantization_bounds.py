import numpy as np
import pytest
from one_node import bound_fault


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_either_neighbour_is_right_only_near_a_step(dtype):
    scale, zero = dtype(0.3), np.int8(0)
    x = (np.arange(-400, 400) / 4 * float(scale)).astype(dtype)
    for steps in (x / scale, x * (1 / scale), x.astype(np.float64) / float(scale)):
        assert bound_fault(np.rint(steps).astype(np.int8), "QuantizeLinear", x, scale, zero) is None
    assert bound_fault((x / scale).astype(np.int8), "QuantizeLinear", x, scale, zero)


def test_an_exact_tie_must_go_to_even_and_nan_may_go_anywhere():
    inputs = np.float32([1.25, np.nan]), np.float32(0.5)
    assert bound_fault(np.uint8([2, 77]), "QuantizeLinear", *inputs) is None
    assert bound_fault(np.uint8([3, 0]), "QuantizeLinear", *inputs)


def test_dequantization_of_bytes_is_correctly_rounded():
    x, scale = np.arange(1, 256, dtype=np.uint8), np.float32(0.3)
    assert bound_fault(x * scale, "DequantizeLinear", x, scale) is None
    assert bound_fault(np.nextafter(x * scale, np.float32(0)), "DequantizeLinear", x, scale)


def test_quantized_product():
    a, b = np.random.default_rng(0).integers(-30, 30, (2, 24, 24), np.int8)
    scale, zero = np.float32(0.05), np.int8(0)
    inputs = a, scale, zero, b, scale, zero, scale, np.int8(1)

    def product(terms):
        steps = (a[:, :terms].astype(np.int32) @ b[:terms]) * 0.05
        return np.clip(np.rint(steps + 1), -128, 127).astype(np.int8)

    assert bound_fault(product(24), "QLinearMatMul", *inputs) is None
    assert bound_fault(product(23), "QLinearMatMul", *inputs)


def test_zeros_have_a_dynamic_scale_of_one():
    x, codes, zero = np.zeros(3, np.float32), np.zeros(3, np.uint8), np.array(0, np.uint8)
    for scale, is_right in (1, True), (0, False), (1 / 255, False):
        fault = bound_fault([codes, np.array(scale, np.float32), zero], "DynamicQuantizeLinear", x, outputs=3)
        assert (fault is None) == is_right

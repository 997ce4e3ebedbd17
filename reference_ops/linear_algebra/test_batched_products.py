"""Gemm on any rank, and GroupedMatMul."""

import numpy as np
import pytest
from one_node import assert_same, bound_fault, run, run_with_notes

from onnx_assay import InvalidError


def whole(seed, *shapes, dtype=np.float32):
    """Small whole numbers, whose products are exact."""
    return [np.random.default_rng([seed, i]).integers(-9, 10, shape).astype(dtype) for i, shape in enumerate(shapes)]


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize(
    ("rows", "addend"),
    [((), ()), ((), (5,)), ((3,), (3, 1)), ((2, 3), (5,)), ((2, 3), (3, 5)), ((2, 1, 3), (2, 1, 1, 5)), ((0, 3), (1,))],
)
def test_gemm_keeps_the_leading_axes(rows, addend, transposed, dtype):
    a, b, c = whole(0, (*rows, 4), (4, 5), addend, dtype=dtype)
    given = [a.swapaxes(-1, -2) if rows else a, b.T] if transposed else [a, b]
    got = run("Gemm", *given, c, alpha=2.0, beta=-3.0, transA=transposed, transB=transposed, opset=29)
    assert_same(got, 2 * a @ b - 3 * c)


@pytest.mark.parametrize(
    ("shapes", "opset"), [([(2, 3, 4), (4, 5)], 28), ([(), (1, 5)], 29), ([(4,), (4, 5), (1, 5)], 29)], ids=str
)
def test_gemm_refuses_other_ranks(shapes, opset):
    with pytest.raises(InvalidError):
        run("Gemm", *whole(0, *shapes), opset=opset)


@pytest.mark.parametrize("alpha", [1.0, 2.0])
def test_a_beta_of_zero_hides_c_and_the_result_is_demanded(alpha):
    a, b = whole(1, (2, 3, 4), (4, 5))
    node, settings = ("Gemm", a, b, np.float32([np.nan])), {"alpha": alpha, "beta": 0.0, "opset": 29}
    got, notes = run_with_notes(*node, **settings)
    assert_same(got, alpha * a @ b)
    assert notes == []
    assert bound_fault(got + np.float32(0.01), *node, **settings)


@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize(("m", "s", "k", "n"), [(7, 3, 4, 5), (0, 2, 4, 5), (2, 0, 4, 5), (2, 2, 0, 5), (2, 2, 4, 0)])
def test_grouped_matmul_multiplies_each_row_by_its_groups(m, s, k, n, transposed):
    x, weights, bias = whole(2, (m, k), (4, k, n), (4, n))
    groups = np.random.default_rng(3).integers(0, 4, (m, s), np.int32)
    want = np.einsum("mk,mskn->msn", x, weights[groups])
    given = weights.swapaxes(1, 2) if transposed else weights
    assert_same(run("GroupedMatMul", x, given, groups, transB=transposed, opset=29), want)
    assert_same(run("GroupedMatMul", x, given, groups, bias, transB=transposed, opset=29), want + bias[groups])


@pytest.mark.parametrize("group", [-1, 4])
def test_a_group_index_does_not_count_from_the_end(group):
    with pytest.raises(InvalidError, match="out of range for 4 groups"):
        run("GroupedMatMul", *whole(2, (1, 3), (4, 3, 2)), np.int64([[group]]), opset=29)


def test_grouped_matmul_is_held_to_float32s_error():
    rng = np.random.default_rng(4)
    x, weights = rng.standard_normal((9, 64), np.float32), rng.standard_normal((3, 64, 20), np.float32)
    groups = rng.integers(0, 3, (9, 2))
    node = "GroupedMatMul", x, weights, groups
    assert bound_fault(np.einsum("mk,mskn->msn", x, weights[groups]), *node, opset=29) is None
    coarse = weights.astype(np.float16).astype(np.float32)
    assert bound_fault(np.einsum("mk,mskn->msn", x, coarse[groups]), *node, opset=29)


def test_in_float16_the_steps_of_the_function_body_may_round_but_the_sum_may_not():
    rng = np.random.default_rng(5)
    a, b, c = (rng.standard_normal(shape).astype(np.float16) for shape in [(3, 9, 256), (256, 20), 20])
    node, settings = ("Gemm", a, b, c), {"alpha": 0.3, "beta": 0.7, "opset": 29}

    def body(product):
        return np.float16(0.3) * product + np.float16(0.7) * c

    assert bound_fault(body((a.astype(np.float32) @ b).astype(np.float16)), *node, **settings) is None
    assert bound_fault(body(np.cumsum(a[..., None] * b, axis=2)[:, :, -1]), *node, **settings)

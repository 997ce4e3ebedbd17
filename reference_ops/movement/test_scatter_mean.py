"""What opset 29 adds to the scatters and to GatherND."""

import numpy as np
import pytest
from one_node import assert_same, bound_fault, run_with_notes

from onnx_assay import InvalidError

MEAN = {"reduction": "mean", "opset": 29}


def run_cleanly(*node, **rest):
    result, notes = run_with_notes(*node, **rest)
    assert notes == []
    return result


def test_the_mean_counts_the_data_once():
    data, indices = np.float32([1, 2, 3, 4]), np.int64([0, 1, 0, 1, -2, 1])
    got = run_cleanly("ScatterElements", data, indices, np.float32([1, 2, 3, 4, 5, 6]), **MEAN)
    assert_same(got, np.float32([5 / 3, 3.5, 4, 4]))
    got = run_cleanly("ScatterND", data.reshape(2, 2), np.int32([[1], [-1]]), np.float32([[3, 4], [6, 7]]), **MEAN)
    assert_same(got, np.float32([[1, 2], [4, 5]]))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.uint64])
def test_a_mean_of_integers_is_exact_and_rounded_down(dtype):
    limits = np.iinfo(dtype)
    values = np.random.default_rng(0).integers(limits.min, limits.max, (4, 50), dtype, endpoint=True)
    want = np.array([sum(column) // 4 for column in values.T.tolist()], dtype)
    assert_same(run_cleanly("ScatterND", values[0], np.zeros((3, 0), np.int64), values[1:], **MEAN), want)


def test_only_an_infinite_term_makes_a_mean_infinite():
    big, inf = 1.5e308, np.inf
    values = np.float64([[big, big, inf, np.nan], [big, big, -inf, 1], [big, -inf, 1, inf]])
    got = run_cleanly("ScatterND", values[0], np.zeros((2, 0), np.int64), values[1:], **MEAN)
    assert_same(got, np.float64([big, -inf, np.nan, np.nan]), rtol=1e-15)


def test_a_mean_needs_numbers_and_opset_29():
    with pytest.raises(InvalidError, match="not defined for bool"):
        run_cleanly("ScatterElements", np.array([True]), np.int64([0]), np.array([True]), **MEAN)
    one = np.float32([1])
    assert "opset 29" in run_with_notes("ScatterElements", one, np.int64([0]), one, reduction="mean", opset=28)[1][0][2]


def test_the_bound_of_a_mean():
    rng = np.random.default_rng(1)
    data, updates = rng.standard_normal(200, np.float32), rng.standard_normal(900, np.float32)
    indices = rng.integers(1, 200, 900)
    sums, counts = data.copy(), np.bincount(indices, minlength=200).astype(np.float32)
    np.add.at(sums, indices, updates)
    honest, node = sums * (1 / (counts + 1)), ("ScatterElements", data, indices, updates)
    assert bound_fault(honest, *node, **MEAN) is None
    assert bound_fault(honest * np.float32(1 + 1e-5), *node, **MEAN)
    honest[0] = np.nextafter(honest[0], np.float32(9))
    assert bound_fault(honest, *node, **MEAN)


def test_index_tuples_may_be_int32_from_opset_29():
    node = "GatherND", np.float32([[1, 2], [3, 4]]), np.int32([[1, -1]])
    assert_same(run_cleanly(*node, opset=29), np.float32([4]))
    assert run_with_notes(*node, opset=28)[1]

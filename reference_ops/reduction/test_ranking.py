import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, bound_fault, run, run_with_notes

import onnx_assay


def tied(random, dtype=np.float32):
    rank = random.integers(1, 4)
    return random.integers(-2, 3, random.integers(1, 6, rank)).astype(dtype), int(random.integers(-rank, rank))


def test_ties_agree_with_onnxruntime():
    random = np.random.default_rng(1)
    for dtype in [np.float32, np.int32] * 8:
        x, axis = tied(random, dtype)
        keep, last, largest = random.integers(0, 2, 3).tolist()
        for op in ("ArgMax", "ArgMin"):
            assert_matches_onnxruntime(op, x, axis=axis, keepdims=keep, select_last_index=last)
        k = random.integers(1, x.shape[axis] + 1, 1)
        assert_matches_onnxruntime("TopK", x, k, axis=axis, largest=largest, outputs=2)


@pytest.mark.parametrize("k", [0, 1, 7, 300, 700])
def test_top_k_of_long_lanes_is_a_stable_sort(k):
    x = np.random.default_rng(k).integers(0, 90, (2300, 3)).astype(np.uint8)
    x[:, 2].sort()
    order = np.argsort(-x.astype(int), 0, kind="stable")[:k]
    assert_same(run("TopK", x, np.int64([k]), axis=0, outputs=2), [np.take_along_axis(x, order, 0), order])


def test_wide_integers_are_told_apart():
    x = np.uint64([2**63, 2**63 + 1, 3])
    assert run("ArgMax", x).tolist() == [1]
    assert run("TopK", x, np.int64([2]), outputs=2)[1].tolist() == [1, 0]
    assert run("Unique", x).tolist() == sorted(x.tolist())


def test_nan_is_extreme_and_zeros_are_equal():
    x = np.float32([-0.0, np.nan, 0.0, np.inf, np.nan])
    for op in ("ArgMax", "ArgMin"):
        position, notes = run_with_notes(op, x)
        assert (position.tolist(), notes[0][0]) == ([1], "unspecified")
    assert run("ArgMax", np.float32([-0.0, 0.0])).tolist() == [0]
    assert run("TopK", x, k=5, opset=1, outputs=2)[1].tolist() == [1, 4, 3, 0, 2]
    assert run("Unique", x, outputs=4)[3].tolist() == [2, 1, 2]


def test_unique_agrees_with_onnxruntime():
    random = np.random.default_rng(2)
    for trial in range(16):
        x, axis = tied(random)
        attributes = {"axis": axis} if trial & 1 else {}
        assert_matches_onnxruntime("Unique", x.clip(0, 1), outputs=4, sorted=trial >> 1 & 1, **attributes)


def test_unique_takes_every_kind_of_element():
    assert run("Unique", np.array(["b", "é", "B", "b", ""], object)).tolist() == ["", "B", "b", "é"]
    assert run("Unique", np.complex64([1 + 2j, 1 - 1j, 5j, 1 + 2j])).tolist() == [5j, 1 - 1j, 1 + 2j]
    assert run("Unique", np.array([True, False, True]), sorted=0).tolist() == [True, False]
    assert run("Unique", np.zeros((3, 0)), axis=0).shape == (1, 0)
    assert run("Unique", np.zeros((3, 0))).shape == (0,)


@pytest.mark.parametrize(
    ("op", "inputs", "outputs", "message"),
    [
        ("ArgMax", [np.zeros((0, 2))], 1, "empty axis"),
        ("TopK", [np.zeros(2), np.int64([3])], 2, "top 3 of 2"),
        ("TopK", [np.zeros(2), np.int64([-1])], 2, "top -1 of 2"),
        ("TopK", [np.zeros(2), np.int64([1, 1])], 2, "one value"),
    ],
)
def test_errors(op, inputs, outputs, message):
    with pytest.raises(onnx_assay.InvalidError, match=message):
        run(op, *inputs, outputs=outputs)


def test_bounds_leave_open_only_the_lanes_with_a_nan():
    x = np.float32([[1, np.nan], [2, 2]])
    assert bound_fault(np.int64([0, 0]), "ArgMax", x, axis=1, keepdims=0) is None
    assert bound_fault(np.int64([0, 1]), "ArgMax", x, axis=1, keepdims=0)


def test_an_unsorted_top_k_stays_among_the_values_and_on_the_axis():
    def fault(values, indices):
        inputs = np.float32([1, 9, 7, 3]), np.int64([2])
        return bound_fault([np.float32(values), np.int64(indices)], "TopK", *inputs, sorted=0, outputs=2)

    assert fault([7, 9], [2, 1]) is None
    assert fault([9, 3], [1, 2])
    assert fault([9, 7], [1, 99])

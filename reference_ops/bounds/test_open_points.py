"""Where ONNX leaves a point open, each reading that runtimes follow passes, and nothing between them does."""

import numpy as np
import pytest
from one_node import bound_fault, run, run_onnxruntime, run_with_notes

ML = {"domain": "ai.onnx.ml", "opset": 1}


def reals(*values):
    return np.array(values, np.float32)


def line(*values):
    return reals(*values).reshape(1, 1, -1)


ROW = line(1, 2, 3, 4, 5, 6, 7)
ONE = line(1)

# The operator, its inputs, its attributes, and the outputs under each reading. Ours comes first.
READINGS = [
    ("Resize", [ROW, reals(1, 1, 0.6)], {"opset": 10}, [line(1, 3, 5, 6), line(1, 2, 4, 6), line(1, 3, 5, 7)]),
    (
        "Upsample",
        [line(0, 4), reals(1, 1, 2)],
        {"opset": 9, "mode": "linear"},
        [line(0, 2, 4, 4), line(0, 1, 3, 4)],
    ),
    ("Resize", [line(0, 10), None, reals(1, 1, 1.25)], {"mode": "linear"}, [line(0, 7), line(0, 10)]),
    ("Pad", [reals([5])], {"opset": 1, "paddings": [0, 0, 1, 0]}, [reals([5], [0]), reals([0, 5])]),
    ("Pad", [reals(1, 2, 3, 4), np.array([-2, 2])], {"mode": "wrap"}, [reals(3, 4, 3, 4), reals(3, 4, 1, 2)]),
    ("ArrayFeatureExtractor", [reals(4, 5, 6), np.array([2, 0])], ML, [reals([6, 4]), reals(6, 4)]),
    ("Squeeze", [reals([1, 2]), np.zeros(0, np.int64)], {}, [reals([1, 2]), reals(1, 2)]),
    ("Conv", [ROW, ONE], {"auto_pad": "SAME_UPPER", "strides": [7]}, [line(1), line(3), line(4)]),
    ("MaxPool", [ROW], {"auto_pad": "SAME_UPPER", "strides": [4], "kernel_shape": [1]}, [line(1, 5), line(2, 6)]),
    (
        "ConvTranspose",
        [line(1, 2), ONE],
        {"auto_pad": "SAME_UPPER", "strides": [3]},
        [line(1, 0, 0, 2, 0, 0), line(0, 1, 0, 0, 2, 0), line(1, 0, 0, 2)],
    ),
    (
        "ConvTranspose",
        [line(1, 2), ONE],
        {"opset": 10, "output_shape": [3], "strides": [3]},
        [line(1, 0, 0), line(0, 0, 2)],
    ),
    (
        "RoiAlign",
        [reals([[[4, 8], [4, 8]]]), reals([0.5, 0.5, 1.5, 1.5]), np.array([0])],
        {"mode": "max", "sampling_ratio": 1},
        [reals([[[2]]]), reals([[[6]]])],
    ),
]


@pytest.mark.parametrize(("op", "inputs", "settings", "readings"), READINGS)
def test_each_reading_passes_and_no_other(op, inputs, settings, readings):
    ours, notes = run_with_notes(op, *inputs, **settings)
    np.testing.assert_allclose(ours, readings[0], rtol=1e-6)
    assert notes
    for reading in readings:
        assert bound_fault(reading, op, *inputs, **settings) is None
        assert "readings" in bound_fault(np.zeros_like(reading), op, *inputs, **settings)
    if readings[0].shape == readings[1].shape:
        assert bound_fault(readings[0] * 0.75 + readings[1] * 0.25, op, *inputs, **settings)


def test_the_mask_of_an_old_dropout():
    def fault(y, *mask):
        return bound_fault([y, np.array(mask, bool)], "Dropout", reals(1, 2), opset=10, outputs=2)

    assert fault(reals(1, 2), 1, 1) is None and fault(reals(1, 2), 0, 0) is None
    assert fault(reals(1, 2), 1, 0) and fault(reals(0, 0), 0, 0)


@pytest.mark.parametrize("settings", [{"clip": 0.5}, {"input_forget": 1}])
def test_lstm(settings):
    rng = np.random.default_rng(0)
    x, w, r, c = (rng.normal(size=shape).astype(np.float32) for shape in [(3, 2, 4), (1, 12, 4), (1, 12, 3), (1, 2, 3)])
    inputs, settings = [x, w, r, None, None, None, 3 * c], {"hidden_size": 3, **settings}
    honest = run_onnxruntime("LSTM", *inputs, **settings)
    assert bound_fault(honest, "LSTM", *inputs, **settings) is None
    assert bound_fault(run("LSTM", *inputs, hidden_size=3), "LSTM", *inputs, **settings)


def test_unsorted_top_k():
    def fault(values, indices):
        got = [reals(*values), np.array(indices)]
        return bound_fault(got, "TopK", reals(5, 1, 9, 3, 3), np.array([3]), sorted=0, outputs=2)

    assert fault([9, 5, 3], [2, 0, 3]) is None and fault([3, 9, 5], [3, 2, 0]) is None
    assert "at its index" in fault([3, 9, 5], [2, 0, 3])
    assert "top K" in fault([9, 5, 5], [2, 0, 0])
    assert "lower index" in fault([9, 5, 3], [2, 0, 4])


def test_a_tied_index_points_at_a_maximum():
    def fault(*indices):
        got = [line(7, 4), np.array([[indices]])]
        return bound_fault(got, "MaxPool", line(7, 1, 7, 2, 4, 4), kernel_shape=[3], strides=[3], outputs=2)

    assert fault(0, 4) is None and fault(2, 5) is None
    assert fault(1, 4) and fault(0, 0)


@pytest.mark.parametrize("op", ["ScatterElements", "MaxUnpool"])
def test_one_of_several_updates_wins(op):
    updates, indices = line(2, 6, 9), np.array([[[1, 1, 3]]])
    inputs = [updates, indices] if op == "MaxUnpool" else [line(0, 0, 0, 0), indices, updates]
    settings = {"kernel_shape": [2]} if op == "MaxUnpool" else {"axis": 2}
    for y, passes in [((0, 2, 0, 9), True), ((0, 6, 0, 9), True), ((0, 4, 0, 9), False), ((0, 6, 0, 0), False)]:
        assert (bound_fault(line(*y), op, *inputs, **settings) is None) == passes


def test_boxes_of_equal_score_go_in_any_order():
    boxes = reals(*[[2 * i, 0, 2 * i + 1, 1] for i in range(4)])[None]

    def fault(*kept):
        rows = np.array([[0, 0, box] for box in kept])
        return bound_fault(rows, "NonMaxSuppression", boxes, line(0.5, 0.9, 0.5, 0.5), np.array([3]), reals(0.5))

    assert fault(1, 0, 2) is None and fault(1, 3, 0) is None
    assert fault(0, 1, 2) and fault(1, 0, 0) and fault(1, 0, 4)


def test_only_the_sums_that_wrap_are_open():
    x = np.array([[2**31 - 1, 1], [2, 3]], np.int32)
    assert bound_fault(np.array([[7], [5]], np.int32), "ReduceSum", x, np.array([1])) is None
    assert bound_fault(np.array([[7], [0]], np.int32), "ReduceSum", x, np.array([1]))


def test_a_sampled_integer_may_pass_through_floating_point():
    x, grid = np.array([[[[2**63 - 2, 2**40 + 1, 5]]]]), reals([[[-1, 0], [0, 0], [1, 0]]])
    settings = {"mode": "nearest", "align_corners": 1}
    assert bound_fault(np.array([[[[-(2**63), 2**40, 5]]]]), "GridSample", x, grid, **settings) is None
    assert bound_fault(np.array([[[[2**63 - 2, 2**40 + 1, 4]]]]), "GridSample", x, grid, **settings)


@pytest.mark.parametrize("op", ["Col2Im", "GridSample"])
def test_complex_values_are_bounded(op):
    rng = np.random.default_rng(0)
    shape, rest = (1, 9, 25), [np.array([7, 7]), np.array([3, 3])]
    if op == "GridSample":
        shape, rest = (1, 2, 4, 4), [rng.uniform(-1, 1, (1, 3, 3, 2)).astype(np.float32)]
    real, imaginary = rng.normal(size=(2, *shape)).astype(np.float32)
    x = (real + 1j * imaginary).astype(np.complex64)
    honest = (run_onnxruntime(op, real, *rest) + 1j * run_onnxruntime(op, imaginary, *rest)).astype(np.complex64)
    assert bound_fault(honest, op, x, *rest) is None
    assert bound_fault(honest.conj(), op, x, *rest) and bound_fault(honest * np.float32(1.001), op, x, *rest)

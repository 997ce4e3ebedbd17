import gmpy2
import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, run, run_with_notes
from random_window import random_window, with_auto_pad

from onnx_assay import AssayError


def line(*values, dtype=np.float32):
    return np.array([[values]], dtype)


@pytest.mark.parametrize("seed", range(24))
def test_random_windows_match_onnxruntime(seed):
    rng = np.random.default_rng(seed)
    shape, window = random_window(rng, 1 + seed % 3)
    x = rng.normal(size=[2, 3, *shape]).astype(np.float32)
    if seed % 4 == 3:
        window = with_auto_pad(window, ["SAME_UPPER", "SAME_LOWER", "VALID"][seed // 8])
    else:
        window["ceil_mode"] = seed % 2
    assert_matches_onnxruntime("MaxPool", x, outputs=2, storage_order=seed // 12, rtol=0, atol=0, **window)
    assert_matches_onnxruntime("MaxPool", (x * 3).astype(np.int8), outputs=2, rtol=0, atol=0, **window)
    assert_matches_onnxruntime("AveragePool", x, count_include_pad=seed // 2 % 2, **window)
    assert_matches_onnxruntime("LpPool", x, p=1 + seed // 6, **window)


@pytest.mark.parametrize(
    ("op", "attributes"), [("GlobalAveragePool", {}), ("GlobalMaxPool", {}), ("GlobalLpPool", {"p": 3})]
)
def test_global_pools_match_onnxruntime(op, attributes):
    x = np.random.default_rng(0).normal(size=(2, 3, 4, 5, 6)).astype(np.float32)
    assert_matches_onnxruntime(op, x, opset=21, **attributes)


def test_sums_have_the_bits_of_a_plain_loop_at_any_rank():
    x = np.random.default_rng(1).normal(size=(1, 2, 4, 3, 5, 41))
    total = x
    for axis in range(2, 6):
        taps = [total.take(range(t, total.shape[axis] - 2 + t, 2), axis) for t in range(3)]
        total = taps[0] + taps[1] + taps[2]
    assert_same(run("AveragePool", x, kernel_shape=[3] * 4, strides=[2] * 4), total / 81)


def test_nan_wins_a_maximum_wherever_it_stands():
    (y, indices), notes = run_with_notes("MaxPool", line(2, np.nan, 1, 0), kernel_shape=[2], outputs=2)
    assert_same([y, indices], [line(np.nan, np.nan, 1), line(1, 1, 2, dtype=np.int64)])
    assert any("NaN" in message for _, _, message in notes)


def test_positive_zero_is_the_greater():
    y = run("MaxPool", line(0.0, -0.0, -0.0, 0.0), kernel_shape=[2])
    assert np.signbit(y).ravel().tolist() == [False, True, False]


def test_padding_is_no_value():
    x = line(-np.inf, -5)
    assert_same(run("MaxPool", x, kernel_shape=[2], pads=[1, 1], outputs=2)[1], line(0, 1, 1, dtype=np.int64))
    (y, indices), notes = run_with_notes("MaxPool", line(7, dtype=np.int8), kernel_shape=[1], pads=[1, 0], outputs=2)
    assert_same([y, indices], [line(-128, 7, dtype=np.int8), line(-1, 0, dtype=np.int64)])
    assert notes
    assert_same(run("AveragePool", line(4), kernel_shape=[1], pads=[1, 0]), line(np.nan, 4))
    assert_same(run("AveragePool", line(4), kernel_shape=[1], pads=[1, 0], count_include_pad=1), line(0, 4))


@pytest.mark.parametrize(("dilation", "last", "noted"), [(1, 4, False), (2, 2, True)])
def test_the_overhang_counts_only_in_a_dilated_window(dilation, last, noted):
    window = {"kernel_shape": [2], "strides": [2], "dilations": [dilation], "ceil_mode": 1, "count_include_pad": 1}
    y, notes = run_with_notes("AveragePool", line(*[4] * (2 + dilation)), **window)
    assert_same(y, line(4, last))
    assert bool(notes) == noted


def test_a_vast_kernel_costs_only_what_it_covers():
    half = 2**40
    assert_same(run("AveragePool", line(1, 3), kernel_shape=[2 * half + 1], pads=[half, half]), line(2, 2))


@pytest.mark.parametrize(("opset", "noted"), [(12, True), (22, False)])
def test_a_window_in_the_end_padding_is_dropped(opset, noted):
    window = {"kernel_shape": [3], "strides": [3], "pads": [1, 1], "ceil_mode": 1}
    y, notes = run_with_notes("MaxPool", line(1, 2), opset=opset, **window)
    assert_same(y, line(2))
    assert bool(notes) == noted


def test_same_padding_is_never_negative():
    y, notes = run_with_notes("MaxPool", line(1, 2, 3, 4, 5, 6), kernel_shape=[1], strides=[3], auto_pad="SAME_UPPER")
    assert_same(y, line(1, 4))
    assert "negative" in notes[0][2]


def test_means_do_not_overflow():
    x = line(1.5e308, 1.5e308, dtype=np.float64)
    assert_same(run("AveragePool", x, kernel_shape=[2]), x[..., :1])
    assert_same(run("GlobalAveragePool", x), x[..., :1])


@pytest.mark.parametrize("p", [1, 2, 3, 7, 2000])
@pytest.mark.parametrize("size", [1e-310, 1e-80, 1.0, 1e80, 1e300])
def test_norms_are_accurate_at_any_size(p, size):
    x = line(3 * size, -4 * size, 0, dtype=np.float64)
    with gmpy2.context(precision=200):
        want = float(gmpy2.root(sum(abs(gmpy2.mpfr(v)) ** p for v in x.ravel().tolist()), p))
    for y in run("LpPool", x, kernel_shape=[3], p=p), run("GlobalLpPool", x, p=p):
        assert abs(y.item() - want) <= 2 * np.spacing(want)


def test_the_first_version_has_a_real_p():
    assert_same(run("LpPool", line(1, 4), kernel_shape=[2], p=0.5, opset=1), line(9))


def test_empty_batches():
    x = np.zeros((0, 2, 4), np.float32)
    for op in "MaxPool", "AveragePool", "LpPool":
        assert run(op, x, kernel_shape=[2]).shape == (0, 2, 3)
        assert run("Global" + op, x).shape == (0, 2, 1)


@pytest.mark.parametrize("side", [6, 7])
def test_unpooling_puts_maxima_back(side):
    x = np.random.default_rng(side).normal(size=(2, 3, side, side)).astype(np.float32)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    y, indices = run("MaxPool", x, outputs=2, **window)
    assert_same(run("MaxUnpool", y, indices, np.array(x.shape), **window), np.where(np.isin(x, y), x, 0))


def test_unpooling_notes_a_repeated_index():
    y, notes = run_with_notes("MaxUnpool", line(5, 6), line(1, 1, dtype=np.int64), kernel_shape=[2])
    assert_same(y, line(0, 6, 0))
    assert "last wins" in notes[0][2]


@pytest.mark.parametrize(
    ("op", "more", "attributes", "message"),
    [
        ("MaxPool", [], {"kernel_shape": [9]}, "does not fit"),
        ("MaxPool", [], {"kernel_shape": [1, 1]}, "does not fit"),
        ("AveragePool", [], {"kernel_shape": [1], "strides": [0]}, "strides"),
        ("AveragePool", [], {"kernel_shape": [1], "pads": [2**62, 2**62]}, "overflows"),
        ("LpPool", [], {"kernel_shape": [1], "p": 0}, "'p'"),
        ("MaxUnpool", [line(0, 3, dtype=np.int64)], {"kernel_shape": [2]}, "index 3"),
    ],
)
def test_errors(op, more, attributes, message):
    with pytest.raises(AssayError, match=message):
        run(op, line(1, 2), *more, **attributes)

import itertools

import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, run, run_function_body, run_with_notes
from small_arrays import ints, numbered

from onnx_assay import InvalidError, LimitError

LOWEST, HIGHEST = -(2**63), 2**63 - 1


def test_slice_is_pythons_but_for_a_backward_start_before_the_axis():
    x = numbered(4)
    places = [LOWEST, -5, -4, -1, 0, 2, 4, HIGHEST]
    for start, end, step in itertools.product(places, places, [LOWEST, -2, -1, 1, 3, HIGHEST]):
        first = max(start, -4) if step < 0 else start
        assert run("Slice", x, ints(start), ints(end), None, ints(step)).tolist() == x.tolist()[first:end:step]


def test_slice_of_several_axes():
    x = numbered(3, 4, 5)
    assert_same(run("Slice", x, ints(-1, 1), ints(LOWEST, 9), ints(-1, 0), ints(-2, 1)), x[1:, :, ::-2])
    assert_same(run("Slice", x, starts=[1, 1], ends=[2, -1], opset=1), x[1:2, 1:-1])
    assert run("Slice", numbered(0), ints(-1), ints(LOWEST), None, ints(-1)).shape == (0,)


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad_crops_and_then_pads_as_numpy_does(mode):
    rng = np.random.default_rng(0)
    for _ in range(40):
        x = numbered(*rng.integers(3, 5, rng.integers(1, 4)))
        pads = rng.integers(-1, 8, (2, x.ndim))
        cropped = x[tuple(slice(max(-a, 0), n + min(b, 0)) for a, b, n in zip(*pads, x.shape, strict=True))]
        assert_same(run("Pad", x, pads.ravel(), mode=mode), np.pad(cropped, np.maximum(pads, 0).T, mode))


def test_pad_notes_the_order_of_cropping_only_where_it_matters():
    assert run_with_notes("Pad", numbered(4), ints(-1, 1), mode="reflect")[1] == []
    assert [kind for kind, _, _ in run_with_notes("Pad", numbered(4), ints(-1, 1), mode="wrap")[1]] == ["unspecified"]


def test_pad_values_and_axes():
    x = numbered(2, 2)
    want = np.pad(x, [(0, 0), (1, 2)], constant_values=7)
    assert_same(run("Pad", x, ints(1, 2), np.float32(7), ints(-1)), want)
    assert_same(run("Pad", x, pads=[0, 1, 0, 2], value=7.0, opset=2), want)
    assert_same(run("Pad", x, paddings=[0, 1, 0, 2], value=7.0, opset=1), want)
    assert run("Pad", np.array(["a"], object), ints(1, 0)).tolist() == ["", "a"]
    assert run("Pad", numbered(3), ints(-5, 4)).tolist() == [0, 0]
    assert run("Pad", numbered(3), ints(LOWEST, HIGHEST)).tolist() == [0, 0]


@pytest.mark.parametrize("window", [(1, 8), (2, 7), (5, 3), (6, 4)])
def test_center_crop_pad_matches_its_function_body(window):
    arguments = ("CenterCropPad", numbered(4, 2, 5), ints(*window))
    assert_same(run(*arguments, axes=[0, -1]), run_function_body(*arguments, axes=[0, -1]))


def test_split_and_concat():
    x = numbered(2, 7)
    assert_matches_onnxruntime("Split", x, axis=-1, num_outputs=3, outputs=3)
    assert_matches_onnxruntime("Split", x, ints(2, 0, 5), axis=1, outputs=3)
    assert_matches_onnxruntime("Concat", x, x[:, :0], x[:, :2], axis=-1)
    assert_same(run("Split", x, np.float32([3, 4]), axis=1, outputs=2, opset=1), [x[:, :3], x[:, 3:]])
    assert_same(run("Split", x, outputs=2, opset=2), [x[:1], x[1:]])
    assert_same(run("Concat", x, x, opset=1), np.hstack([x, x]))
    parts, notes = run_with_notes("Split", numbered(5), num_outputs=4, outputs=4)
    assert ([len(part) for part in parts], notes[0][0]) == ([2, 2, 1, 0], "unspecified")


@pytest.mark.parametrize("shape", [(1, 1), (2, 3, 5), (5, 2), (0, 3)])
def test_trilu_matches_numpy(shape):
    x = numbered(*shape)
    for k in [LOWEST, *range(-6, 7), HIGHEST]:
        near = max(-9, min(k, 9))
        assert_same(run("Trilu", x, np.int64(k)), np.triu(x, near))
        assert_same(run("Trilu", x, np.int64(k), upper=0), np.tril(x, near))


def test_compress_and_non_zero_match_numpy():
    rng = np.random.default_rng(0)
    x = rng.choice(np.float32([0, -0.0, 1e-45, np.nan, 2]), (3, 4, 5))
    for data in (x, x > 0, x * np.complex64(1j), x[:0]):
        assert_same(run("NonZero", data), np.array(np.nonzero(data)))
    assert run("NonZero", np.array(["", "a"], object)).tolist() == [[1]]
    assert run("NonZero", np.float32(2)).shape == (0, 1)
    condition = np.array([True, False, True])
    assert_same(run("Compress", x, condition, axis=-1), np.compress(condition, x, -1))
    assert_same(run("Compress", x, condition), np.compress(condition, x))


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "message"),
    [
        ("Slice", [ints(0), ints(1), ints(0), ints(0)], {}, "step is 0"),
        ("Slice", [ints(0), ints(1, 1)], {}, "differ in length"),
        ("Pad", [ints(1)], {}, "two numbers"),
        ("Pad", [ints(-2, -2)], {}, "remove more"),
        ("Pad", [ints(-3, 1)], {"mode": "edge"}, "left to pad with"),
        ("Pad", [ints(HIGHEST, 1)], {}, "overflows"),
        ("Split", [ints(1, 1)], {"outputs": 2}, "add up to 2"),
        ("Split", [ints(4, -1)], {"outputs": 2}, "negative"),
        ("Split", [], {"outputs": 2, "opset": 13}, "equal parts"),
        ("Split", [], {"outputs": 2, "num_outputs": 3}, "2 outputs"),
        ("Concat", [numbered(1, 1)], {"axis": 0}, "differ"),
        ("Compress", [np.ones(4, bool)], {}, "out of range"),
        ("Trilu", [], {}, "2 or more"),
    ],
)
def test_errors(op, operands, attributes, message):
    with pytest.raises(InvalidError, match=message):
        run(op, numbered(3), *operands, **attributes)


@pytest.mark.parametrize("mode", ["constant", "wrap"])
def test_huge_padding_is_refused(mode):
    with pytest.raises(LimitError):
        run("Pad", numbered(3), ints(2**50, 0), mode=mode)

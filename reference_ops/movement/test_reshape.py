import ml_dtypes
import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, run, run_with_notes
from small_arrays import ints, numbered

from onnx_assay import InvalidError, LimitError


@pytest.mark.parametrize("seed", range(12))
def test_random_shapes_match_onnxruntime(seed):
    rng = np.random.default_rng(seed)
    x = numbered(*rng.integers(1, 4, 1 + seed % 4))
    start, end, axis = (int(n) for n in rng.integers(-x.ndim, x.ndim + 1, 3))
    assert_matches_onnxruntime("Shape", x, start=2 * start, end=2 * end)
    assert_matches_onnxruntime("Flatten", x, axis=axis)
    assert_matches_onnxruntime("Reshape", x, ints(0, 1, -1))
    assert_matches_onnxruntime("Squeeze", x)
    assert_matches_onnxruntime("Unsqueeze", x, rng.permutation(x.ndim + 2)[:2] - x.ndim - 2)
    assert_matches_onnxruntime("Transpose", x, perm=rng.permutation(x.ndim).tolist())
    assert_matches_onnxruntime("Tile", x, rng.integers(0, 3, x.ndim))
    assert_matches_onnxruntime("Expand", x[..., None], ints(2, *[1] * x.ndim, 3))


@pytest.mark.parametrize("side", [1, 2, 3])
def test_blocks_match_onnxruntime(side):
    x = numbered(2, 2 * side * side, side, 2 * side)
    assert_matches_onnxruntime("SpaceToDepth", x, blocksize=side)
    for mode in ("DCR", "CRD"):
        assert_matches_onnxruntime("DepthToSpace", x, blocksize=side, mode=mode)


@pytest.mark.parametrize("time_axis", [0, 1])
def test_reverse_sequence_matches_onnxruntime(time_axis):
    x = numbered(4, 4, 2)
    assert_matches_onnxruntime("ReverseSequence", x, ints(4, 1, 2, 3), time_axis=time_axis, batch_axis=1 - time_axis)


def test_a_sequence_of_length_zero_is_copied():
    assert_same(run("ReverseSequence", numbered(2, 1), ints(0)), numbered(2, 1))


@pytest.mark.parametrize("dtype", [bool, ml_dtypes.int4, np.float16, np.float32, np.uint64, np.complex128, str])
def test_elements_of_every_width_move(dtype):
    x = (numbered(2, 3) % 5).astype(np.int8).astype(dtype)
    x = x.astype(object) if dtype is str else x
    assert_same(run("Transpose", x), x.T)
    assert_same(run("Tile", x, ints(2, 1)), np.tile(x, (2, 1)))


def test_old_versions():
    x = numbered(1, 2, 3)
    assert_same(run("Reshape", x, shape=[-1, 0], opset=1), x.reshape(3, 2))
    assert_same(run("Squeeze", x, axes=[0], opset=1), x[0])
    assert_same(run("Tile", x, np.float32(2), np.float32(1), opset=1), np.tile(x, (1, 2, 1)))
    y, notes = run_with_notes("Unsqueeze", x, axes=[-1], opset=1)
    assert_same(y, x[..., None])
    assert [kind for kind, _, _ in notes] == ["deviation"]


def test_scalars_and_empty_tensors():
    assert_same(run("Size", np.float32(3)), np.int64(1))
    assert_same(run("Flatten", np.float32(3), axis=0), np.float32([[3]]))
    assert run("Reshape", numbered(0, 3), ints(3, 0), allowzero=1).shape == (3, 0)
    assert run("Reshape", numbered(0, 3), ints(-1, 5)).shape == (0, 5)
    assert run("Tile", numbered(0, 1), ints(2**40, 2**40)).shape == (0, 2**40)


def test_an_empty_list_of_axes_squeezes_nothing():
    y, notes = run_with_notes("Squeeze", numbered(1, 2), ints())
    assert y.shape == (1, 2)
    assert [kind for kind, _, _ in notes] == ["unspecified"]


@pytest.mark.parametrize(
    ("op", "operand", "attributes", "message"),
    [
        ("Reshape", ints(-1, -1), {}, "more than one -1"),
        ("Reshape", ints(4, -1), {}, "cannot reshape"),
        ("Reshape", ints(-2, -3), {}, "negative dimension"),
        ("Reshape", ints(6, 1, 0), {}, "copies dimension 2"),
        ("Reshape", ints(0, -1), {"allowzero": 1}, "cannot be inferred"),
        ("Squeeze", ints(0), {}, "not of size 1"),
        ("Unsqueeze", ints(0, -4), {}, "twice"),
        ("Transpose", None, {"perm": [0, 0]}, "twice"),
        ("Flatten", None, {"axis": 3}, "out of range"),
        ("Expand", ints(2, 2), {}, "do not broadcast"),
        ("Tile", ints(1, -1), {}, "negative"),
        ("Tile", ints(2**62, 1), {}, "overflows"),
        ("DepthToSpace", None, {"blocksize": 1}, "4 dimensions"),
        ("ReverseSequence", ints(1, 3, 1), {}, "length of 3"),
    ],
)
def test_errors(op, operand, attributes, message):
    with pytest.raises(InvalidError, match=message):
        run(op, numbered(2, 3), operand, **attributes)


def test_a_huge_result_is_refused():
    with pytest.raises(LimitError):
        run("Expand", numbered(1), ints(2**50))

import ml_dtypes
import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, bound_fault, run, run_with_notes
from onnx import helper, numpy_helper
from small_arrays import ints, numbered

from onnx_assay import AssayError


def test_each_form_of_constant():
    assert_same(run("Constant", value_int=3), np.int64(3))
    assert_same(run("Constant", value_ints=[3, 4]), ints(3, 4))
    assert_same(run("Constant", value_float=0.1), np.float32(0.1))
    assert_same(run("Constant", value_floats=[0.1]), np.float32([0.1]))
    assert_same(run("Constant", value_string="a"), np.array("a", object))
    assert_same(run("Constant", value_strings=["a", ""]), np.array(["a", ""], object))
    sparse = helper.make_sparse_tensor(numpy_helper.from_array(ints(7)), numpy_helper.from_array(ints(2)), [2, 2])
    assert run("Constant", sparse_value=sparse).tolist() == [[0, 0], [7, 0]]


def test_constant_of_shape():
    assert_same(run("ConstantOfShape", ints()), np.float32(0))
    assert_same(run("ConstantOfShape", ints(2, 1), value=numpy_helper.from_array(np.int8([5]))), np.int8([[5], [5]]))


@pytest.mark.parametrize(
    "operands", [(3, 9, 3), (10, 4, -2), (1, 1, 1), (5, 1, 2), (-(2**63), 2**63 - 1, 2**62), (2**63 - 1, -2, -(2**63))]
)
def test_integer_ranges_are_exact(operands):
    assert run("Range", *np.int64(operands)).tolist() == list(range(*operands))


def test_the_length_of_a_range_is_rounded_as_its_type_would():
    # The quotient is 3.00000007, and 3 in float32.
    for precision in ("declared", "double"):
        y, notes = run_with_notes("Range", *np.float32([0, 0.3, 0.1]), precision=precision)
        assert (len(y), notes[0][0]) == (3, "unspecified")
    assert len(run("Range", *np.float32([-3e38, 3e38, 2.5e38]))) == 3
    assert len(run("Range", *np.float32([0, 1e-40, 1e30]))) == 1


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_a_narrow_range_does_not_stall(dtype):
    assert_same(run("Range", *np.array([0, 4096, 1], dtype)), np.arange(4096.0).astype(dtype))


def test_the_bound_of_a_range_admits_repeated_addition():
    operands = np.float32([1, 50.95, 0.1])
    summed = np.cumsum(np.float32([1] + [0.1] * 499), dtype=np.float32)
    assert bound_fault(summed, "Range", *operands) is None
    assert bound_fault(summed + np.float32(0.1), "Range", *operands)
    assert bound_fault(np.float32([0, 1, 2.0000002]), "Range", *np.float32([0, 3, 1]))


@pytest.mark.parametrize("k", [-(2**63), -3, -1, 0, 2, 4, 2**63 - 1])
def test_eye_like(k):
    assert_same(run("EyeLike", numbered(3, 4), k=k, dtype=9), np.eye(3, 4, max(-9, min(k, 9)), bool))


@pytest.mark.parametrize("axis", range(-3, 3))
def test_one_hot_matches_onnxruntime(axis):
    indices = np.random.default_rng(0).integers(-6, 6, (3, 5))
    assert_matches_onnxruntime("OneHot", indices, np.int64(4), np.float32([2, 7]), axis=axis)


def test_one_hot_corners():
    def classes(indices, **rest):
        return run("OneHot", indices, np.float32([2.9]), np.array(["-", "x"], object), **rest).tolist()

    assert classes(np.float32([1.9, -0.5, np.nan, 1e30])) == [["-", "x"], ["x", "-"], ["-", "-"], ["-", "-"]]
    assert classes(np.uint64(2**64 - 1)) == ["-", "-"]
    assert classes(np.int8(-1)) == ["-", "x"]
    assert classes(np.int8(-1), opset=9) == ["-", "-"]


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "message"),
    [
        ("Constant", [], {"value_int": 1, "value_float": 1.0}, "exactly one"),
        ("ConstantOfShape", [ints(-1)], {}, "negative"),
        ("ConstantOfShape", [ints(2**50)], {}, "memory limit"),
        ("Range", ints(0, 1, 0), {}, "'delta' is 0"),
        ("Range", ints(-(2**63), 2**63 - 1, 1), {}, "too long"),
        ("Range", np.float32([0, np.inf, 1]), {}, "too long"),
        ("Range", np.float32([0, np.nan, 1]), {}, "undefined length"),
        ("EyeLike", [numbered(2)], {}, "matrix"),
        ("OneHot", [ints(0), np.int64(-1), ints(0, 1)], {}, "negative"),
        ("OneHot", [ints(0), np.int64(2), ints(1)], {}, "two elements"),
    ],
)
def test_errors(op, operands, attributes, message):
    with pytest.raises(AssayError, match=message):
        run(op, *operands, **attributes)

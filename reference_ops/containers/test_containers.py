import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, run, run_text
from onnx import TensorProto, helper
from small_arrays import ints, numbered

from onnx_assay import AssayError

ITEMS = [numbered(1), numbered(2), numbered(3)]


@pytest.mark.parametrize("position", range(-3, 3))
def test_positions_are_pythons(position):
    assert_same(run("SequenceAt", ITEMS, np.int32(position)), ITEMS[position])
    assert_same(run("SequenceErase", ITEMS, np.int64(position)), [x for x in ITEMS if x is not ITEMS[position]])
    inserted = run("SequenceInsert", ITEMS, numbered(4), np.int64(position))
    assert_same(inserted, [*ITEMS[:position], numbered(4), *ITEMS[position:]])


def test_positions_default_to_the_back():
    assert_same(run("SequenceErase", ITEMS), ITEMS[:2])
    assert_same(run("SequenceInsert", ITEMS[:2], ITEMS[2]), ITEMS)
    assert_same(run("SequenceConstruct", *ITEMS), ITEMS)
    assert_same(run("SequenceLength", ITEMS), np.int64(3))


def test_splitting_and_joining_match_onnxruntime():
    x = numbered(2, 5)
    assert_matches_onnxruntime("SplitToSequence", x, axis=-1, keepdims=0)
    assert_matches_onnxruntime("SplitToSequence", x, np.int32(2), axis=1)
    assert_matches_onnxruntime("SplitToSequence", x, ints(1, 0, 4), axis=1)
    assert_matches_onnxruntime("ConcatFromSequence", ITEMS, axis=-1)
    assert_matches_onnxruntime("ConcatFromSequence", [x, -x], axis=-1, new_axis=1)


def test_keepdims_is_ignored_where_lengths_are_given():
    assert [part.shape for part in run("SplitToSequence", numbered(2), np.int64(1), keepdims=0)] == [(1,), (1,)]


def test_a_sequence_that_is_read_again_does_not_change():
    model = """<ir_version: 10, opset_import: ["": 21]> g (float[1] x) => (one, two, none) {
        first = SequenceConstruct(x)
        shared = Identity(first)
        two = SequenceInsert(shared, x)
        none = SequenceErase(first)
        one = Identity(first)
    }"""
    assert [len(sequence) for sequence in run_text(model, x=numbered(1))] == [1, 2, 0]


def test_optionals():
    model = """<ir_version: 10, opset_import: ["": 21]> g (optional(float[2]) x) => (y) { y = %s(x) }"""
    assert_same(run_text(model % "OptionalHasElement", x=None), np.False_)
    assert_same(run_text(model % "OptionalHasElement", x=numbered(2)), np.True_)
    assert_same(run_text(model % "OptionalGetElement", x=numbered(2)), numbered(2))
    with pytest.raises(AssayError, match="empty"):
        run_text(model % "OptionalGetElement", x=None)
    assert_same(run("OptionalHasElement"), np.False_)
    assert_same(run("Optional", ITEMS), ITEMS)
    assert run("Optional", type=helper.make_tensor_type_proto(TensorProto.FLOAT, [2])) is None


@pytest.mark.parametrize(
    ("op", "operands", "message"),
    [
        ("SequenceAt", [ITEMS, np.int64(3)], "position 3"),
        ("SequenceErase", [ITEMS, np.int64(-4)], "position -4"),
        ("SequenceInsert", [ITEMS, numbered(1), np.int64(4)], "position 4"),
        ("SequenceInsert", [ITEMS, ints(1)], "cannot hold"),
        ("SplitToSequence", [numbered(2), np.int64(0)], "must be positive"),
        ("SplitToSequence", [numbered(2**50, 0)], "memory limit"),
        ("Optional", [], "needs an input"),
    ],
)
def test_errors(op, operands, message):
    with pytest.raises(AssayError, match=message):
        run(op, *operands)

import pytest
from one_node import assert_same, run, run_with_notes
from small_arrays import ints, numbered

from onnx_assay import InvalidError


def test_a_required_input_may_be_given_as_an_attribute():
    y, notes = run_with_notes("Reshape", numbered(2, 3), shape=[3, 2])
    assert_same(y, numbered(3, 2))
    assert [kind for kind, _, _ in notes] == ["deviation"]


def test_it_may_not_be_given_both_ways():
    with pytest.raises(InvalidError, match="attribute 'shape'"):
        run("Reshape", numbered(2, 3), ints(6), shape=[3, 2])

import numpy as np
from one_node import bound_fault
from onnx import TensorProto


def test_rounding_twice_passes_but_a_tie_must_go_to_even():
    x = np.array([1 + 2**-11 + 2**-40, 1.5 + 2**-11])
    for first in (1, 1 + 2**-10):
        assert bound_fault(np.float16([first, 1.5]), "Cast", x, to=TensorProto.FLOAT16) is None
    assert bound_fault(np.float16([1, 1.5 + 2**-10]), "Cast", x, to=TensorProto.FLOAT16)


def test_only_values_out_of_range_are_left_open():
    x = np.float32([300, np.nan, 2.9])
    assert bound_fault(np.uint8([255, 9, 2]), "Cast", x, to=TensorProto.UINT8) is None
    assert bound_fault(np.uint8([44, 0, 3]), "Cast", x, to=TensorProto.UINT8)


def test_text_may_be_read_by_way_of_double():
    digits = "1.00000005960464477539063"
    assert bound_fault(np.float32([float(digits)]), "Cast", np.array([digits], object), to=TensorProto.FLOAT) is None

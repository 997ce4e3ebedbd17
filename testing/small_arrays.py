"""Short ways to write the operands of tests."""

import math

import numpy as np


def ints(*values):
    return np.array(values, np.int64)


def numbered(*shape):
    """1, 2, 3, ... in float32, so that each element shows where it came from."""
    return np.arange(1, math.prod(shape) + 1, dtype=np.float32).reshape(shape)

import numpy as np
import pytest
from one_node import assert_same, run, run_onnxruntime


@pytest.mark.parametrize("seed", range(12))
def test_it_equals_a_plain_maximum_and_onnxruntime(seed):
    rng = np.random.default_rng(seed)
    dtype, rank = [np.uint8, np.int8][seed % 2], 1 + seed % 3
    x = rng.integers(0, 256, (2, *rng.integers(6, 9, rank), 3)).astype(dtype)
    kernel, strides, dilations = rng.integers(2, 4, rank), rng.integers(1, 3, rank), rng.integers(1, 3, rank)
    pads = rng.integers(0, 2, (2, rank))
    padded = np.pad(x, [(0, 0), *pads.T, (0, 0)], constant_values=np.iinfo(dtype).min)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (kernel - 1) * dilations + 1, range(1, rank + 1))
    steps = [slice(None, None, step) for step in (1, *strides, 1, *dilations)]
    want = windows[tuple(steps)].max(tuple(range(-rank, 0)))
    attributes = {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads.ravel()}
    for runner in (run, run_onnxruntime):
        assert_same(runner("NhwcMaxPool", x, domain="com.microsoft", **attributes), want)

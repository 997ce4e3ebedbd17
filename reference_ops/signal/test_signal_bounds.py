import numpy as np
import pytest
from one_node import bound_fault


def plain_sum(x, sign=-1):
    """Angles and sums in float32, one term after another."""
    n = np.arange(x.shape[1], dtype=np.float32)
    angles = sign * np.float32(2 * np.pi) * np.outer(n, n) / np.float32(len(n))
    terms = x.astype(np.float32)[:, None] * np.stack([np.cos(angles), np.sin(angles)], -1)
    return np.cumsum(terms, 2)[:, :, -1].astype(x.dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("length", [7, 64, 201])
def test_transforms(dtype, length):
    x = np.random.default_rng(0).normal(size=(4, length, 1)).astype(dtype)
    fast = np.fft.fft(x.astype(np.float32), axis=1).view(np.float32).astype(dtype)
    short = np.where(np.arange(length)[:, None] < length - 1, x, 0)
    for got, honest in [(fast, True), (plain_sum(x), True), (plain_sum(short), False), (plain_sum(x, 1), False)]:
        assert (bound_fault(got, "DFT", x) is None) == honest
        assert (bound_fault(got[:, None], "STFT", x, 1, np.ones(length, dtype), onesided=0) is None) == honest


def test_windows():
    cosines = np.cos(np.float32(2 * np.pi / 400) * np.arange(400, dtype=np.float32))
    assert bound_fault(0.543478 - 0.456522 * cosines, "HammingWindow", 400) is None
    assert bound_fault(0.54 - 0.46 * cosines, "HammingWindow", 400)
    assert bound_fault(0.5 - 0.5 * cosines, "HannWindow", 400, periodic=0)

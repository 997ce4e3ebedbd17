"""Winograd's minimal filtering, written from its definition, must pass the bound of Conv."""

import numpy as np
import pytest
from one_node import bound_fault, run

USUAL = (0, 1, -1, 2, -2, 0.5, -0.5)
WHOLE = (0, 1, -1, 2, -2, 3, -3)


def transforms(tile, taps, points):
    """The Toom-Cook matrices for the input, the weights and the output. The last point is infinity."""
    size = tile + taps - 1
    points = np.array(points[: size - 1], float)
    others = [np.delete(points, j) for j in range(size - 1)]
    of_input = [np.append(np.atleast_1d(np.poly(rest))[::-1], 0) for rest in others]
    of_weights = [p ** np.arange(taps) / np.prod(p - rest) for p, rest in zip(points, others, strict=True)]
    of_output = [p ** np.arange(tile) for p in points]
    return (
        np.array([*of_input, np.atleast_1d(np.poly(points))[::-1]]),
        np.array([*of_weights, np.eye(taps)[-1]]),
        np.array([*of_output, np.eye(tile)[-1]]).T,
    )


def transformed(values, matrices):
    for axis, matrix in enumerate(matrices, -len(matrices)):
        terms = np.moveaxis(values, axis, -1)[..., None, :] * matrix.astype(values.dtype)
        values = np.moveaxis(np.cumsum(terms, axis=-1)[..., -1], -1, axis)
    return values


def winograd(x, w, tiles, pad, points=USUAL):
    """For one image. Every step is rounded to the operands' type, and channels are added one by one."""
    rank, kernel = len(tiles), w.shape[2:]
    of_input, of_weights, of_output = zip(*map(transforms, tiles, kernel, [points] * rank), strict=True)
    shape = [n + 2 * pad - k + 1 for n, k in zip(x.shape[2:], kernel, strict=True)]
    padded = np.pad(x[0], [(0, 0)] + [(pad, pad + -n % m) for n, m in zip(shape, tiles, strict=True)])
    patches = np.lib.stride_tricks.sliding_window_view(padded, [len(b) for b in of_input], range(1, rank + 1))
    patches = transformed(patches[(slice(None), *[slice(None, None, m) for m in tiles])], of_input)
    filters = np.expand_dims(transformed(w, of_weights), tuple(range(2, rank + 2)))
    y = transformed(np.cumsum(filters * patches, axis=1)[:, -1], of_output)
    y = y.transpose(0, *[a + half for a in range(1, rank + 1) for half in (0, rank)])
    y = y.reshape(len(w), *[n + -n % m for n, m in zip(shape, tiles, strict=True)])
    return y[(None, slice(None), *map(slice, shape))]


VALUES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "positive": lambda rng, shape: rng.uniform(size=shape),
    "constant": lambda rng, shape: np.full(shape, rng.uniform(0.1, 1)),
    "sparse": lambda rng, shape: rng.normal(size=shape) * (rng.uniform(size=shape) < 0.05),
    "mixed scales": lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.integers(-3, 3, shape),
    "equal channels": lambda rng, shape: np.broadcast_to(rng.normal(size=(shape[0], 1, *shape[2:])), shape),
}
METHODS = [
    ((2, 2), (3, 3), USUAL),
    ((4, 4), (3, 3), USUAL),
    ((6, 6), (3, 3), USUAL),
    ((2, 2), (5, 5), USUAL),
    ((4, 4), (5, 5), USUAL),
    ((2, 2), (7, 7), USUAL),
    ((6,), (3,), USUAL),
    ((6,), (3,), WHOLE),
    ((1, 4), (1, 5), WHOLE),
    ((2, 1), (7, 1), WHOLE),
    ((4, 4, 4), (3, 3, 3), USUAL),
]


def operands(rng, of_x, of_w, channels, kernel, dtype=np.float32):
    x = VALUES[of_x](rng, (1, channels, *[14 if len(kernel) < 3 else 6] * len(kernel)))
    return x.astype(dtype), VALUES[of_w](rng, (2, channels, *kernel)).astype(dtype)


@pytest.mark.parametrize(("tiles", "kernel", "points"), METHODS)
def test_a_correct_one_passes(tiles, kernel, points):
    rng = np.random.default_rng(0)
    for channels in (1, 3, 64):
        for of_x in VALUES:
            for of_w in ("normal", "sparse", of_x):
                x, w = operands(rng, of_x, of_w, channels, kernel)
                pad = int(rng.integers(2))
                fault = bound_fault(winograd(x, w, tiles, pad, points), "Conv", x, w, pads=[pad] * 2 * len(kernel))
                assert fault is None, (channels, of_x, of_w)


def test_one_in_float16_passes_where_that_accumulator_is_declared():
    x, w = operands(np.random.default_rng(0), "normal", "normal", 8, (3, 3), np.float16)
    got = winograd(x, w, (4, 4), 0)
    assert bound_fault(got, "Conv", x, w, accumulator="float16") is None
    assert bound_fault(got, "Conv", x, w)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("channels", [1, 3, 512])
def test_faults_still_fail(dtype, channels):
    x, w = operands(np.random.default_rng(0), "normal", "normal", channels, (3, 3), dtype)
    short = w.copy()
    short.flat[-1] = 0
    assert bound_fault(run("Conv", x, short), "Conv", x, w)
    assert bound_fault(run("Conv", x, w, pads=[1, 0, 1, 2]), "Conv", x, w, pads=[1, 1, 1, 1])
    one_wrong = run("Conv", x, w).copy()
    one_wrong.flat[77] += 1
    assert bound_fault(one_wrong, "Conv", x, w)

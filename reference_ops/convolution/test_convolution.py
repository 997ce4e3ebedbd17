import itertools

import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, run, run_function_body, run_with_notes
from random_window import random_window, with_auto_pad

from onnx_assay import AssayError


def line(*values, dtype=np.float32):
    return np.array([[values]], dtype)


def normal(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("seed", range(24))
def test_random_convolutions_match_onnxruntime(seed):
    rng = np.random.default_rng(seed)
    rank = 1 + seed % 3
    shape, window = random_window(rng, rank)
    if seed % 4 == 3:
        window = with_auto_pad(window, ["SAME_UPPER", "SAME_LOWER", "VALID"][seed // 8])
    group, channels, maps = rng.integers(1, [4, 4, 7]).tolist()
    x = normal(rng, 2, group * channels, *shape)
    bias = normal(rng, group * maps) if seed % 2 else None
    w = normal(rng, group * maps, channels, *window["kernel_shape"])
    assert_matches_onnxruntime("Conv", x, w, bias, group=group, atol=1e-5, **window)

    w = normal(rng, group * channels, maps, *window["kernel_shape"])
    if "pads" in window:
        window["output_padding"] = [int(rng.integers(0, stride)) for stride in window["strides"]]
    assert_matches_onnxruntime("ConvTranspose", x, w, bias, group=group, atol=1e-5, **window)


@pytest.mark.parametrize("shape", [(2000,), (45, 41), (3, 3, 4, 23)])
def test_transposed_convolution_is_the_adjoint_across_tiles(shape):
    rng = np.random.default_rng(0)
    rank = len(shape)
    window = {"strides": [2] * rank, "pads": [1] * 2 * rank, "group": 2}
    x = rng.integers(-3, 4, (1, 4, *shape)).astype(np.float64)
    w = rng.integers(-3, 4, (4, 70 // rank, *[3] * rank)).astype(np.float64)
    y = run("ConvTranspose", x, w, **window)
    probe = rng.integers(-3, 4, y.shape).astype(np.float64)
    assert np.sum(y * probe) == np.sum(x * run("Conv", probe, w, **window))


@pytest.mark.parametrize(
    ("opset", "attributes", "want", "noted"),
    [
        (11, {"output_shape": [3]}, [12, 120, 200], False),
        (11, {"output_shape": [3], "auto_pad": "SAME_UPPER"}, [1, 12, 120], False),
        (1, {"output_shape": [3]}, [1, 12, 120], True),
        (11, {"output_shape": [6]}, [1, 12, 120, 200, 0, 0], True),
    ],
)
def test_how_an_output_shape_is_cut(opset, attributes, want, noted):
    y, notes = run_with_notes("ConvTranspose", line(1, 2), line(1, 10, 100), opset=opset, **attributes)
    assert_same(y, line(*want))
    assert bool(notes) == noted


def test_without_channels_the_bias_remains():
    x, bias = np.zeros((1, 0, 2), np.float32), np.float32([3])
    assert_same(run("Conv", x, np.zeros((1, 0, 1), np.float32), bias), line(3, 3))
    assert_same(run("ConvTranspose", x, np.zeros((0, 1, 2), np.float32), bias), line(3, 3, 3))
    assert_same(run("DeformConv", x, np.zeros((1, 0, 1), np.float32), line(0, 0), bias), line(3, 3))


@pytest.mark.parametrize("seed", range(6))
def test_deformable_convolution_matches_onnxruntime(seed):
    rng = np.random.default_rng(seed)
    shape, window = random_window(rng, 2)
    x, w, bias = normal(rng, 2, 6, *np.add(shape, 8)), normal(rng, 4, 3, *window["kernel_shape"]), normal(rng, 4)
    positions = run("Conv", x, w, group=2, **window).shape[2:]
    sets = 3 * w[0, 0].size
    offset, mask = 2 * normal(rng, 2, 2 * sets, *positions), normal(rng, 2, sets, *positions) if seed % 2 else None
    assert_matches_onnxruntime("DeformConv", x, w, offset, bias, mask, group=2, offset_group=3, atol=5e-5, **window)


@pytest.mark.parametrize("rank", [1, 3])
def test_a_whole_offset_shifts_the_padding(rank):
    rng = np.random.default_rng(rank)
    x, w = normal(rng, 1, 2, *[4] * rank), normal(rng, 3, 2, *[2] * rank)
    offset = np.zeros((1, 2**rank, rank, *[4] * rank), np.float32)
    offset[:, :, 0] = 1
    got = run("DeformConv", x, w, offset.reshape(1, -1, *[4] * rank), pads=[1] * rank + [0] * rank)
    assert_same(got, run("Conv", x, w, pads=[0] + [1] * rank + [0] * (rank - 1)))


def test_offsets_that_are_not_ordinary():
    got = run("DeformConv", line(2, 4, 6, 8), line(1), line(-0.5, np.inf, np.nan, -1e30))
    assert_same(got, line(1, 0, np.nan, 0))


@pytest.mark.parametrize("seed", range(9))
def test_col2im_has_the_bits_of_a_plain_loop(seed):
    rng = np.random.default_rng(seed)
    image, window = random_window(rng, 1 + seed % 3)
    blocks = run("AveragePool", np.zeros((1, 1, *image)), **window).shape[2:]
    block = window.pop("kernel_shape")
    columns = rng.normal(size=(2, 2, *block, *blocks))
    want = np.zeros((2, 2, *image))
    for tap, position in itertools.product(np.ndindex(*block), np.ndindex(*blocks)):
        at = np.multiply(position, window["strides"]) + np.multiply(tap, window["dilations"])
        at -= window["pads"][: len(image)]
        if np.all((at >= 0) & (at < image)):
            want[:, :, *at] += columns[:, :, *tap, *position]
    columns = columns.reshape(2, -1, np.prod(blocks))
    assert_same(run("Col2Im", columns, np.array(image), np.array(block), **window), want)


@pytest.mark.parametrize(
    ("dtype", "columns", "want"),
    [
        (np.int64, [[1, 2**62 + 1], [2, 3]], [1, 2**62 + 3, 3]),
        (np.int8, [[1, 100], [100, 3]], [1, -56, 3]),
        (np.bool_, [[0, 1], [1, 0]], [0, 1, 0]),
        (np.complex64, [[1j, 2 + 1j], [3 + 1j, 4]], [1j, 5 + 2j, 4]),
        (object, [["a"], ["b"]], ["a", "b"]),
    ],
)
def test_col2im_on_every_kind_of_type(dtype, columns, want):
    got = run("Col2Im", np.array([columns], dtype), np.array([1, len(want)]), np.array([1, 2]))
    assert_same(got, np.array([[[want]]], dtype))


@pytest.mark.parametrize("activation", ["none", "silu"])
@pytest.mark.parametrize(("length", "taps"), [(7, 4), (1, 4), (5, 1)])
def test_causal_convolution_matches_its_body_and_carries_its_state(activation, length, taps):
    rng = np.random.default_rng(length)
    x, w, bias, past = normal(rng, 2, 3, length), normal(rng, 3, 1, taps), normal(rng, 3), normal(rng, 2, 3, taps - 1)
    settings = {"activation": activation, "outputs": 2}
    y, state = run("CausalConvWithState", x, w, bias, past, **settings)
    assert_same([y, state], run_function_body("CausalConvWithState", x, w, bias, past, **settings), 1e-6, 1e-7)
    twice = run("CausalConvWithState", np.concatenate([x, x], 2), w, bias, past, **settings)[0]
    assert_same(run("CausalConvWithState", x, w, bias, state, **settings)[0], twice[..., length:])


@pytest.mark.parametrize(
    ("op", "more", "attributes", "message"),
    [
        ("Conv", [line(1)], {"group": 2}, "groups"),
        ("Conv", [line(1), np.float32([1, 2])], {}, "bias"),
        ("Conv", [line(1)], {"kernel_shape": [2]}, "contradicts"),
        ("Conv", [line(1)], {"auto_pad": "VALID", "pads": [1, 0]}, "contradict"),
        ("ConvTranspose", [line(1)], {"pads": [2, 2]}, "removes more"),
        ("ConvTranspose", [line(1)], {"strides": [2**50]}, "memory"),
        ("ConvTranspose", [line(1)], {"output_shape": [-1]}, "length"),
        ("DeformConv", [line(1), line(0)], {}, "'offset'"),
        ("Col2Im", [np.array([5]), np.array([1])], {}, "5 blocks"),
        ("CausalConvWithState", [line(1, 1), None, line(1, 1)], {"outputs": 2}, "past_state"),
    ],
)
def test_errors(op, more, attributes, message):
    with pytest.raises(AssayError, match=message):
        run(op, line(1, 2), *more, **attributes)


@pytest.mark.parametrize(("taps", "dilation", "length"), [(3, 2, 7), (4, 3, 1), (1, 2**62, 2), (3, 2, 0)])
def test_a_dilated_causal_conv_carries_its_whole_reach(taps, dilation, length):
    reach = (taps - 1) * dilation
    shapes = (2, 3, length), (3, 1, taps), (2, 3, reach)
    x, w, past = (np.random.default_rng(len(shape) + shape[2]).integers(-9, 9, shape).astype("f") for shape in shapes)
    joined = np.concatenate([past, x], 2)
    want = sum(w[:, :, j] * joined[:, :, j * dilation :][:, :, :length] for j in range(taps))
    got = run("CausalConvWithState", x, w, None, past, dilation=dilation, outputs=2, opset=29)
    assert_same(got, [want, joined[:, :, length:]])

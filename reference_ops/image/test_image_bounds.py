import io
import subprocess

import numpy as np
import pytest
from one_node import bound_fault, run, run_onnxruntime
from PIL import Image

IMAGES = np.random.default_rng(0).normal(size=(1, 2, 37, 150))
each_type = pytest.mark.parametrize("dtype", [np.float32, np.float16])
each_mode = pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])


@each_type
@each_mode
def test_resize(dtype, mode):
    x, rest = IMAGES.astype(dtype), [None, None, np.array([1, 2, 20, 410])]
    honest = run_onnxruntime("Resize", x.astype(np.float32), *rest, mode=mode).astype(dtype)
    assert bound_fault(honest, "Resize", x, *rest, mode=mode) is None
    wrong = run("Resize", x, *rest, mode=mode, coordinate_transformation_mode="align_corners")
    assert bound_fault(wrong, "Resize", x, *rest, mode=mode)


def test_a_tie_is_open_only_where_its_arithmetic_is_inexact():
    x = np.arange(12, dtype=np.float32)
    for length, is_open in (6, False), (10, True):
        inputs = [x, None, None, np.array([length])]
        other_way = run("Resize", *inputs, nearest_mode="round_prefer_ceil")
        assert not np.array_equal(other_way, run("Resize", *inputs))
        assert (bound_fault(other_way, "Resize", *inputs) is None) == is_open


@each_type
@each_mode
def test_grid_sample(dtype, mode):
    x, grid = IMAGES.astype(dtype), np.random.default_rng(1).uniform(-1.1, 1.1, (1, 20, 20, 2)).astype(dtype)
    honest = run_onnxruntime("GridSample", x.astype(np.float32), grid.astype(np.float32), mode=mode).astype(dtype)
    assert bound_fault(honest, "GridSample", x, grid, mode=mode) is None
    assert bound_fault(run("GridSample", x, grid, mode=mode, align_corners=1), "GridSample", x, grid, mode=mode)


@each_type
def test_affine_grid(dtype):
    inputs = [IMAGES[0, :, :2, :3].astype(dtype), np.array([2, 1, 30, 50])]
    assert bound_fault(run_onnxruntime("AffineGrid", *inputs), "AffineGrid", *inputs) is None
    assert bound_fault(run("AffineGrid", *inputs, align_corners=1), "AffineGrid", *inputs)


def test_a_selection_is_open_only_at_the_threshold():
    inputs = [np.float32([[[0, 0, 1, 2], [0, 1, 1, 3]]]), np.float32([[[2, 1]]]), np.array(2)]
    first_only = np.int64([[0, 0, 0]])
    assert bound_fault(first_only, "NonMaxSuppression", *inputs, np.float32(1 / 3)) is None
    assert bound_fault(first_only, "NonMaxSuppression", *inputs, np.float32(0.334))


@pytest.mark.parametrize(("format", "is_lossy"), [("PNG", False), ("JPEG2000", False), ("JPEG", True)])
def test_only_lossy_formats_have_leeway(format, is_lossy):
    file = io.BytesIO()
    Image.new("RGB", (8, 8), (10, 100, 200)).save(file, format)
    stream = np.frombuffer(file.getvalue(), np.uint8)
    image = run("ImageDecoder", stream)
    assert (bound_fault(image + 1, "ImageDecoder", stream) is None) == is_lossy
    assert bound_fault(image + 9, "ImageDecoder", stream)


def test_a_length_that_depends_on_rounding_is_open():
    assert bound_fault(np.zeros(6, np.float32), "Resize", np.zeros(10, np.float32), None, np.float32([0.7])) is None


@pytest.mark.parametrize("scale", [0.75, 1.5])
@each_mode
def test_a_scale_that_gives_a_fractional_length_is_still_judged(mode, scale):
    inputs = np.float32(IMAGES[..., :5, :5]), None, np.float32([1, 1, scale, scale])
    honest = run_onnxruntime("Resize", *inputs, mode=mode)
    assert bound_fault(honest, "Resize", *inputs, mode=mode) is None
    assert bound_fault(honest + 1, "Resize", *inputs, mode=mode)


def test_an_axis_of_one_element_lies_anywhere_between_its_corners():
    theta, size = np.float32([[[1, 0, 0], [0, 1, 0]]]), np.int64([1, 1, 1, 2])
    assert bound_fault(np.float32([[[[-1, -1], [1, -1]]]]), "AffineGrid", theta, size, align_corners=1) is None
    assert bound_fault(np.float32([[[[-1, 0], [0, 0]]]]), "AffineGrid", theta, size, align_corners=1)


def edge_between_colours(format):
    pixels = np.zeros((16, 16, 3), np.uint8)
    pixels[:, :8, 0] = pixels[:, 8:, 2] = 255
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format, quality=95)
    return np.frombuffer(file.getvalue(), np.uint8)


def test_chroma_may_be_spread_by_repetition():
    stream = edge_between_colours("JPEG")
    other = subprocess.run(["djpeg", "-nosmooth"], input=stream.tobytes(), capture_output=True, check=True).stdout
    assert bound_fault(np.array(Image.open(io.BytesIO(other))), "ImageDecoder", stream) is None


@pytest.mark.parametrize("format", ["JPEG", "WEBP"])
def test_subsampled_colour_is_judged_away_from_edges(format):
    stream = edge_between_colours(format)
    honest = np.array(Image.open(io.BytesIO(stream.tobytes())).convert("RGB"))
    assert bound_fault(honest, "ImageDecoder", stream) is None
    assert bound_fault(honest[..., ::-1].copy(), "ImageDecoder", stream)

import itertools

import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, run, run_function_body, run_with_notes

from onnx_assay import AssayError

PADDINGS = ["zeros", "border", "reflection"]


def sample_line(values, *places, **attributes):
    return run("GridSample", values[None, None], np.float32(places).reshape(1, -1, 1), **attributes)[0, 0]


@pytest.mark.parametrize(
    ("mode", "padding", "align"), list(itertools.product(["linear", "nearest", "cubic"], PADDINGS, [0, 1]))
)
def test_grid_sample_matches_onnxruntime(mode, padding, align):
    rng = np.random.default_rng(align)
    for rank in [2] if mode == "cubic" else [2, 3]:
        x = rng.normal(size=(2, 9, *rng.integers(2, 7, rank))).astype(np.float32)
        grid = rng.uniform(-3, 3, (2, *[24 if rank == 2 else 5] * rank, rank)).astype(np.float32)
        attributes = {"mode": mode, "padding_mode": padding, "align_corners": align}
        assert_matches_onnxruntime("GridSample", x, grid, atol=2e-5, **attributes)


def test_the_reflection_in_the_specification():
    ramp = np.float32([-1, 0, 1])
    assert_same(sample_line(ramp, -3.5, 2.0**80, padding_mode="reflection", align_corners=1), np.float32([0.5, 0]))


def test_halfway_goes_to_the_even_index():
    assert_same(sample_line(np.float32([5, 6, 7, 8]), -0.5, 0, 0.5, mode="nearest"), np.float32([5, 7, 7]))


@pytest.mark.parametrize(
    ("padding", "want"), [("zeros", [0, 0, np.nan]), ("border", [4, 2, np.nan]), ("reflection", [np.nan] * 3)]
)
def test_places_that_are_not_finite(padding, want):
    assert_same(sample_line(np.float32([2, 4]), np.inf, -np.inf, np.nan, padding_mode=padding), np.float32(want))


@pytest.mark.parametrize(
    ("dtype", "values", "mode", "want"),
    [
        (np.int8, [-1, -4], "linear", [-2, -4, 0]),
        (np.uint64, [2**64 - 1, 5], "nearest", [2**64 - 1, 5, 0]),
        (np.complex128, [2j, 4], "linear", [2 + 1j, 4, 0]),
        (np.bool_, [True, False], "linear", [True, False, False]),
        (object, ["a", "b"], "nearest", ["a", "b", ""]),
    ],
)
def test_every_kind_of_type(dtype, values, mode, want):
    assert_same(sample_line(np.array(values, dtype), 0, 1, 9, mode=mode, align_corners=1), np.array(want, dtype))


def test_a_flat_integer_image_stays_flat():
    places = np.random.default_rng(0).uniform(-1, 1, 200)
    assert set(sample_line(np.full(7, 100, np.uint8), *places, mode="cubic", padding_mode="border")) == {100}


@pytest.mark.parametrize(("size", "align"), list(itertools.product([(2, 1, 3, 5), (2, 1, 3, 2, 5)], [0, 1])))
def test_affine_grid_matches_onnxruntime_and_its_body(size, align):
    theta = np.random.default_rng(0).normal(size=(2, len(size) - 2, len(size) - 1)).astype(np.float32)
    assert_matches_onnxruntime("AffineGrid", theta, np.array(size), align_corners=align)
    body = run_function_body("AffineGrid", theta, np.array(size), align_corners=align)
    assert_same(run("AffineGrid", theta, np.array(size), align_corners=align), body, atol=1e-5)


def test_a_lone_aligned_element_lies_at_the_centre():
    grid, notes = run_with_notes("AffineGrid", np.eye(2, 3)[None], np.array([1, 1, 1, 2]), align_corners=1)
    assert_same(grid, np.float64([[[[-1, 0], [1, 0]]]]))
    assert notes


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("GridSample", [np.zeros((1, 1, 2, 2)), np.zeros((1, 2, 2, 3))]),
        ("AffineGrid", [np.zeros((1, 2, 3)), np.array([2, 1, 2, 2])]),
    ],
)
def test_shapes_must_fit(op, inputs):
    with pytest.raises(AssayError, match="does not fit"):
        run(op, *inputs)

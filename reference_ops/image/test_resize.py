import itertools

import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, run, run_with_notes

from onnx_assay import AssayError

TRANSFORMS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
RAMP = np.float32([1, 2, 3, 4])


def by_sizes(x, *sizes, roi=None, **attributes):
    return run("Resize", x, roi, None, np.array(sizes), **attributes)


@pytest.mark.parametrize(("transform", "mode"), list(itertools.product(TRANSFORMS, ["nearest", "linear", "cubic"])))
def test_random_sizes_match_onnxruntime(transform, mode):
    rng = np.random.default_rng([len(transform), len(mode)])
    for nearest_mode in "round_prefer_floor", "round_prefer_ceil", "floor", "ceil":
        x = rng.normal(size=(2, 3, *rng.integers(4, 12, 2))).astype(np.float32)
        # Scales of a power of two keep the other side's float32 coordinates off the wrong side of a step.
        lengths = np.multiply(x.shape[2:], [2, 4]) if mode == "nearest" else rng.integers(2, 20, 2)
        attributes = {"mode": mode, "coordinate_transformation_mode": transform, "nearest_mode": nearest_mode}
        if mode == "cubic":
            attributes |= {"exclude_outside": int(rng.integers(2)), "cubic_coeff_a": -0.5}
        assert_matches_onnxruntime("Resize", x, None, None, np.array([2, 3, *lengths]), atol=1e-5, **attributes)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_antialiasing_matches_onnxruntime(mode):
    x = np.random.default_rng(0).normal(size=(1, 2, 17, 23)).astype(np.float32)
    assert_matches_onnxruntime("Resize", x, None, np.float32([1, 1, 0.3, 0.6]), mode=mode, antialias=1, atol=1e-5)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(("op", "opset", "scale"), [("Upsample", 9, 1.5), ("Resize", 10, 2.5), ("Resize", 10, 0.6)])
def test_early_versions_match_onnxruntime(op, opset, scale, mode):
    x = np.random.default_rng(0).normal(size=(1, 2, 5, 7)).astype(np.float32)
    assert_matches_onnxruntime(op, x, np.float32([1, 1, 2, scale]), mode=mode, opset=opset, atol=1e-5)


def test_the_example_of_the_first_version():
    x = RAMP.reshape(1, 1, 2, 2)
    assert_same(run("Upsample", x, height_scale=2.0, width_scale=2.0, opset=1), x.repeat(2, 2).repeat(2, 3))


@pytest.mark.parametrize(("shape", "axis"), [((5, 2500), 0), ((3, 5, 7), 1), ((9, 5), 1)])
def test_every_axis_has_the_bits_of_a_plain_loop(shape, axis):
    x = np.random.default_rng(0).normal(size=shape)
    got = by_sizes(x, 17, axes=[axis], mode="linear", coordinate_transformation_mode="align_corners")
    rows = [(1 - p % 4 / 4) * x.take(p // 4, axis) + p % 4 / 4 * x.take(min(p // 4 + 1, 4), axis) for p in range(17)]
    assert_same(got, np.stack(rows, axis))


@pytest.mark.parametrize(
    ("transform", "roi", "scale", "want", "note"),
    [
        ("align_corners", None, 0.6, [1, 4], None),
        ("half_pixel", None, 0.6, [0.5 / 0.6 + 0.5, 1.5 / 0.6 + 0.5], None),
        ("half_pixel", None, 1.125, [1, 1.5 / 1.125 + 0.5, 2.5 / 1.125 + 0.5, 3.5 / 1.125 + 0.5], "not copied"),
        ("tf_crop_and_resize", np.float32([0, 0.5]), 1.5, [1, 1.75, 2.5], "cropped region"),
        ("half_pixel", None, 0.5, [1.5, 3.5], None),
    ],
)
def test_readings_of_a_scale_are_noted(transform, roi, scale, want, note):
    y, notes = run_with_notes(
        "Resize", RAMP, roi, np.float32([scale]), mode="linear", coordinate_transformation_mode=transform
    )
    assert_same(y, np.float32(want), rtol=1e-6)
    assert [note in message for _, _, message in notes] == ([True] if note else [])


def test_a_length_is_rounded_as_float32_before_it_is_cut():
    assert run("Resize", np.zeros(10, np.float32), None, np.float32([0.7])).shape == (7,)


@pytest.mark.parametrize("attributes", [{"nearest_mode": "floor"}, {"nearest_mode": "ceil"}, {"mode": "linear"}])
def test_cropping_to_the_whole_changes_nothing(attributes):
    x = np.random.default_rng(0).normal(size=(50, 26))
    roi = np.float64([0, 0, 1, 1])
    assert_same(by_sizes(x, 50, 26, roi=roi, coordinate_transformation_mode="tf_crop_and_resize", **attributes), x)


@pytest.mark.parametrize(
    ("dtype", "values", "mode", "want"),
    [
        (np.complex64, [1j, 2 + 3j], "linear", [1j, 1 + 2j, 2 + 3j, 9]),
        (np.int64, [2**62 + 1, 5], "nearest", [2**62 + 1, 2**62 + 1, 5, 9]),
        (np.uint8, [0, 255], "linear", [0, 128, 255, 9]),
        (np.float32, [1, np.inf], "cubic", [1, np.inf, np.inf, 9]),
        (object, ["a", "b"], "nearest", ["a", "a", "b", ""]),
    ],
)
def test_every_kind_of_type(dtype, values, mode, want):
    attributes = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0, "mode": mode}
    assert_same(by_sizes(np.array(values, dtype), 4, roi=np.float32([0, 1.5]), **attributes), np.array(want, dtype))


def test_overshoot_saturates():
    y = by_sizes(np.uint8([0, 0, 255, 255]), 8, mode="cubic")
    assert y[[1, 2, 5, 6]].tolist() == [0, 0, 255, 255]
    low, high = -(2**63), 2**63 - 1
    y = by_sizes(np.int64([low, low, high, high]), 8, mode="cubic")
    assert y[[1, 2, 5, 6]].tolist() == [low, low, high, high]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([RAMP], "must be given"),
        ([RAMP, None, np.float32([2]), np.array([8])], "only one"),
        ([RAMP, None, np.float32([np.nan])], "positive"),
        ([RAMP, None, np.float32([1e15])], "memory"),
        ([RAMP, None, None, np.array([-1])], "negative"),
        ([RAMP[:0], None, None, np.array([2])], "empty"),
        ([np.array(["a", "b"], object), None, None, np.array([3])], "string"),
    ],
)
def test_errors(inputs, message):
    with pytest.raises(AssayError, match=message):
        run("Resize", *inputs, mode="linear")


def test_a_scalar_takes_no_scales():
    with pytest.raises(AssayError, match="'scales' has shape"):
        run("Resize", np.float32(1), None, np.float32([1, 1, 2, 2]))

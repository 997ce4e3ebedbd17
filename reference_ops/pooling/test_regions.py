import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, run

from onnx_assay import AssayError

IMAGE = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4)


def random_regions(rng):
    corners = rng.uniform(-4, 20, (5, 2))
    boxes = np.hstack([corners, corners + rng.uniform(0, 14, (5, 2))])
    return rng.normal(size=(2, 5, 9, 11)).astype(np.float32), boxes.astype(np.float32), rng.integers(0, 2, 5)


@pytest.mark.parametrize("seed", range(12))
def test_roi_align_matches_onnxruntime(seed):
    attributes = {"output_height": 3, "output_width": 1 + seed % 4, "sampling_ratio": seed % 3, "spatial_scale": 0.5}
    attributes["mode"] = ["avg", "max"][seed % 2]
    inputs = random_regions(np.random.default_rng(seed))
    assert_matches_onnxruntime("RoiAlign", *inputs, opset=[10, 16][seed // 6], atol=1e-5, **attributes)


@pytest.mark.parametrize("seed", range(6))
def test_max_roi_pool_matches_onnxruntime(seed):
    x, boxes, images = random_regions(np.random.default_rng(seed))
    rois = np.hstack([images[:, None], boxes]).astype(np.float32)
    assert_matches_onnxruntime(
        "MaxRoiPool", x, rois, pooled_shape=[7, 1 + seed], spatial_scale=0.5, opset=21, rtol=0, atol=0
    )


def test_the_mean_of_a_ramp_is_its_centre():
    got = run("RoiAlign", IMAGE, np.float32([[1, 1, 3, 4]]), np.array([0]))
    assert_same(got, np.float32([[[[2 * 4 + 1.5]]]]))


def test_no_regions():
    assert run("RoiAlign", IMAGE, np.zeros((0, 4), np.float32), np.zeros(0, np.int64)).shape == (0, 1, 1, 1)
    assert run("MaxRoiPool", IMAGE, np.zeros((0, 5), np.float32), pooled_shape=[2, 3]).shape == (0, 1, 2, 3)


@pytest.mark.parametrize(
    ("box", "image", "message"),
    [([0, 0, 1, 1], 1, "batch index 1"), ([0, 0, np.nan, 1], 0, "not finite"), ([0, 0, 1e30, 1], 0, "samples")],
)
def test_errors(box, image, message):
    with pytest.raises(AssayError, match=message):
        run("RoiAlign", IMAGE, np.float32([box]), np.array([image]))

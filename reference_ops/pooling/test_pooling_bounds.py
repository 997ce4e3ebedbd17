import numpy as np
import pytest
from one_node import bound_fault, run, run_onnxruntime

IMAGES = np.random.default_rng(0).normal(size=(2, 3, 12, 12))
WINDOW = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    ("op", "more", "attributes"),
    [
        ("MaxPool", [], WINDOW),
        ("AveragePool", [], WINDOW),
        ("LpPool", [], {"p": 3, **WINDOW}),
        ("GlobalAveragePool", [], {}),
        ("GlobalLpPool", [], {}),
        ("MaxRoiPool", [[[1, 2.2, 3, 9, 11]]], {"pooled_shape": [4, 4]}),
        ("RoiAlign", [[[2.2, 3, 9.1, 11.7]]], {"output_height": 3, "output_width": 3}),
    ],
)
def test_honest_results_pass_and_a_lost_row_does_not(dtype, op, more, attributes):
    x, *rois = [np.array(value, dtype) for value in [IMAGES, *more]]
    indices = [np.array([1])] if op == "RoiAlign" else []
    wide = [value.astype(np.float32) for value in [x, *rois]]
    honest = run_onnxruntime(op, *wide, *indices, opset=21, **attributes).astype(dtype)
    assert bound_fault(honest, op, x, *rois, *indices, **attributes) is None
    damaged = x.copy()
    damaged[:, :, -1] = 0
    assert bound_fault(run(op, damaged, *rois, *indices, **attributes), op, x, *rois, *indices, **attributes)


def test_only_open_windows_are_free():
    x = np.float32([[[np.nan, 1, 5, 5, 2, 3]]])

    def fault(values, indices):
        got = [np.float32([[values]]), np.int64([[indices]])]
        return bound_fault(got, "MaxPool", x, kernel_shape=[2], strides=[2], outputs=2)

    assert fault([1, 5, 3], [1, 3, 5]) is None
    assert fault([1, 5, 2], [1, 3, 5])
    assert fault([1, 5, 3], [1, 3, 4])


def test_an_honest_sum_may_overflow():
    x = np.float32([[[3e38, 3e38]]])
    for op in "GlobalAveragePool", "GlobalLpPool":
        assert bound_fault(np.float32([[[np.inf]]]), op, x) is None
        assert bound_fault(np.float32([[[np.inf]]]), op, x / 1e20)


@pytest.mark.parametrize("region", [0, 1])
def test_a_bin_that_hangs_on_rounding_frees_only_its_region(region):
    x = np.random.default_rng(0).standard_normal((1, 1, 60, 60), np.float32)
    rois = np.float32([[0, 0, 0, 56, 56], [0, 0, 0, 6, 6]])
    pooled = run_onnxruntime("MaxRoiPool", x, rois, opset=21, pooled_shape=[7, 7])
    pooled[region] += 1
    assert (bound_fault(pooled, "MaxRoiPool", x, rois, pooled_shape=[7, 7]) is None) == (region == 0)

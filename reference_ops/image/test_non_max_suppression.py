import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, run_with_notes

from onnx_assay import AssayError


def select(boxes, scores, *thresholds):
    rows, notes = run_with_notes(
        "NonMaxSuppression", np.float32([boxes]), np.float32([[scores]]), np.array(9), *map(np.float32, thresholds)
    )
    return rows[:, 2].tolist(), [message for _, _, message in notes]


@pytest.mark.parametrize("seed", range(8))
def test_random_boxes_match_onnxruntime(seed):
    rng = np.random.default_rng(seed)
    boxes, scores = rng.random((2, 40, 4), np.float32), rng.random((2, 3, 40), np.float32)
    limits = [np.array([3 * seed]), rng.random(1, np.float32) / 2, np.float32([0.3])][: 1 + seed % 3]
    assert_matches_onnxruntime("NonMaxSuppression", boxes, scores, *limits, center_point_box=seed % 2, rtol=0, atol=0)


@pytest.mark.parametrize("size", [1, 2.0**100])
def test_an_overlap_equal_to_the_threshold_stays(size):
    boxes = np.multiply([[0, 0, 1, 2], [0, 1, 1, 3]], size)
    assert select(boxes, [2, 1], 1 / 3) == ([0, 1], [])
    assert select(boxes, [2, 1], 0.33) == ([0], [])


@pytest.mark.parametrize(
    ("scores", "kept", "note"), [([0.5, 0.4], [0], "threshold"), ([1, 1], [0, 1], "equal"), ([np.nan, 1], [1], "NaN")]
)
def test_choices_are_noted(scores, kept, note):
    rows, notes = select([[0, 0, 1, 1], [2, 2, 3, 3]], scores, 0, 0.5)
    assert rows == kept
    assert note in notes[0]


def test_errors():
    with pytest.raises(AssayError, match="iou_threshold"):
        select([[0, 0, 1, 1]], [1], 2)
    with pytest.raises(AssayError, match="do not fit"):
        select([[0, 0, 1, 1]], [1, 2])

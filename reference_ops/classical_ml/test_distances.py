import numpy as np
import pytest
from numpy.linalg import inv, norm
from one_node import assert_same, bound_fault, run, run_onnxruntime

from onnx_assay.errors import AssayError

VENDOR = {"domain": "com.microsoft"}


def jensen_shannon(u, v, _):
    p, q = u / u.sum(), v / v.sum()
    return np.sqrt((p @ np.log(2 * p / (p + q)) + q @ np.log(2 * q / (p + q))) / 2)


# Of two rows, and the rows of both inputs.
REAL = {
    "sqeuclidean": lambda u, v, _: (u - v) @ (u - v),
    "euclidean": lambda u, v, _: norm(u - v),
    "minkowski": lambda u, v, _: norm(u - v),
    "wminkowski": lambda u, v, _: norm(u - v),
    "cityblock": lambda u, v, _: norm(u - v, 1),
    "chebyshev": lambda u, v, _: norm(u - v, np.inf),
    "canberra": lambda u, v, _: np.sum(abs(u - v) / (abs(u) + abs(v))),
    "braycurtis": lambda u, v, _: norm(u - v, 1) / norm(u + v, 1),
    "cosine": lambda u, v, _: 1 - u @ v / norm(u) / norm(v),
    "correlation": lambda u, v, _: 1 - np.corrcoef(u, v)[0, 1],
    "jensenshannon": jensen_shannon,
    "seuclidean": lambda u, v, rows: norm((u - v) / rows.std(0, ddof=1)),
    "mahalanobis": lambda u, v, rows: np.sqrt((u - v) @ inv(np.cov(rows.T)) @ (u - v)),
}


@pytest.mark.parametrize("metric", REAL)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_real_metrics(metric, dtype):
    rows = np.random.default_rng(0).uniform(0.1, 4, (21, 6)).astype(dtype)
    node, attributes = ("CDist", rows[:9], rows[9:]), {"metric": metric, **VENDOR}

    def plain(points):
        return np.array([[REAL[metric](u, v, points) for v in points[9:]] for u in points[:9]])

    want = plain(rows.astype(np.float64))
    assert_same(run(*node, precision="double", **attributes), want, rtol=1e-12)
    assert bound_fault(plain(rows).astype(dtype), *node, **attributes) is None
    assert bound_fault((want * 1.001).astype(dtype), *node, **attributes)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
@pytest.mark.parametrize("offset", [0, 100])
def test_onnxruntime_passes_although_its_formula_cancels(metric, offset):
    a = (np.random.default_rng(0).normal(size=(20, 33)) + offset).astype(np.float32)
    got = run_onnxruntime("CDist", a, a, metric=metric, **VENDOR)
    assert bound_fault(got, "CDist", a, a, metric=metric, **VENDOR) is None


@pytest.mark.parametrize(
    ("metric", "want"),
    [
        ("hamming", 4 / 11),
        ("matching", 4 / 11),
        ("dice", 4 / 8),
        ("jaccard", 4 / 6),
        ("kulsinski", 13 / 15),
        ("rogerstanimoto", 8 / 15),
        ("sokalmichener", 8 / 15),
        ("russellrao", 9 / 11),
        ("sokalsneath", 8 / 10),
        ("yule", 6 / 13),
    ],
)
def test_boolean_metrics(metric, want):
    """Both are true twice, only the first three times, only the second once, and neither five times."""
    u, v = np.float64([[1] * 5 + [0] * 6]), np.float64([[1, 1, 0, 0, 0, 1] + [0] * 5])
    assert_same(run("CDist", u, v, metric=metric, **VENDOR), np.float64([[want]]))


@pytest.mark.parametrize(
    ("width", "metric", "message"),
    [(2, "euclidean", "same number of columns"), (3, "taxi", "not a known metric"), (3, "mahalanobis", "no inverse")],
)
def test_errors(width, metric, message):
    with pytest.raises(AssayError, match=message):
        run("CDist", np.ones((1, 3)), np.ones((2, width)), metric=metric, **VENDOR)

from functools import partial

import gmpy2
import numpy as np
import one_node
import pytest
from one_node import assert_same

import onnx_assay

run = partial(one_node.run, domain="ai.onnx.ml")
matches = partial(one_node.assert_matches_onnxruntime, domain="ai.onnx.ml", rtol=1e-4, atol=1e-5)
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
KERNELS = ["LINEAR", "POLY", "RBF", "SIGMOID"]


def reals(rng, count):
    return rng.normal(size=count).tolist()


def transform(name, *scores, **rest):
    width = len(scores)
    identity = np.eye(width).ravel().tolist()
    x = np.array([scores], dtype=np.float64)
    return run("LinearRegressor", x, coefficients=identity, targets=width, post_transform=name, **rest)[0]


@pytest.mark.parametrize("seed", range(8))
def test_linear_models_match_onnxruntime(seed):
    rng = np.random.default_rng(seed)
    features, classes = int(rng.integers(1, 6)), int(rng.integers(2, 5))
    x = rng.normal(size=(7, features) if seed else features).astype(np.float32)
    model = {"coefficients": reals(rng, classes * features), "post_transform": TRANSFORMS[seed % 4]}
    labels = (
        {"classlabels_ints": [9, 4, 7, 1][:classes]} if seed % 2 else {"classlabels_strings": list("dcba")[:classes]}
    )
    matches("LinearRegressor", x, targets=classes, intercepts=reals(rng, classes), **model)
    for op, bias in (
        ("LinearClassifier", {"intercepts": reals(rng, classes)}),
        ("SVMClassifier", {"rho": [0.5], "kernel_params": [0.0] * 3}),
    ):
        got = run(op, x, outputs=2, **model, **labels, **bias)
        want = one_node.run_onnxruntime(op, x, domain="ai.onnx.ml", outputs=2, **model, **labels, **bias)
        assert_same(got[1], want[1], rtol=1e-4, atol=1e-5)
        assert got[0].tolist() == [next(iter(labels.values()))[i] for i in want[1].argmax(axis=1)]


def test_one_score_stands_for_two_classes():
    model = {"coefficients": [1.0], "classlabels_ints": [5, 3], "outputs": 2}
    got = run("LinearClassifier", np.int32([[2], [0], [-1]]), **model)
    assert_same(got, [np.array([3, 5, 5]), np.float32([[-2, 2], [0, 0], [1, -1]])])


@pytest.mark.parametrize("name", TRANSFORMS)
def test_one_label_is_a_class_that_an_example_is_in_or_not(name):
    x = np.float32([[2], [-1], [0]])
    model = {"coefficients": [1.0], "intercepts": [0.0], "classlabels_ints": [1], "post_transform": name, "outputs": 2}
    labels, scores = run("LinearClassifier", x, **model)
    check = partial(one_node.bound_fault, domain="ai.onnx.ml", **model)
    theirs, _ = one_node.run_onnxruntime("LinearClassifier", x, domain="ai.onnx.ml", **model)
    assert check([theirs, scores], "LinearClassifier", x) is None
    if not name.startswith("SOFTMAX"):
        assert labels.tolist() == theirs.tolist() == [1, 0, 0]
        assert check([np.int64([1, 0, 1]), scores], "LinearClassifier", x) is None
        assert check([np.int64([1, 1, 0]), scores], "LinearClassifier", x)


def test_label_does_not_suffer_from_a_saturated_transform():
    model = {"coefficients": [50.0, 60.0], "classlabels_ints": [0, 1], "post_transform": "LOGISTIC", "outputs": 2}
    assert_same(run("LinearClassifier", np.float32([[1]]), **model), [np.array([1]), np.float32([[1, 1]])])


@pytest.mark.parametrize("p", [1e-300, 1e-20, 0.01, 0.25, 0.3, 0.5 - 2**-54, 0.5 + 1e-9, 0.975, 1 - 2**-53])
def test_probit_inverts_the_normal_distribution(p):
    x = float(transform("PROBIT", p, precision="double")[0])
    with gmpy2.context(precision=200):
        ends = [gmpy2.erfc(-(gmpy2.mpfr(x) + ulps * np.spacing(abs(x))) / gmpy2.sqrt(2)) / 2 for ulps in (-4, 4)]
        assert ends[0] < p < ends[1]


def test_transform_corners():
    assert_same(transform("PROBIT", 0, 0.5, 1, 2, -1), np.float32([-np.inf, 0, np.inf, np.nan, np.nan]))
    assert_same(transform("LOGISTIC", -50, 1000), np.float32([np.exp(-50), 1]))
    assert_same(transform("SOFTMAX", 1000, 1000), np.float32([0.5, 0.5]))
    assert_same(transform("SOFTMAX_ZERO", -1000, 0, -1000), np.float32([0.5, 0, 0.5]))
    assert_same(transform("SOFTMAX_ZERO", 0, 0), np.float32([0, 0]))


@pytest.mark.parametrize("seed", range(16))
def test_support_vector_machines_match_onnxruntime(seed):
    rng = np.random.default_rng(seed)
    features, classes = int(rng.integers(1, 5)), 2 + seed % 3
    counts = rng.integers(1, 4, classes).tolist()
    pairs = classes * (classes - 1) // 2
    x = rng.normal(size=(9, features)).astype(np.float32)
    kernel = {
        "kernel_type": KERNELS[seed % 4],
        "kernel_params": [0.3, 0.5, 3.0],
        "support_vectors": reals(rng, sum(counts) * features),
    }
    regressor = {"coefficients": reals(rng, sum(counts)), "rho": [0.1], "n_supports": sum(counts)}
    matches("SVMRegressor", x, one_class=seed // 4 % 2, **kernel, **regressor)
    classifier = {
        "coefficients": reals(rng, sum(counts) * (classes - 1)),
        "rho": reals(rng, pairs),
        "vectors_per_class": counts,
        "classlabels_ints": [8, 2, 5, 3][:classes],
    }
    if seed >= 8:
        classifier |= {"prob_a": reals(rng, pairs), "prob_b": reals(rng, pairs)}
    matches("SVMClassifier", x, outputs=2, **kernel, **classifier)


def test_radial_kernel_does_not_cancel_across_batches():
    count = 1 << 14
    model = {"support_vectors": [2.0**40] * count, "coefficients": [1 / count] * count, "n_supports": count}
    distances = np.arange(40.0).reshape(-1, 1) / 8
    got = run("SVMRegressor", 2.0**40 + distances, kernel_type="RBF", kernel_params=[1.0, 0.0, 0.0], rho=[0.0], **model)
    assert_same(got, np.exp(-(distances**2)).astype(np.float32))


def test_linear_regression_without_support_vectors():
    assert_same(run("SVMRegressor", np.int64([[1, 2]]), coefficients=[3.0, 4.0], rho=[0.5]), np.float32([[11.5]]))


PAIRWISE = {
    "classlabels_ints": [0, 1],
    "vectors_per_class": [1, 1],
    "support_vectors": [1.0, 2.0, 3.0, 4.0],
    "coefficients": [1.0, -1.0],
    "rho": [0.0],
}


def test_no_examples():
    labels, scores = run("SVMClassifier", np.zeros((0, 2), np.float32), outputs=2, **PAIRWISE)
    assert (labels.shape, scores.shape) == ((0,), (0, 2))


@pytest.mark.parametrize(
    ("op", "attributes", "message"),
    [
        ("LinearRegressor", {"coefficients": [1.0] * 3}, "does not fit 1 scores of 2 features"),
        ("LinearRegressor", {"coefficients": [1.0] * 2, "targets": 0}, "must be positive"),
        ("LinearRegressor", {"coefficients": [1.0] * 2, "intercepts": [1.0] * 2}, "'intercepts' has 2"),
        ("LinearClassifier", {"coefficients": [1.0] * 2}, "needs one of"),
        ("SVMClassifier", PAIRWISE | {"vectors_per_class": [3, -1]}, "negative"),
        ("SVMClassifier", PAIRWISE | {"vectors_per_class": [2]}, "'vectors_per_class' has 1"),
        ("SVMClassifier", PAIRWISE | {"support_vectors": [1.0, 2.0]}, "support vectors have 1"),
        ("SVMClassifier", PAIRWISE | {"coefficients": [1.0]}, "'coefficients' has 1"),
        ("SVMClassifier", PAIRWISE | {"prob_a": [1.0]}, "'prob_b' has 0"),
        ("SVMClassifier", PAIRWISE | {"kernel_params": [1.0]}, "'kernel_params' has 1"),
    ],
)
def test_errors(op, attributes, message):
    with pytest.raises(onnx_assay.AssayError, match=message):
        run(op, np.float32([[1, 2]]), **attributes)

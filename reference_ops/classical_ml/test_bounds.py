"""Honest float32 results pass the bounds, and planted faults do not."""

from functools import partial

import numpy as np
import one_node
import pytest

fault = partial(one_node.bound_fault, domain="ai.onnx.ml")
RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 30)).astype(np.float32)
W = RNG.normal(size=(5, 30)).astype(np.float32)
B = RNG.normal(size=5).astype(np.float32)


def softmax(scores):
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


TRANSFORMS = {"NONE": lambda s: s, "LOGISTIC": lambda s: 1 - 1 / (1 + np.exp(s)), "SOFTMAX": softmax}


def test_scaler():
    x = X + np.float32(1000)
    check = partial(fault, offset=[1000.0], scale=[float(B[0])])
    assert check(x * B[0] - np.float32(1000) * B[0], "Scaler", x) is None
    assert check((x - np.float32(1000.01)) * B[0], "Scaler", x)


def test_normalizer():
    x = np.abs(X)
    assert fault(np.sqrt(x * x / np.cumsum(x * x, axis=1)[:, -1:]), "Normalizer", x, norm="L2") is None
    assert fault(x / np.linalg.norm(x[:, :-1], axis=1, keepdims=True), "Normalizer", x, norm="L2")
    assert fault(X / np.abs(X).sum(axis=1, keepdims=True), "Normalizer", X, norm="L1") is None
    assert fault(x / np.linalg.norm(x, axis=1, keepdims=True), "Normalizer", X, norm="L2")
    assert fault(np.float32([[0, 0], [0.6, 0.8]]), "Normalizer", np.float32([[3e30, 4e30], [3, 4]]), norm="L2") is None


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_linear_classifier(transform):
    model = {"coefficients": W.ravel().tolist(), "intercepts": B.tolist(), "classlabels_ints": range(5), "outputs": 2}
    check = partial(fault, post_transform=transform, **model)
    scores = np.cumsum(X[:, None] * W, axis=2)
    honest, short = scores[..., -1] + B, scores[..., -2] + B
    labels = honest.argmax(axis=1)
    assert check([labels, TRANSFORMS[transform](honest)], "LinearClassifier", X) is None
    assert check([labels, TRANSFORMS[transform](short)], "LinearClassifier", X)
    assert check([(labels + 1) % 5, TRANSFORMS[transform](honest)], "LinearClassifier", X)


def test_either_label_passes_in_a_near_tie():
    x = np.float32([[1, 1 + 2**-23], [1, 2]])
    model = {"coefficients": [1.0, 0, 0, 1], "classlabels_ints": [10, 500], "outputs": 2}
    assert fault([np.array([10, 500]), x], "LinearClassifier", x, **model) is None
    assert fault([np.array([500, 10]), x], "LinearClassifier", x, **model)


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
def test_support_vectors(kernel):
    gamma, products = np.float32(1 / 32), X @ W.T
    values = {
        "LINEAR": products,
        "POLY": (gamma * products + 1) ** 3,
        "RBF": np.exp(-gamma * ((X * X).sum(axis=1, keepdims=True) - 2 * products + (W * W).sum(axis=1))),
        "SIGMOID": np.tanh(gamma * products + 1),
    }[kernel]
    model = {"support_vectors": W.ravel().tolist(), "coefficients": B.tolist(), "n_supports": 5, "rho": [0.0]}
    check = partial(fault, kernel_type=kernel, kernel_params=[1 / 32, 1.0, 3.0], **model)
    assert check(values @ B[:, None], "SVMRegressor", X) is None
    assert check(values.astype(np.float16).astype(np.float32) @ B[:, None], "SVMRegressor", X)


def test_trees():
    weights = W.ravel()
    zeros, trees = [0] * weights.size, range(weights.size)
    model = {f"nodes_{name}": zeros for name in ("nodeids", "featureids", "truenodeids", "falsenodeids")}
    model |= {"nodes_treeids": trees, "nodes_modes": ["LEAF"] * weights.size, "nodes_values": [0.0] * weights.size}
    model |= {"target_treeids": trees, "target_nodeids": zeros, "target_ids": zeros, "target_weights": weights.tolist()}
    sums = np.cumsum(weights).reshape(-1, 1, 1)
    assert fault(sums[-1], "TreeEnsembleRegressor", X[:1], opset=3, **model) is None
    assert fault(sums[-2], "TreeEnsembleRegressor", X[:1], opset=3, **model)

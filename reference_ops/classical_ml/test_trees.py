from collections import defaultdict
from functools import partial

import numpy as np
import one_node
import pytest
from one_node import assert_same
from onnx.numpy_helper import from_array

import onnx_assay

run = partial(one_node.run, domain="ai.onnx.ml")
matches = partial(one_node.assert_matches_onnxruntime, domain="ai.onnx.ml")
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
AGGREGATES = ["AVERAGE", "SUM", "MIN", "MAX"]


def append(lists, prefix, **fields):
    for name, value in fields.items():
        lists[f"{prefix}_{name}"].append(value)


def random_forest(rng, prefix, targets, lowest_weight=-8):
    """In the encoding by ids. Weights are eighths, so that sums are exact in any order."""
    lists = defaultdict(list)
    for tree in range(int(rng.integers(1, 5))):
        node, count = 0, 1
        while node < count:
            leaf = count > 12 or rng.random() < 0.25
            mode = "LEAF" if leaf else MODES[rng.integers(6)]
            append(lists, "nodes", treeids=tree, nodeids=node, modes=mode, featureids=int(rng.integers(3)))
            append(lists, "nodes", values=float(rng.integers(-1, 2)))
            append(lists, "nodes", truenodeids=0 if leaf else count, falsenodeids=0 if leaf else count + 1)
            # onnxruntime lets NaN pass BRANCH_NEQ whatever this says.
            append(lists, "nodes", missing_value_tracks_true=int(mode == "BRANCH_NEQ" or rng.integers(2)))
            for target in range(targets if leaf else 0):
                weight = int(rng.integers(lowest_weight, 8)) / 8
                append(lists, prefix, treeids=tree, nodeids=node, ids=target, weights=weight)
            node, count = node + 1, count + (0 if leaf else 2)
    return dict(lists)


def examples(rng, dtype=np.float32):
    return rng.choice([-2, -1, 0, 1, 2, np.nan], (300, 3)).astype(dtype)


@pytest.mark.parametrize("seed", range(12))
def test_regressor_matches_onnxruntime(seed):
    rng = np.random.default_rng(seed)
    targets = 1 + seed % 3
    model = random_forest(rng, "target", targets) | {"n_targets": targets, "base_values": [0.5, 2.0, -1.0][:targets]}
    matches("TreeEnsembleRegressor", examples(rng), opset=3, aggregate_function=AGGREGATES[seed % 4], **model)


@pytest.mark.parametrize(
    ("classes", "scores", "lowest_weight", "transform"),
    [(3, 3, -8, "NONE"), (4, 4, -8, "SOFTMAX"), (3, 3, 0, "LOGISTIC"), (2, 1, -8, "NONE"), (2, 1, -8, "LOGISTIC")],
)
@pytest.mark.parametrize("seed", range(2))
def test_classifier_matches_onnxruntime(seed, classes, scores, lowest_weight, transform):
    rng = np.random.default_rng(seed)
    model = random_forest(rng, "class", scores, lowest_weight) | {"classlabels_int64s": [7, 3, 9, 1][:classes]}
    if lowest_weight < 0:
        model["base_values"] = [0.25, -0.5, 0.0, 1.0][:scores]
    matches("TreeEnsembleClassifier", examples(rng), opset=3, outputs=2, post_transform=transform, **model)


STUMP = {
    "nodes_treeids": [4, 4, 4],
    "nodes_nodeids": [1, 2, 0],
    "nodes_modes": ["LEAF", "LEAF", "BRANCH_LEQ"],
    "nodes_featureids": [0, 0, 0],
    "nodes_values": [0.0, 0.0, 2.0**60],
    "nodes_truenodeids": [0, 0, 1],
    "nodes_falsenodeids": [0, 0, 2],
    "target_treeids": [4, 4],
    "target_nodeids": [2, 1],
    "target_ids": [0, 0],
    "target_weights": [20.0, 10.0],
    "n_targets": 1,
    "opset": 3,
}


def test_root_need_not_come_first_and_integers_compare_exactly():
    assert_same(run("TreeEnsembleRegressor", np.array([[2**60], [2**60 + 1]]), **STUMP), np.float32([[10], [20]]))


def test_thresholds_in_double():
    model = STUMP | {"nodes_values": None, "nodes_values_as_tensor": from_array(np.array([0, 0, 0.1]))}
    assert_same(run("TreeEnsembleRegressor", np.array([[0.1], [0.1 + 1e-12]]), **model), np.float32([[10], [20]]))


def test_nan_takes_the_false_branch_of_not_equal():
    model = STUMP | {"nodes_modes": ["LEAF", "LEAF", "BRANCH_NEQ"]}
    assert_same(run("TreeEnsembleRegressor", np.float32([[np.nan], [1]]), **model), np.float32([[20], [10]]))


def test_a_binary_forest_gives_probabilities():
    model = {name.replace("target_", "class_"): value for name, value in STUMP.items() if name != "n_targets"}
    model |= {"class_weights": [0.75, 0.25], "classlabels_int64s": [5, 7]}
    got = run("TreeEnsembleClassifier", np.float32([[0], [np.inf]]), outputs=2, **model)
    assert_same(got, [np.array([5, 7]), np.float32([[0.75, 0.25], [0.25, 0.75]])])


def test_an_even_vote_goes_to_the_first_class():
    trees = list(range(5))
    model = {f"nodes_{name}": [0] * 5 for name in ("nodeids", "featureids", "truenodeids", "falsenodeids")}
    model |= {"nodes_treeids": trees, "nodes_modes": ["LEAF"] * 5, "nodes_values": [0.0] * 5}
    model |= {"class_treeids": trees, "class_nodeids": [0] * 5, "class_ids": [0] * 5, "class_weights": [0.1] * 5}
    labels, _ = run("TreeEnsembleClassifier", np.float32([[0]]), outputs=2, classlabels_strings=["no", "yes"], **model)
    assert labels.tolist() == ["no"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "cycle"),
        ({"nodes_truenodeids": [0, 0, 5]}, "tree 4 has no node 5"),
        ({"nodes_nodeids": [1, 1, 0]}, "two nodes with id 1"),
        ({"nodes_featureids": [0, 0, 1]}, "trees test feature 1"),
        ({"nodes_featureids": [0, 0, -1]}, "no feature -1"),
        ({"nodes_values": [0.0]}, "'nodes_values' has 1"),
        ({"target_ids": [0, 1]}, "target 1, which does not exist"),
        ({"base_values": [1.0, 2.0]}, "'base_values' has 2"),
    ],
)
def test_errors_in_the_encoding_by_ids(change, message):
    with pytest.raises(onnx_assay.AssayError, match=message):
        run("TreeEnsembleRegressor", np.float32([[1]]), **STUMP | change)


def chains(dtype=np.float32, modes=(6, 1, 6), **change):
    """Two trees: branch 0 leads on to branch 1, and branch 2 stands alone."""
    model = {
        "tree_roots": [0, 2],
        "nodes_modes": from_array(np.uint8(modes)),
        "nodes_featureids": [0, 1, 2],
        "nodes_splits": from_array(np.array([1, 0, -1], dtype)),
        "nodes_missing_value_tracks_true": [1, 0, 0],
        "nodes_truenodeids": [0, 1, 3],
        "nodes_trueleafs": [1, 1, 1],
        "nodes_falsenodeids": [1, 2, 4],
        "nodes_falseleafs": [0, 1, 1],
        "leaf_targetids": [0, 1, 0, 1, 0],
        "leaf_weights": from_array(np.array([1, 2, -4, 8, 16], dtype)),
        "n_targets": 2,
    }
    if 6 in modes:
        model["membership_values"] = from_array(np.array([2, -1, np.nan, 0, np.nan], dtype))
    return model | change


@pytest.mark.parametrize("seed", range(8))
def test_tree_ensemble_matches_onnxruntime(seed):
    rng = np.random.default_rng(seed)
    dtype = [np.float32, np.float64][seed % 2]
    model = chains(dtype, rng.integers(0, 5, 3).tolist(), aggregate_function=seed % 4)
    matches("TreeEnsemble", examples(rng, dtype), **model)


def test_transforms_are_numbered_as_the_text_says():
    """onnxruntime 1.26 swaps these two."""
    x, scores = np.array([[-1.0, 0, 0]]), np.array([[1.0, 8]])
    softmax, logistic = (run("TreeEnsemble", x, **chains(np.float64, post_transform=number)) for number in (1, 2))
    assert_same(softmax, np.exp(scores) / np.exp(scores).sum(), rtol=1e-15)
    assert_same(logistic, 1 / (1 + np.exp(-scores)), rtol=1e-15)


def test_membership_in_float16():
    x = np.float16([[-1, 0, 0], [np.nan, 0, np.nan], [0, -1, 1], [1, 0, -0.0]])
    assert_same(run("TreeEnsemble", x, **chains(np.float16)), np.float16([[1, 8], [17, 0], [16, 2], [-4, 8]]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_falsenodeids": [1, 0, 4], "nodes_falseleafs": [0, 0, 1]}, "cycle"),
        ({"nodes_truenodeids": [0, 1, 5]}, "no leaf 5"),
        ({"tree_roots": [3]}, "no node 3"),
        ({"modes": (6, 6, 6)}, "2 sets, but 3 nodes"),
        ({"modes": (6, 7, 6)}, "unknown mode 7"),
        ({"aggregate_function": 4}, "'aggregate_function' is 4"),
        ({"post_transform": -1}, "'post_transform' is -1"),
    ],
)
def test_errors_in_the_encoding_by_position(change, message):
    with pytest.raises(onnx_assay.AssayError, match=message):
        run("TreeEnsemble", np.float32([[1, 2, 3]]), **chains(**change))


def test_a_base_value_that_goes_unused_is_noted():
    model = {f"nodes_{name}": [0] for name in ("treeids", "nodeids", "featureids", "truenodeids", "falsenodeids")}
    model |= {"nodes_modes": ["LEAF"], "nodes_values": [0.0], "classlabels_int64s": [0, 1], "base_values": [0.0, 3.0]}
    model |= {"class_treeids": [0], "class_nodeids": [0], "class_ids": [0], "class_weights": [0.25]}
    x = np.float32([[0]])
    _, notes = one_node.run_with_notes("TreeEnsembleClassifier", x, domain="ai.onnx.ml", opset=3, outputs=2, **model)
    assert any("first of the two base values" in message for _, _, message in notes)

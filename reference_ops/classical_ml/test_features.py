"""Encoders, maps and preprocessing."""

from functools import partial

import numpy as np
import one_node
import onnx
import pytest
from one_node import assert_same
from onnx import numpy_helper

import onnx_assay

run = partial(one_node.run, domain="ai.onnx.ml")
run_with_notes = partial(one_node.run_with_notes, domain="ai.onnx.ml")
matches = partial(one_node.assert_matches_onnxruntime, domain="ai.onnx.ml")
same = partial(matches, rtol=0, atol=0)


def strings(*words):
    return np.array(words, dtype=object)


def run_on_map(op, declared, x, **attributes):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["ai.onnx.ml": 1]> g ({declared} x) => (y) {{}}')
    model.graph.node.append(onnx.helper.make_node(op, ["x"], ["y"], domain="ai.onnx.ml", **attributes))
    values, notes = onnx_assay.Model(model.SerializeToString()).run({"x": x})
    return values[0], notes


@pytest.mark.parametrize("seed", range(9))
def test_preprocessing_matches_onnxruntime(seed):
    rng = np.random.default_rng(seed)
    width = int(rng.integers(1, 6))
    shape = (width,) if seed % 4 == 0 else (int(rng.integers(1, 5)), width)
    x = rng.integers(-3, 4, shape).astype([np.float32, np.float64, np.int64][seed % 3])
    per_feature = rng.normal(size=(2, width if seed % 2 else 1)).tolist()
    matches("Scaler", x, offset=per_feature[0], scale=per_feature[1])
    for norm in ("MAX", "L1", "L2"):
        matches("Normalizer", x, norm=norm)
    same("ArrayFeatureExtractor", x, rng.integers(0, width, (2, 2)))
    same("OneHotEncoder", x, cats_int64s=rng.permutation(5)[:3].tolist())
    same("FeatureVectorizer", x, x[..., :1], inputdimensions=rng.integers(1, 5, 2).tolist())
    same("Binarizer", x.astype(np.float32), threshold=1.0)
    same("Imputer", x.astype(np.float32), imputed_value_floats=per_feature[0], replaced_value_float=1.0)
    same("Imputer", x.astype(np.int64), imputed_value_int64s=list(range(7, 7 + width)), replaced_value_int64=-1)


def test_integers_beyond_double_stay_exact():
    x = np.array([2**60 - 1, 2**60, 2**60 + 1])
    assert_same(run("Binarizer", x, threshold=2.0**60), np.array([0, 0, 1]))
    assert_same(run("Binarizer", -x, threshold=-(2.0**60)), np.array([1, 0, 0]))
    got = run("Imputer", x, imputed_value_int64s=[2**62 + 1], replaced_value_int64=2**60)
    assert_same(got, np.array([2**60 - 1, 2**62 + 1, 2**60 + 1]))
    assert_same(run("OneHotEncoder", x, cats_int64s=[2**60 + 1]), np.float32([[0], [0], [1]]))


def test_imputer_finds_nan():
    x = np.array([[np.nan, 0.1], [2, -np.nan]])
    got = run("Imputer", x, imputed_value_floats=[5.0, 6.0], replaced_value_float=np.nan)
    assert_same(got, np.array([[5, 0.1], [2, 6]]))


def test_normalizer_corners():
    x = np.array([[3e300, -4e300], [3e-300, 4e-300], [0, 0], [np.nan, 1]])
    got, notes = run_with_notes("Normalizer", x, norm="L2")
    assert_same(got, np.float32([[0.6, -0.8], [0.6, 0.8], [0, 0], [np.nan, np.nan]]))
    assert notes == []
    assert_same(run("Normalizer", np.float32([[-4, 2], [-4, 0]])), np.float32([[-2, 1], [-4, 0]]))
    assert run("Normalizer", np.zeros((2, 0), np.float32), norm="L1").shape == (2, 0)


def test_one_hot_truncates_and_leaves_nan_out():
    got = run("OneHotEncoder", np.array([-0.9, 1.9, np.nan, 2.0**64]), cats_int64s=[1, 0])
    assert_same(got, np.float32([[0, 1], [1, 0], [0, 0], [0, 0]]))
    assert_same(run("OneHotEncoder", np.array("b", dtype=object), cats_strings=["a", "b"]), np.float32([0, 1]))


def test_translation_both_ways():
    for x in (strings("b", "?", "a"), np.array([[1, 7], [-1, 0]])):
        same("CategoryMapper", x, cats_strings=["a", "b"], cats_int64s=[7, 1], default_int64=9, default_string="x")
        same("LabelEncoder", x, opset=1, classes_strings=["a", "b"])


@pytest.mark.parametrize("opset", [2, 4])
def test_label_encoder_between_all_types(opset):
    lists = {"int64s": [3, -1], "floats": [0.5, 2.0], "strings": ["a", "é"]}
    inputs = {"int64s": np.array([-1, 4, 3]), "floats": np.float32([2, 0.25, 0.5]), "strings": strings("é", "", "a")}
    for source, x in inputs.items():
        for target, values in lists.items():
            same("LabelEncoder", x, opset=opset, **{f"keys_{source}": lists[source], f"values_{target}": values})


def test_label_encoder_corners():
    x = np.float32([np.nan, -0.0, 0.0, 1])
    table = {"keys_floats": [np.nan, 0.0, 1.0, 1.0], "values_int64s": [5, 6, 7, 8]}
    assert_same(run("LabelEncoder", x, opset=4, **table), np.array([5, 6, 6, 8]))
    assert_same(run("LabelEncoder", x, opset=2, **table), np.array([5, -1, 6, 8]))
    keys, values = numpy_helper.from_array(np.array([0.1])), numpy_helper.from_array(np.int16([4]))
    got = run("LabelEncoder", np.array([0.1, np.float32(0.1)]), keys_tensor=keys, values_tensor=values)
    assert_same(got, np.int16([4, -1]))


def test_dict_vectorizer():
    got, notes = run_on_map("DictVectorizer", "map(string, int64)", {"a": 4, "c": 8}, string_vocabulary=list("acbz"))
    assert_same(got, np.array([4, 8, 0, 0]))
    assert [note[0] for note in notes] == ["unspecified"]
    got, notes = run_on_map("DictVectorizer", "map(int64, string)", {5: "x", 9: "y"}, int64_vocabulary=[1, 5])
    assert_same(got, strings("", "x"))
    assert [note[0] for note in notes] == ["deviation", "unspecified"]


def test_cast_map():
    reals = partial(run_on_map, "CastMap", "map(int64, float)", {3: -1.5, 0: 2.5})
    assert_same(reals()[0], np.float32([[2.5, -1.5]]))
    assert_same(reals(cast_to="TO_INT64", map_form="SPARSE", max_map=5)[0], np.array([[2, 0, 0, -1, 0]]))
    assert_same(reals(cast_to="TO_STRING")[0], strings(["2.5", "-1.5"]))
    assert_same(run_on_map("CastMap", "map(int64, string)", {1: "1e2", -1: "3"})[0], np.float32([[3, 100]]))
    with pytest.raises(onnx_assay.AssayError, match="key 3 is outside"):
        reals(map_form="SPARSE", max_map=3)


def test_zip_map():
    x = np.float32([[1, 2], [3, 4]])
    assert run("ZipMap", x, classlabels_strings=["b", "a"]) == [{"b": 1, "a": 2}, {"b": 3, "a": 4}]
    assert run("ZipMap", x[0], classlabels_int64s=[7, 5]) == [{7: 1, 5: 2}]
    assert run("ZipMap", x[:0], classlabels_int64s=[7, 5]) == []


@pytest.mark.parametrize(
    ("op", "attributes", "message"),
    [
        ("Scaler", {"offset": [1.0, 2.0]}, "'offset' has 2 values, but needs 3"),
        ("Imputer", {"imputed_value_floats": [1.0]}, "needs attribute 'imputed_value_int64s'"),
        ("Imputer", {"imputed_value_int64s": [2**31]}, "does not fit int32"),
        ("OneHotEncoder", {"cats_int64s": [0, 1], "zeros": 0}, "element 2 is in no category"),
        ("OneHotEncoder", {"cats_int64s": [0], "cats_strings": ["a"]}, "only one of"),
        ("LabelEncoder", {"keys_strings": ["a"], "values_int64s": [1]}, "cannot look up int32"),
        ("LabelEncoder", {"keys_int64s": [1, 2], "values_int64s": [1]}, "2 keys, but 1 values"),
        ("FeatureVectorizer", {"inputdimensions": [-1]}, "negative size"),
        ("ZipMap", {"classlabels_int64s": [1, 2]}, "3 columns"),
        ("ZipMap", {"classlabels_int64s": [1, 2, 1]}, "repeated"),
    ],
)
def test_errors(op, attributes, message):
    with pytest.raises(onnx_assay.AssayError, match=message):
        run(op, np.int32([[0, 1, 2]]), **attributes)


@pytest.mark.parametrize("index", [-1, 2])
def test_feature_index_out_of_range(index):
    with pytest.raises(onnx_assay.AssayError, match="out of range"):
        run("ArrayFeatureExtractor", np.float32([[1, 2]]), np.array([index]))

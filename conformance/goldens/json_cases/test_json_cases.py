import numpy as np
import onnx
import pytest
from golden_command import FIXTURES, golden, save_cases, stored, tensor
from harness import SHARED, assay

PUBLISHED = SHARED / "json-cases"
needs_published = pytest.mark.skipif(not PUBLISHED.is_dir(), reason="../shared/json-cases is absent")
MATRIX = tensor([1, 2, 3, 4, 5, 6], shape=[2, 3])


def compute(folder, op, case, manifest=None):
    golden(save_cases(folder, op, {"outputs": {"y": {}}, **case}, manifest=manifest), "--out", folder / "out")
    onnx.checker.check_model(folder / "out/one/model.onnx", full_check=True)
    return folder / "out/one"


@pytest.mark.parametrize(
    ("dtype", "data", "want"),
    [
        ("float32", {"kind": "values", "values": ["NaN", "Infinity", "-Infinity"]}, [np.nan, np.inf, -np.inf]),
        ("float16", {"kind": "constant", "value": 0.1}, [0.1] * 3),
        ("bool", {"kind": "cycle", "values": [1, 0]}, [1, 0, 1]),
        ("uint64", {"kind": "cycle", "values": ["18446744073709551615", 1, 2, 3]}, [2**64 - 1, 1, 2]),
        ("float64", {"kind": "linspace", "start": 0.25, "end": -1}, [0.25, -0.375, -1]),
        ("Float32", {"kind": "FillFloat32", "sinStep": 0, "cosStep": 0, "scale": 4, "offset": 1}, [3, 3, 3]),
    ],
)
def test_data_kinds(tmp_path, dtype, data, want):
    case = compute(tmp_path, "Identity", {"inputs": {"x": {"dtype": dtype, "shape": [3], "data": data}}})
    np.testing.assert_array_equal(stored(case, "input_0"), np.array(want, dtype.lower()), strict=True)


def test_references_and_wide_integers(tmp_path):
    golden(FIXTURES / "ai.onnx.Sub/test.json", "--out", tmp_path)
    assert stored(tmp_path / "stored", "output_0").tolist() == [-1.5, -0.5, 0.5]
    assert stored(tmp_path / "wide", "output_0").tolist() == [2**63 - 2, -2, 2**63 - 2]


@pytest.mark.parametrize(
    ("op", "case", "want"),
    [
        ("ReduceSum", {"attrs": {"axes": [1], "keepdims": False}, "inputs": {"x": MATRIX}}, [6, 15]),
        ("Reshape", {"inputs": {"x": MATRIX, "shape": tensor([-1], "int32")}}, [1, 2, 3, 4, 5, 6]),
        ("Clip", {"attrs": {"max": 2}, "inputs": {"x": tensor([-1, 3], "float16")}}, [-1, 2]),
        (
            "Pad",
            {"attrs": {"pads": [1, 0]}, "inputs": {"x": tensor([1]), "constantValue": tensor([7], shape=[])}},
            [7, 1],
        ),
        ("Sub", {"inputs": {"b": tensor([1]), "a": tensor([5])}}, [4]),
        ("Sub", {"inputs": {"minuend": tensor([5]), "by": tensor([1])}}, [4]),
        ("Concat", {"attrs": {"axis": 0}, "inputs": {"x10": tensor([2]), "x9": tensor([1])}}, [1, 2]),
        ("Concat", {"attrs": {"axis": 0}, "inputs": {"b": tensor([2]), "a": tensor([1])}}, [1, 2]),
        ("Concat", {"attrs": {"axis": 0}, "inputs": {"q": tensor([1]), "k": tensor([2])}}, [1, 2]),
        ("Gemm", {"inputs": {key: tensor([v], shape=[1, 1]) for key, v in [("x", 2), ("w", 3), ("bias", 4)]}}, [[10]]),
        ("Cast", {"attrs": {"to": "int8"}, "inputs": {"x": tensor([1.5])}}, [1]),
        ("Split", {"inputs": {"x": tensor([1, 2, 3])}, "outputs": {"y0": {"shape": [1]}, "y1": {"shape": [2]}}}, [1]),
        ("ConstantOfShape", {"attrs": {"value": 7}, "inputs": {"input": tensor([2], "uint32")}}, [7, 7]),
        (
            "TopK",
            {"args": {"k": 1}, "inputs": {"x": MATRIX}, "outputs": {"indices": {"dtype": "uint32"}, "values": {}}},
            [[3], [6]],
        ),
    ],
)
def test_loose_cases_become_strict_onnx(tmp_path, op, case, want):
    assert stored(compute(tmp_path, op, case), "output_0").tolist() == want


def test_the_manifest_gives_operator_opset_and_names(tmp_path):
    names = {"x": {"onnx": "input"}, "top": {"onnx": "max"}}
    manifest = {"domain": "ai.onnx", "name": "Clip", "sinceVersion": 11, "inputs": names}
    case = compute(tmp_path, "Other", {"inputs": {"top": tensor([2], shape=[]), "x": tensor([1, 3])}}, manifest)
    assert stored(case, "output_0").tolist() == [1, 2]
    assert onnx.load(case / "model.onnx").opset_import[0].version == 11


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"inputs": {"x": tensor([1], shape=[2])}}, "inputs.x: data: values: there are 1, but shape [2] needs 2"),
        ({"inputs": {"x": tensor([1, "one"])}}, 'inputs.x: data: values: element 1: "one" is not a number'),
        ({"inputs": {"x": tensor([128], "int8")}}, "128 does not fit int8"),
        ({"inputs": {"x": tensor([1.5], "int8")}}, "1.5 is not an integer"),
        ({"inputs": {"x": tensor([1], "float33")}}, "inputs.x: dtype: "),
        ({"inputs": {"x": tensor([1], shape=[-1])}}, "inputs.x: shape: "),
        ({"inputs": {"x": tensor({"$ref": "#/fixtureArrays/gone"})}}, "points to nothing"),
        ({"inputs": {"x": {**MATRIX, "data": {"kind": "noise"}}}}, 'kind: "noise" is not'),
        ({"inputs": {"x": {**MATRIX, "data": {"kind": "cycle", "values": []}}}}, "no value to repeat"),
        ({"inputs": {"x": {"dtype": "float32", "shape": [2**50]}}}, "memory"),
        ({"inputs": {"x": MATRIX, "top": tensor([2], shape=[])}}, "cannot tell which"),
        ({"inputs": {}}, "inputs: 'input' is missing"),
        ({"attrs": {"maximum": 1}}, "attrs.maximum: Clip has no such attribute"),
        ({"outputs": {"y": {"shape": [6]}}}, "outputs.y: its shape is given as [6]"),
        ({"outputs": {"y": {"tolerance": -1}}}, "outputs.y: tolerance: "),
    ],
)
def test_an_error_names_file_case_and_key(tmp_path, case, message):
    good = {"inputs": {"x": MATRIX}, "outputs": {"y": {}}}
    file = save_cases(tmp_path, "Clip", {**good, "name": "bad", **case}, good)
    printed = golden(file, "--out", tmp_path / "out", status=2)
    assert f"{file}: case 'bad': " in printed
    assert message in printed
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["one"]


def test_files_as_people_save_them(tmp_path):
    clean = (FIXTURES / "ai.onnx.Sub/test.json").read_bytes()
    file = tmp_path / "cases.JSON"
    file.write_bytes(b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n"))
    assert "give --op" in golden("--check", file, status=2)
    assert "1 case: 0 wrong" in golden("--check", file, "--op", "Sub")
    file.write_bytes(clean.replace(b'"b": ', b'"a": '))
    assert '"a" appears twice' in golden("--check", file, "--op", "Sub", status=2)


@needs_published
def test_every_published_dropout_case_gets_a_golden(tmp_path):
    golden(PUBLISHED / "ai.onnx.Dropout", "--out", tmp_path)
    cases = list(tmp_path.iterdir())
    assert len(cases) == 18
    for case in cases:
        np.testing.assert_array_equal(stored(case, "output_0"), stored(case, "input_0"), strict=True)
        assert "mask" not in case.name or stored(case, "output_1").all()


@needs_published
def test_the_wrong_published_floor_value_is_found():
    wrong = [line for line in golden("--check", PUBLISHED, status=1).splitlines() if line.startswith("wrong")]
    assert len(wrong) == 1
    assert "f32_large_half_integer_precision_boundary" in wrong[0]
    assert "stored 8388610, computed 8388609" in wrong[0]


@pytest.mark.parametrize("attrs", ["Attrs", "attributes", " ATTRS "])
def test_keys_are_read_in_any_letter_case(tmp_path, attrs):
    x = {"DType": "float32", "Shape": [2, 1], "Data": {"Kind": "values", "Values": [1, 2]}}
    case = compute(tmp_path, "ReduceSum", {attrs: {"axes": [1], "keepdims": 0}, "Inputs": {"x": x}})
    assert stored(case, "output_0").tolist() == [1, 2]


def test_a_zero_in_an_implied_shape_is_a_zero(tmp_path):
    case = {"inputs": {"x": tensor([], shape=[3, 0])}, "outputs": {"y": {"shape": [0, 5]}}}
    assert stored(compute(tmp_path, "Reshape", case), "output_0").shape == (0, 5)


def test_an_index_does_not_wrap_on_its_way_to_onnxs_type(tmp_path):
    case = {"inputs": {"x": MATRIX, "indices": tensor([str(2**64 - 1)], "uint64")}, "outputs": {"y": {}}}
    assert "does not fit int64" in assay(
        "golden", save_cases(tmp_path, "Gather", case), "--out", tmp_path / "out", status=2
    )


@pytest.mark.parametrize("name", ["com.microsoft.QLinearAdd", "QLinearAdd"])
def test_a_case_may_name_a_vendors_operator(tmp_path, name):
    codes = {"A": tensor([10, 20], "uint8", [2]), "B": tensor([4, 8], "uint8", [2])}
    settings = {"A_scale": 0.5, "A_zero_point": 0, "B_scale": 1, "B_zero_point": 0, "C_scale": 1, "C_zero_point": 3}
    case = {"inputs": codes, "args": settings, "outputs": {"C": {}}}
    golden(save_cases(tmp_path, "Add", case), "--op", name, "--out", tmp_path / "out")
    assert stored(tmp_path / "out/one", "output_0").tolist() == [12, 21]


def test_keys_that_end_in_t_are_matched_by_name_and_not_by_their_order(tmp_path):
    rows = {"skipT": [1, 0], "inputT": [0, 1]}
    vectors = {"gammaT": [2, 2], "biasT": [0, 4], "betaT": [10, 20]}
    inputs = {key: tensor(row, shape=[1, 2]) for key, row in rows.items()} | {k: tensor(v) for k, v in vectors.items()}
    cases = save_cases(tmp_path, "Add", {"inputs": inputs, "outputs": {"outputT": {}}})
    golden(cases, "--op", "com.microsoft.SkipLayerNormalization", "--out", tmp_path / "out")
    # The sum [1, 5] is normalized to [-1, 1].
    assert stored(tmp_path / "out/one", "output_0").tolist() == [[8, 22]]


@pytest.mark.parametrize(
    ("dtype", "data"),
    [
        ("float16", {"kind": "values", "values": [1, 1e6]}),
        ("float16", {"kind": "constant", "value": -65520}),
        ("float16", {"kind": "linspace", "start": 0, "end": 1e6}),
        ("float16", {"kind": "fillFloat32", "offset": 1e6}),
        ("float32", {"kind": "cycle", "values": [1e39]}),
        ("float64", {"kind": "constant", "value": "1e400"}),
        ("float8_e4m3fn", {"kind": "constant", "value": 500}),
        ("float8_e4m3fn", {"kind": "constant", "value": "Infinity"}),
        ("float4_e2m1fn", {"kind": "constant", "value": 8}),
        ("float4_e2m1fn", {"kind": "constant", "value": "NaN"}),
    ],
)
def test_a_value_beyond_its_type_is_refused(tmp_path, dtype, data):
    case = {"inputs": {"x": {"dtype": dtype, "shape": [2], "data": data}}, "outputs": {"y": {}}}
    assert f"does not fit {dtype}" in golden(save_cases(tmp_path, "Identity", case), "--out", tmp_path / "o", status=2)


def test_a_value_that_rounds_to_the_largest_is_kept(tmp_path):
    case = {"inputs": {"x": tensor([65519, "-Infinity", 1e-30], "float16")}, "outputs": {"y": {}}}
    golden(save_cases(tmp_path, "Identity", case), "--out", tmp_path / "out")
    assert stored(tmp_path / "out/one", "output_0").tolist() == [65504, -np.inf, 0]

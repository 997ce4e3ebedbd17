import hashlib
import json
import shutil

import numpy as np
import pytest
from golden_command import FIXTURES, contents, golden, load, save_cases, save_model, store, stored, tensor
from harness import assay


@pytest.fixture
def case(tmp_path):
    return shutil.copytree(FIXTURES / "format_1", tmp_path / "format_1")


def edit_provenance(case, change):
    provenance = load(case / "provenance.json")
    change(provenance)
    (case / "provenance.json").write_text(json.dumps(provenance))


def test_a_golden_of_format_1_is_still_read(case):
    before = contents(case)
    np.testing.assert_array_equal(stored(case, "output_0"), np.sqrt(stored(case, "input_0")))
    assert "1 case: 0 wrong, 0 stale" in golden("--check", case)
    assert contents(case) == before


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("golden --check", 2),
        ("golden", 2),
        ("run", 2),
        ("diff --backend reference", 2),
        ("reduce --backend reference", 2),
        ("test", 1),
    ],
)
def test_every_reader_refuses_a_newer_format(case, command, status):
    edit_provenance(case, lambda provenance: provenance.update(format=2))
    printed = assay(*command.split(), case, "--out", case.parent / "out", status=status)
    assert "provenance.json: it has format 2" in printed


def test_a_json_golden_of_format_1_is_still_read_and_a_newer_one_refused(tmp_path):
    filled = shutil.copytree(FIXTURES / "format_1_json", tmp_path / "filled")
    assert "2 cases: 0 wrong, 0 stale" in golden("--check", filled)
    edit_provenance(filled, lambda provenance: provenance.update(format=2))
    for flags in (["--check"], ["--out", tmp_path / "out"]):
        assert "provenance.json: it has format 2" in golden(filled, *flags, status=2)


def test_the_provenance_of_another_tool_does_not_stop_a_run(case):
    (case / "provenance.json").write_text('{"format": 7}')
    assay("test", case, "--out", case.parent / "out")


def test_a_wrong_value_is_located(case):
    store(case, "output_0", stored(case, "output_0") * np.float32([1, 1.0001, 1]))
    printed = golden("--check", case, status=1)
    assert "1 wrong, 1 stale" in printed
    assert "at [1]: stored" in printed


def test_other_bits_are_stale_but_not_wrong(case):
    store(case, "output_0", np.nextafter(stored(case, "output_0"), np.float32(9)))
    path = "test_data_set_0/output_0.pb"
    digest = hashlib.sha256((case / path).read_bytes()).hexdigest()
    edit_provenance(case, lambda provenance: provenance["sha256"].update({path: digest}))
    printed = golden("--check", case, status=1)
    assert "0 wrong, 1 stale" in printed
    assert "output_0.pb: recomputing it gives a different result" in printed


def test_a_case_without_provenance_is_held_to_its_own_tolerance(tmp_path):
    save_model(tmp_path / "model.onnx", "g (float[1] x) => (float[1] y) { y = Neg(x) }")
    store(tmp_path, "input_0", np.float32([-1]))
    store(tmp_path, "output_0", np.float32([1.0005]))
    golden("--check", tmp_path)
    (tmp_path / "data.json").write_text('{"rtol": 1e-4}')
    assert "computed 1, stored 1.00049996" in golden("--check", tmp_path, status=1)


def test_nothing_is_demanded_where_onnx_is_silent(tmp_path):
    save_model(tmp_path / "model.onnx", "g (float[1] x) => (float[1] y) { r = RandomUniformLike(x) y = Add(r, x) }")
    store(tmp_path, "input_0", np.float32([0]))
    store(tmp_path, "output_0", np.float32([0.123]))
    assert "ONNX leaves the result unspecified" in golden("--check", tmp_path)


@pytest.mark.parametrize(
    ("x", "y", "on_case", "status"),
    [
        (4, tensor([2.05]), {"tolerance": 0.1}, 0),
        (4, tensor([2.05], tolerance=0.01), {"tolerance": 0.1}, 1),
        (4, tensor([2.05], tolerance=0.01), {"relTolerance": 0.02}, 0),
        (2, tensor([1.4142137]), {}, 0),
        (2, tensor([1.4143]), {}, 1),
        (-1, tensor(["NaN"], allowNaN=True), {"tolerance": 0}, 0),
        (-1, tensor(["NaN"]), {"tolerance": 0}, 1),
        (4, tensor(["Infinity"]), {"relTolerance": 1}, 1),
        (4, {"dtype": "float32", "shape": [2]}, {}, 1),
    ],
)
def test_json_tolerances(tmp_path, x, y, on_case, status):
    file = save_cases(tmp_path, "Sqrt", {"inputs": {"x": tensor([x])}, "outputs": {"y": y}, **on_case})
    assert ("wrong: " in golden("--check", file, status=status)) == bool(status)


def test_values_from_an_unpublished_fill_are_not_judged(tmp_path):
    x = {"dtype": "float32", "shape": [1], "data": {"kind": "fillFloat32"}}
    file = save_cases(tmp_path, "Identity", {"inputs": {"x": x}, "outputs": {"y": tensor([99])}})
    assert "0 wrong, 0 stale, 1 not judged" in golden("--check", file)


def test_an_edited_json_golden_is_stale(tmp_path):
    golden(FIXTURES / "ai.onnx.Sub", "--format", "json", "--out", tmp_path)
    file = tmp_path / "ai.onnx.Sub/test.json"
    assert "2 cases: 0 wrong, 0 stale" in golden("--check", file)
    file.write_text(file.read_text().replace("9223372036854775806", "9223372036854775805"))
    assert "1 wrong, 2 stale" in golden("--check", file, status=1)


@pytest.mark.parametrize("settings", ['{"compare": "bound"}', '{"rtol": 1e-3}'])
def test_one_open_element_leaves_the_others_judged(tmp_path, settings):
    save_model(tmp_path / "model.onnx", "g (float[2] a, float[2] b) => (float[2] y) { y = Max(a, b) }")
    (tmp_path / "data.json").write_text(settings)
    store(tmp_path, "input_0", np.float32([np.nan, 1]))
    store(tmp_path, "input_1", np.float32([5, 2]))
    store(tmp_path, "output_0", np.float32([5, 2]))
    assert "1 case: 0 wrong" in golden("--check", tmp_path)
    store(tmp_path, "output_0", np.float32([5, 1]))
    assert "1 wrong" in golden("--check", tmp_path, status=1)


def test_one_huge_element_does_not_open_the_plain_tolerance(tmp_path):
    model = tmp_path / "power.onnx"
    save_model(model, "g (float[4] x) => (float[4] y) <float e = {10}> { y = Pow(x, e) }")
    np.save(tmp_path / "x.npy", np.float32([1, 2, 3, 1000]))
    golden(model, "--input", f"x={tmp_path}/x.npy", "--out", tmp_path / "out")
    settings = load(tmp_path / "out/power/data.json")
    assert settings["atol"] < 1e-6 and settings["rtol"] < 1e-4

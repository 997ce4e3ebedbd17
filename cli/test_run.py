import json

import numpy as np
import onnx
import pytest
from harness import assay, parse, read_tensor, refusal, write_tensor

ADD = "g (float[N,3] a, float[3] b) => (float[N,3] c) { t = Add(a, b)\n c = Sub(t, a) }"


@pytest.fixture
def model(tmp_path):
    onnx.save(parse(ADD), tmp_path / "é model.onnx")
    np.save(tmp_path / "a.npy", np.ones((2, 3), np.float32))
    write_tensor(tmp_path / "b.pb", np.full(3, 2**-30, np.float32))
    return tmp_path / "é model.onnx"


def inputs(folder):
    return ["--input", f"a={folder}/a.npy", "--input", f"b={folder}/b.pb", "--out", folder / "out"]


@pytest.mark.parametrize(("precision", "expected"), [("declared", 0), ("double", 2**-30)])
def test_the_two_precisions(tmp_path, model, precision, expected):
    assay("run", model, *inputs(tmp_path), "--precision", precision, "--repeat", 3)
    np.testing.assert_array_equal(
        read_tensor(tmp_path / "out/output_0.pb"), np.full((2, 3), expected, np.float32), strict=True
    )
    report = json.loads((tmp_path / "out/run.json").read_text())
    assert (len(report["run_seconds"]), report["notes"]) == (3, [])


def test_seeded_inputs_repeat(tmp_path, model):
    def output(seed):
        assay("run", model, "--seed", seed, "--dim", "N=5", "--output", "t", "--out", tmp_path / "out")
        return read_tensor(tmp_path / "out/output_0.pb")

    assert output(1).shape == (5, 3)
    assert (output(1) == output(1)).all() and (output(1) != output(2)).all()


def test_bad_inputs_get_one_line(tmp_path, model):
    assert "input 'b' (float32[3]) is missing" in refusal("run", model, "--input", f"a={tmp_path}/a.npy")
    assert "no input 'z'" in refusal("run", model, "--input", f"z={tmp_path}/a.npy")
    np.save(tmp_path / "a.npy", np.ones((2, 4), np.float32))
    assert f"{model}: input 'a' is float32[2, 4], but the model declares float32[N, 3]" in refusal(
        "run", model, *inputs(tmp_path)
    )


def test_a_model_cut_anywhere_gets_one_line(tmp_path, model):
    whole = model.read_bytes()
    for length in range(0, len(whole), 7):
        model.write_bytes(whole[:length])
        assert str(model) in refusal("run", model, *inputs(tmp_path))


@pytest.mark.parametrize("dtype", ["?", "i1", ">u2", "<i8", ">f2", ">f4", "f8", ">c8", ">U3", "S2"])
@pytest.mark.parametrize("order", "CF")
def test_npy_files_as_numpy_saves_them(tmp_path, dtype, order):
    array = np.asarray(np.arange(24).reshape(2, 3, 4), dtype=dtype, order=order)
    expected = (
        array.astype(str).astype(object) if array.dtype.kind in "US" else array.astype(array.dtype.newbyteorder("="))
    )
    model = parse("g (float[2,3,4] x) => (y) { y = Identity(x) }")
    model.graph.input[0].type.tensor_type.elem_type = onnx.helper.np_dtype_to_tensor_dtype(expected.dtype)
    onnx.save(model, tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", array)
    assay("run", tmp_path / "m.onnx", "--input", f"x={tmp_path}/x.npy", "--out", tmp_path)
    np.testing.assert_array_equal(read_tensor(tmp_path / "output_0.pb"), expected, strict=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "empty"), ("version https://git-lfs.github.com/spec/v1\n", "Git LFS"), ("<html></html>", "web page")],
)
def test_a_placeholder_for_a_text_model_or_an_npy_file_is_named_for_what_it_is(tmp_path, model, content, cause):
    for name in ("m.onnxtxt", "a.npy"):
        (tmp_path / name).write_text(content)
    assert cause in refusal("run", tmp_path / "m.onnxtxt")
    assert cause in refusal("run", model, *inputs(tmp_path))


def test_extensions_may_be_in_capitals(tmp_path, model):
    (tmp_path / "M.ONNXTXT").write_text(onnx.printer.to_text(parse(ADD)))
    (tmp_path / "a.npy").rename(tmp_path / "A.NPY")
    assay("run", tmp_path / "M.ONNXTXT", "--input", f"a={tmp_path}/A.NPY", "--seed", 0, "--out", tmp_path)
    assert read_tensor(tmp_path / "output_0.pb").shape == (2, 3)


def test_a_repeated_input_overrides_with_a_warning(tmp_path, model):
    np.save(tmp_path / "first.npy", np.ones((5, 3), np.float32))
    assert "warning: --input a is given again" in assay(
        "run", model, "--input", f"a={tmp_path}/first.npy", *inputs(tmp_path)
    )
    assert read_tensor(tmp_path / "out/output_0.pb").shape == (2, 3)
    assert "warning" not in assay("run", model, *inputs(tmp_path))

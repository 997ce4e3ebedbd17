"""Models and inputs as other tools save them."""

import numpy as np
import onnx
import pytest
from golden_command import stored
from harness import assay, parse, read_tensor, refusal

SUB = "g (float[2] a, float[2] b) => (float[2] y) { y = Sub(a, b) }"
A, B = np.float32([10, 20]), np.float32([1, 2])


def result_of(folder, model, *flags):
    if isinstance(model, onnx.ModelProto):
        (folder / "m.onnx").write_bytes(model.SerializeToString())
    printed = assay("run", folder / "m.onnx" if isinstance(model, onnx.ModelProto) else model, *flags, "--out", folder)
    return read_tensor(folder / "output_0.pb").tolist(), printed


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_feeds_the_inputs_of_its_names(tmp_path, save):
    save(tmp_path / "lr=1.npz", b=B, a=A)
    given = ["--input", tmp_path / "lr=1.npz"]
    assert result_of(tmp_path, parse(SUB), *given)[0] == [9, 18]
    model = tmp_path / "m.onnx"
    assay("golden", model, *given, "--out", tmp_path)
    assert stored(tmp_path / "m", "output_0").tolist() == [9, 18]
    assay("diff", model, *given, "--backend", "reference", "--out", tmp_path)
    assay("reduce", model, *given, "--backend", "exec:false {model}", "--budget", 0, "--out", tmp_path / "small")
    assert stored(tmp_path / "small", "input_0").tolist() == [10, 20]
    np.save(tmp_path / "b.npy", A)
    assert result_of(tmp_path, model, *given, "--input", f"b={tmp_path}/b.npy")[0] == [0, 0]


def test_a_bad_archive_is_explained(tmp_path):
    onnx.save(parse(SUB), tmp_path / "m.onnx")
    archive = tmp_path / "in.npz"
    run = ["run", tmp_path / "m.onnx", "--seed", 0, "--out", tmp_path, "--input"]
    np.savez(archive, A, B)
    assert "no input 'arr_0'" in refusal(*run, archive)
    assert "are already named" in refusal(*run, f"a={archive}")
    np.savez(archive, a=np.array([None]))
    assert "array 'a': it holds objects" in refusal(*run, archive)
    np.savez(archive, a=A)
    whole = archive.read_bytes()
    for content in (whole[:-30], whole.replace(A.tobytes(), B.tobytes())):
        archive.write_bytes(content)
        assert "damaged" in refusal(*run, archive)


@pytest.mark.parametrize("extension", ["json", "onnxjson", "textproto", "txtpb", "prototxt", "pbtxt", "onnxtext"])
def test_every_encoding_of_onnx_save(tmp_path, extension):
    path = tmp_path / f"m.{extension}"
    onnx.save(parse("g (float[2] a) => (float[2] y) <float[2] b = {1, 2}> { y = Sub(a, b) }"), path)
    given = tmp_path / ("a.pb" if extension == "onnxtext" else f"a.{extension}")
    onnx.save_tensor(onnx.numpy_helper.from_array(A), given)
    source = path.read_bytes()
    for content in (source, b"\xef\xbb\xbf" + source.replace(b"\n", b" \r\n")):
        path.write_bytes(content)
        assert result_of(tmp_path, path, "--input", f"a={given}")[0] == [9, 18]
    path.write_bytes(source[: len(source) // 2])
    assert "web page" not in refusal("run", path)
    (tmp_path / "m.onnx").write_bytes(source)
    assert "must end in" in refusal("run", tmp_path / "m.onnx")


def test_a_null_among_a_json_models_values_is_refused(tmp_path):
    path = tmp_path / "m.json"
    onnx.save(parse("g () => (float[2] y) <float[2] x = {1.5, 2}> { y = Neg(x) }"), path)
    path.write_text(path.read_text().replace("1.5", "null"))
    assert "null" in refusal("run", path, "--out", tmp_path)


def test_an_external_length_of_zero_is_not_given(tmp_path):
    model = parse("g () => (float[2] y) { y = Identity(w) }")
    weights = model.graph.initializer.add(name="w", data_type=1, dims=[2], data_location=onnx.TensorProto.EXTERNAL)
    for key, value in {"location": "w.bin", "offset": "8", "length": "0"}.items():
        weights.external_data.add(key=key, value=value)
    (tmp_path / "w.bin").write_bytes(B.tobytes() + A.tobytes())
    assert result_of(tmp_path, model)[0] == [10, 20]


@pytest.mark.parametrize(("first", "second"), [(13, '"": 11'), (11, '"": 13'), (13, '"ai.onnx": 11')])
def test_the_higher_of_two_imports_holds_with_a_note(tmp_path, first, second):
    # Softmax-11 would flatten the input, and give quarters.
    graph = "g () => (float[1,2,2] y) <float[1,2,2] x = {0, 0, 0, 0}> { y = Softmax(x) }"
    values, printed = result_of(tmp_path, parse(graph, first, f", {second}"))
    assert values == [[[0.5, 0.5], [0.5, 0.5]]] and "imported twice" in printed
    assert "imported twice" in refusal("run", tmp_path / "m.onnx", "--strict-models")
    result_of(tmp_path, parse(graph, 13, ', "": 13'), "--strict-models")


def test_functions_are_told_apart_by_domain_and_name(tmp_path):
    model = parse("g () => (float[2] y) <float[2] x = {1, -2}> { t = Abs(x) y = Neg(t) }", header=', "a": 1, "a.b": 1')
    for node, (domain, name) in zip(model.graph.node, [("a.b", "c"), ("a", "b.c")], strict=True):
        body = [onnx.helper.make_node(node.op_type, ["in"], ["out"])]
        model.functions.append(onnx.helper.make_function(domain, name, ["in"], ["out"], body, model.opset_import[:1]))
        node.domain, node.op_type = domain, name
    assert result_of(tmp_path, model)[0] == [-1, -2]
    del model.functions[1]
    onnx.save(model, tmp_path / "m.onnx")
    assert "b.c" in refusal("run", tmp_path / "m.onnx")

import json

import numpy as np
import onnx
import pytest
from harness import assay, parse, refusal

LAYERS = """g (float[16,32] x) => (float[16,32] y) {
  [first] a = MatMul(x, w1)  [bend1] b = Tanh(a)
  [second] c = MatMul(b, w2)  [bend2] d = Relu(c)
  [third] e = MatMul(d, w3)  [last] y = Add(e, b)
}"""
RANDOM = np.random.default_rng(0)
WEIGHTS = {name: RANDOM.normal(0, 0.2, (32, 32)).astype(np.float32) for name in ("w1", "w2", "w3")}


def save(path, source=LAYERS, renamed=False, **changed):
    model = parse(source, header=', "com.microsoft": 1')
    for name, array in (WEIGHTS | changed).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    for node in model.graph.node if renamed else []:
        for names in (node.input, node.output):
            names[:] = [f"other_{name}" if name in "abcde" else name for name in names]
    onnx.save(model, path)
    return path


def against(folder, status, *arguments, **keywords):
    other = save(folder / "other.onnx", *arguments, **keywords)
    assay("diff", save(folder / "plain.onnx"), "--against", other, "--out", folder / "out", status=status)
    return json.loads((folder / "out/diff.json").read_text())


@pytest.mark.parametrize("renamed", [False, True])
def test_only_the_node_that_adds_a_difference_is_blamed(tmp_path, renamed):
    assert against(tmp_path, 0, renamed=renamed)["missing_values"] == 0
    report = against(tmp_path, 1, renamed=renamed, w2=WEIGHTS["w2"] * np.float32(1.001))
    assert [fault["nodes"] for fault in report["faults"]] == [["second"]]


def test_a_fused_group_is_named_by_its_heavy_node(tmp_path):
    fused = LAYERS.replace(
        "c = MatMul(b, w2)  [bend2] d = Relu(c)", 'd = com.microsoft.FusedGemm<activation = "Relu">(b, w2)'
    )
    assert all(node["judged"] for node in against(tmp_path, 0, fused)["nodes"])
    [fault] = against(tmp_path, 1, fused, w2=WEIGHTS["w2"] * np.float32(1.001))["faults"]
    assert (fault["node"], fault["nodes"]) == ("second", ["second", "bend2"])


def test_a_factor_that_a_later_node_takes_back_is_no_fault(tmp_path):
    against(tmp_path, 0, w2=WEIGHTS["w2"] * 2, w3=WEIGHTS["w3"] / 2)
    report = against(tmp_path, 1, w2=WEIGHTS["w2"] * 2, w3=WEIGHTS["w3"] / 3)
    assert [fault["node"] for fault in report["faults"]] == ["second", "third"]


def quantized(levels):
    source, weights = LAYERS, {}
    for name, count in levels.items():
        step = np.float32(np.abs(WEIGHTS[name]).max() / count)
        weights |= {name: np.round(WEIGHTS[name] / step).astype(np.int8), f"{name}_step": step}
        source = source.replace(f" {name})", f" {name}_real)")
        source = source.replace("{\n", f"{{\n{name}_real = DequantizeLinear({name}, {name}_step)\n")
    return source, weights


def test_a_lossy_form_has_its_layers_ranked_by_their_noise(tmp_path):
    source, weights = quantized({"w1": 127, "w2": 7, "w3": 31})
    report = against(tmp_path, 0, source, **weights)
    assert report["lossy"] and [layer["node"] for layer in report["noise"]] == ["second", "third", "first"]
    # On inputs that have nothing to do with them, a product is about as noisy as its weights.
    error = weights["w2"] * weights["w2_step"] - WEIGHTS["w2"]
    expected = 20 * np.log10(np.linalg.norm(WEIGHTS["w2"]) / np.linalg.norm(error))
    assert report["noise"][0]["snr_db"] == pytest.approx(expected, abs=1)


def test_a_lossy_layer_that_has_lost_its_signal_is_a_fault(tmp_path):
    source, weights = quantized({"w2": 127})
    weights["w2"] = weights["w2"].T.copy()
    assert [fault["node"] for fault in against(tmp_path, 1, source, **weights)["faults"]] == ["second"]


def test_a_model_with_other_inputs_is_refused(tmp_path):
    other = save(tmp_path / "other.onnx", LAYERS.replace("x) =>", "x, float z) =>"))
    assert "'z'" in refusal("diff", save(tmp_path / "plain.onnx"), "--against", other, "--out", tmp_path / "out")


def test_a_mask_of_bytes_does_not_make_a_form_lossy(tmp_path):
    masked = "sign = Greater(c, zero) byte = Cast<to = 2>(sign) mask = Cast<to = 1>(byte) d = Mul(c, mask)"
    source = LAYERS.replace("d = Relu(c)", masked)
    report = against(tmp_path, 1, source, zero=np.float32(0), w3=WEIGHTS["w3"] * np.float32(1.001))
    assert not report["lossy"] and [fault["node"] for fault in report["faults"]] == ["third"]


def test_a_narrow_weight_that_is_unused_or_a_mask_does_not_make_a_form_lossy(tmp_path):
    source = LAYERS.replace("d = Relu(c)", "all = Cast<to = 1>(flags) kept = Mul(c, all) d = Relu(kept)")
    changed = {
        "flags": np.ones(32, np.uint8),
        "unused": np.ones(4, np.float16),
        "w3": WEIGHTS["w3"] * np.float32(1.001),
    }
    assert [fault["node"] for fault in against(tmp_path, 1, source, **changed)["faults"]] == ["third"]


RESHAPE = """g (float[2,2,4] x) => (float[2,8] y) <int64[1] a = {%d}, int64[1] b = {%d}> {
  s = Concat<axis = 0>(a, b)  y = Reshape(x, s)
}"""


def pair(folder, first, other, *flags, status):
    for name, source in (("first", first), ("other", other)):
        onnx.save(parse(source), folder / f"{name}.onnx")
    files = folder / "first.onnx", "--against", folder / "other.onnx"
    assay("diff", *files, *flags, "--out", folder / "out", status=status)
    return json.loads((folder / "out/diff.json").read_text())


@pytest.mark.parametrize(
    ("first", "other"),
    [
        pytest.param(
            "g (float[9] a, float[9] b, float[9] c) => (float[9] y) { d = Sub(a, b) y = Mul(d, c) }",
            "g (float[9] b, float[9] a, float[9] gain) => (float[9] y) { d = Sub(a, b) y = Mul(d, gain) }",
            id="inputs reordered and one renamed",
        ),
        pytest.param(
            "g (float[64] x) => (float[64] y) { v0 = Sin(x) v1 = Relu(v0) y = Exp(v1) }",
            """g (float[64] x) => (float[64] y)
            { n = Neg(x) s = Sin(n) z = Sub(x, x) m = Min(s, z) v0 = Neg(m) y = Exp(v0) }""",
            id="values numbered anew",
        ),
        pytest.param(RESHAPE % (2, 8), RESHAPE % (0, -1), id="a shape written another way"),
    ],
)
def test_forms_that_compute_the_same_have_no_fault(tmp_path, first, other):
    assert all(node["judged"] for node in pair(tmp_path, first, other, status=0)["nodes"])


def test_a_node_that_was_lost_is_named_alone(tmp_path):
    report = against(tmp_path, 1, LAYERS.replace("Relu(c)", "Identity(c)"))
    assert [fault["nodes"] for fault in report["faults"]] == [["bend2"]]


def test_an_output_that_is_a_weight_is_compared_too(tmp_path):
    source = "g (float[8] x) => (float[8] y, float[2] w) <float[2] w = {1, 2}> { y = Exp(x) }"
    [fault] = pair(tmp_path, source, source.replace("1, 2", "2, 1"), status=1)["faults"]
    assert (fault["nodes"], fault["output"]) == ([], "w")


def test_a_lossy_form_whose_outputs_are_only_noise_is_no_pass(tmp_path):
    source = "g (float[256] x) => (float[256] y) <float far = {1e5}> { a = Tanh(x) b = Mul(a, far) y = Sin(b) }"
    narrowed = source.replace("a = Tanh(x)", "half = Cast<to = 10>(x) t = Tanh(half) a = Cast<to = 1>(t)")
    [fault] = pair(tmp_path, source, narrowed, status=1)["faults"]
    assert (fault["nodes"], fault["output"]) == ([], "y")


def test_a_factor_may_be_taken_back_in_the_next_batch(tmp_path):
    steps = " ".join(f"a{i} = Mul(v{i}, k) b{i} = Neg(a{i}) v{i + 1} = Div(b{i}, k)" for i in range(10))
    source = f"g (float[256,256] v0) => (float[256,256] v10) <float k = {{2}}> {{ {steps} }}"
    pair(tmp_path, source, source.replace("{2}", "{8}"), "--max-memory", "32M", status=0)


@pytest.mark.parametrize(("to", "wrong"), [(onnx.TensorProto.FLOAT16, 1.2), (onnx.TensorProto.BFLOAT16, 1.5)])
def test_a_16_bit_type_does_not_excuse_wrong_weights(tmp_path, to, wrong):
    source = LAYERS.replace("[second] c = MatMul(b, w2)", "wide = Cast<to = 1>(w2) [second] c = MatMul(b, wide)")
    narrow = onnx.helper.tensor_dtype_to_np_dtype(to)
    assert against(tmp_path, 0, source, w2=WEIGHTS["w2"].astype(narrow))["lossy"]
    report = against(tmp_path, 1, source, w2=(WEIGHTS["w2"] * wrong).astype(narrow))
    assert [fault["nodes"] for fault in report["faults"]] == [["second"]]
    assert report["noise"][0]["snr_db"] == pytest.approx(-20 * np.log10(wrong - 1), abs=0.2)


def test_a_layer_whose_result_underflows_in_float16_is_not_at_fault(tmp_path):
    source = LAYERS.replace("d = Relu(c)", "d = Mul(c, tiny)")
    half = source.replace("d = Mul(c, tiny)", "p = Mul(c, tiny) h = Cast<to = 10>(p) d = Cast<to = 1>(h)")
    tiny = np.float32(1e-7)
    plain, other = save(tmp_path / "plain.onnx", source, tiny=tiny), save(tmp_path / "half.onnx", half, tiny=tiny)
    assay("diff", plain, "--against", other, "--out", tmp_path / "out")
    noisiest = json.loads((tmp_path / "out/diff.json").read_text())["noise"][0]
    assert 3 < noisiest["snr_db"] < 20


def test_a_layer_whose_weights_underflow_in_float16_is_not_at_fault(tmp_path):
    source = LAYERS.replace("[second] c = MatMul(b, w2)", "large = Mul(b, gain) [second] c = MatMul(large, w2)")
    half = source.replace("[second] c = MatMul(large, w2)", "wide = Cast<to = 1>(w2) [second] c = MatMul(large, wide)")
    gain, tiny = np.float32(1000), WEIGHTS["w2"] * np.float32(5e-7)
    plain = save(tmp_path / "plain.onnx", source, gain=gain, w2=tiny)
    other = save(tmp_path / "half.onnx", half, gain=gain, w2=tiny.astype(np.float16))
    assay("diff", plain, "--against", other, "--out", tmp_path / "out")
    noisiest = json.loads((tmp_path / "out/diff.json").read_text())["noise"][0]
    assert noisiest["node"] == "second" and 3 < noisiest["snr_db"] < 20

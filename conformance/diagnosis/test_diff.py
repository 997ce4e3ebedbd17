import json
import time

import numpy as np
import onnx
import pytest
from harness import FAULTY, assay, field_of, parse, refusal, write_tensor

import onnx_assay

NETWORK = """g (float[1,4,12,12] x) => (float[1,8] y) {
  [conv1] a = Conv<pads = [1, 1, 1, 1]>(x, w1)
  [relu1] b = Relu(a)
  [conv2] c = Conv<pads = [1, 1, 1, 1]>(b, w2)
  [norm] d = BatchNormalization(c, scale, bias, mean, variance)
  [gelu] e = Gelu(d)
  [add] f = Add(e, b)
  [pool] h = GlobalAveragePool(f)
  [flat] i = Flatten(h)
  [matmul] y = MatMul(i, w3)
}"""


@pytest.fixture
def network(tmp_path):
    model, random = parse(NETWORK), np.random.default_rng(0)
    shapes = {"w1": (8, 4, 3, 3), "w2": (8, 8, 3, 3), "w3": (8, 8), "scale": 8, "bias": 8, "mean": 8, "variance": 8}
    for name, shape in shapes.items():
        weights = random.uniform(0.5 if name == "variance" else -0.5, 1, shape) * (0.3 if name[0] == "w" else 1)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights.astype(np.float32), name))
    onnx.save(model, tmp_path / "network.onnx")
    return tmp_path / "network.onnx"


def diff(model, faults, *flags):
    out = model.parent / "out"
    assay("diff", model, *flags, "--out", out, status=bool(faults), env={"FAULTS": json.dumps(faults)})
    return json.loads((out / "diff.json").read_text())


def test_a_healthy_backend_has_no_fault(network):
    report = diff(network, {}, "--backend", "onnxruntime")
    assert report["faults"] == [] and all(node["judged"] for node in report["nodes"])


def test_a_constant_that_the_model_gives_is_judged(tmp_path):
    model = parse("g () => (float[2] y) { y = Constant<value = float[2] {1, 2}>() }")
    onnx.save(model, tmp_path / "m.onnx")
    for values, faults in (([1, 2], []), ([1, 3], ["y"])):
        write_tensor(tmp_path / "y.pb", np.array(values, np.float32))
        report = diff(
            tmp_path / "m.onnx", faults, "--backend", f"exec:sh -c 'cp {tmp_path}/y.pb $1' {{model}} {{outputs}}"
        )
        assert [fault["node"] for fault in report["faults"]] == faults


def test_every_fault_comes_out_in_one_pass_and_no_other_node_is_blamed(network):
    faults = {
        "conv2": "shifted_window",
        "norm": "epsilon",
        "gelu": "tanh_gelu",
        "add": "truncated",
        "matmul": "dropped_term",
    }
    assert [fault["node"] for fault in diff(network, faults, "--backend", FAULTY)["faults"]] == list(faults)


def test_a_fault_that_needs_a_fusion_is_found(network):
    [fault] = diff(network, {"conv1": "fused"}, "--backend", FAULTY)["faults"]
    assert (fault["nodes"], fault["only_when_fused"]) == (["conv1", "relu1"], True)


@pytest.mark.parametrize(
    ("where", "pattern"),
    [
        (np.s_[:, 3], "only in channel 3"),
        (np.s_[:, :, -1], "only in the last row"),
        (np.s_[0, 1, 2, 3], "in one element"),
    ],
)
def test_a_dump_stands_in_for_a_backend(network, where, pattern):
    x = np.random.default_rng(1).normal(size=(1, 4, 12, 12)).astype(np.float32)
    (a, b), _ = onnx_assay.Model(network).run({"x": x}, ["a", "b"])
    b[where] = np.nan
    dump = network.parent / "dump"
    write_tensor(dump / "a.pb", a)
    np.save(dump / "b.npy", b)
    np.save(network.parent / "x.npy", x)
    report = diff(network, {"b": "wrong"}, "--dump", dump, "--input", f"x={network.parent}/x.npy")
    assert [(fault["node"], fault["pattern"]) for fault in report["faults"]] == [("relu1", pattern)]
    assert report["first_nonfinite"] == {"node": "relu1", "op": "Relu", "in_reference_too": False}


def test_a_dump_may_hold_a_value_in_a_wider_type(tmp_path):
    onnx.save(parse("g (float16[64] x) => (float16[64] y) { a = Exp(x) y = Sqrt(a) }"), tmp_path / "m.onnx")
    x = np.linspace(-2, 2, 64).astype(np.float16)
    np.save(tmp_path / "x.npy", x)
    write_tensor(tmp_path / "dump/a.pb", np.exp(np.float32(x)))
    for factor, faults in ((1, []), (1.01, ["y"])):
        write_tensor(tmp_path / "dump/y.pb", np.exp(np.float32(x) / 2) * np.float32(factor))
        report = diff(tmp_path / "m.onnx", faults, "--dump", tmp_path / "dump", "--input", f"x={tmp_path}/x.npy")
        assert [fault["node"] for fault in report["faults"]] == faults


def test_float32_values_that_were_kept_in_float64_are_no_fault(tmp_path):
    source = "g (float[64] x) => (float[64] y) <float far = {1000}> { a = Add(x, far) b = Abs(a) y = Sub(b, far) }"
    onnx.save(parse(source), tmp_path / "m.onnx")
    x = np.linspace(-2, 2, 64, dtype=np.float32)
    np.save(tmp_path / "x.npy", x)
    for name in "ab":
        write_tensor(tmp_path / f"dump/{name}.pb", x + np.float32(1000))
    for y, faults in ((x, []), (x + np.float32(1e-5), ["y"])):
        write_tensor(tmp_path / "dump/y.pb", y)
        report = diff(tmp_path / "m.onnx", faults, "--dump", tmp_path / "dump", "--input", f"x={tmp_path}/x.npy")
        assert [fault["node"] for fault in report["faults"]] == faults


def test_outputs_that_hold_nan_are_not_put_down_to_rounding(tmp_path):
    onnx.save(parse("g (float[64] x) => (float[64] y) { a = Log(x) y = Softmax(a) }"), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", np.linspace(-1, 1, 64, dtype=np.float32))
    report = diff(tmp_path / "m.onnx", {}, "--backend", "reference", "--input", f"x={tmp_path}/x.npy")
    assert "NaN" in report["verdict"] and report["first_nonfinite"]["node"] == "a"


def reduce(source, faults, outcome):
    """Checks that the result fails on that backend and passes on ours, and gives its model."""
    case, env = source.parent / "small", {"FAULTS": json.dumps(faults)}
    assay("reduce", source, "--backend", FAULTY, "--out", case, env=env)
    assay("test", case, "--out", source.parent / "out")
    assay("test", case, "--backend", FAULTY, "--out", source.parent / "out", status=1, env=env)
    assert field_of(source.parent / "out", "outcome") == {"small": outcome}
    onnx.checker.check_model(case / "model.onnx", full_check=True)
    assert onnx.parser.parse_model((case / "model.txt").read_text()).graph.node
    return onnx.load(case / "model.onnx")


@pytest.mark.parametrize(
    ("fault", "outcome"), [("dropped_term", "mismatch"), ("last_element", "mismatch"), ("error", "error")]
)
def test_a_failure_reduces_to_one_small_node(network, fault, outcome):
    graph = reduce(network, {"conv2": fault}, outcome).graph
    assert [node.name for node in graph.node] == ["conv2"]
    assert np.prod([dim.dim_value for dim in graph.input[0].type.tensor_type.shape.dim]) <= 9


def test_a_failure_inside_a_loop_comes_out_of_it(tmp_path):
    source = """g (float[5,7] x) => (float[5,7] y) <int64 n = {3}> {
      outer = Abs(x)
      y = Loop(n, , x) <body = b (int64 i, bool go, float[5,7] v) => (bool on, float[5,7] w) {
        on = Identity(go)
        sum = Add(v, outer)
        w = Gelu(sum)
      }>
    }"""
    onnx.save(parse(source), tmp_path / "loop.onnx")
    assert [node.op_type for node in reduce(tmp_path / "loop.onnx", {"Gelu": "tanh_gelu"}, "mismatch").graph.node] == [
        "Gelu"
    ]


def test_there_is_nothing_to_reduce_on_a_healthy_backend(network):
    assert "nothing to reduce" in refusal(
        "reduce", network, "--backend", "reference", "--out", network.parent / "small"
    )


def test_a_trial_that_hangs_does_not_outlast_the_budget(network):
    started, flags = time.monotonic(), ["--timeout", 3, "--budget", 3.5, "--out", network.parent / "small"]
    printed = assay("reduce", network, "--backend", FAULTY, *flags, env={"FAULTS": '{"Conv": "hang"}'})
    assert "(stopped early): timeout" in printed
    assert time.monotonic() - started < 6


def test_a_node_of_which_nothing_is_demanded_is_not_called_judged(tmp_path):
    source = "g (float[3] x) => (int32[3] y) { z = Sub(x, x) nan = Div(z, z) open = Cast<to = 6>(nan) y = Sign(open) }"
    onnx.save(parse(source), tmp_path / "noisy.onnx")
    report = diff(tmp_path / "noisy.onnx", {}, "--backend", "onnxruntime")
    assert [node["judged"] for node in report["nodes"]] == [True, True, False, True]


def test_a_copy_of_a_weight_hides_no_precision(tmp_path):
    model = parse("g (float16[64,256] x) => (float16[64,256] y) { s = Identity(w) y = LayerNormalization(x, s) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(256, np.float16), "w"))
    onnx.save(model, tmp_path / "norm.onnx")
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(size=(64, 256)).astype(np.float16))
    flags = ["--backend", FAULTY, "--input", f"x={tmp_path}/x.npy"]
    [fault] = diff(tmp_path / "norm.onnx", {"LayerNormalization": "epsilon"}, *flags)["faults"]
    assert fault["node"] == "y"


def test_external_data_in_a_function_goes_with_the_model(tmp_path):
    source = """g (float[4] x) => (float[4] y) { a = local.shift(x) y = Exp(a) }
    <domain: "local", opset_import: ["": 21]> shift (v) => (w) { c = Constant<value_float = 1.0>() w = Add(v, c) }"""
    model = parse(source, header=', "local": 1')
    weights = onnx.numpy_helper.from_array(np.float32([1, 2, 3, 4]), "c")
    model.functions[0].node[0].attribute[0].CopyFrom(onnx.helper.make_attribute("value", weights))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0, convert_attribute=True)
    assert all(node["judged"] for node in diff(tmp_path / "m.onnx", {}, "--backend", "onnxruntime")["nodes"])


def test_a_value_spoilt_on_its_way_out_is_not_blamed_on_its_readers(network):
    faults = {"conv1": "last_element", "conv2": "last_element", "gelu": "scaled", "add": "truncated"}
    assert [fault["node"] for fault in diff(network, faults, "--backend", FAULTY)["faults"]] == list(faults)


def test_a_diff_that_judged_no_node_is_no_pass(tmp_path):
    # ONNX does not say what an integer is that a NaN has been cast to.
    onnx.save(parse("g (float[1] x) => (int32[1] y) { y = Cast<to = 6>(x) }"), tmp_path / "m.onnx")
    write_tensor(tmp_path / "x.pb", np.float32([np.nan]))
    flags = ["--input", f"x={tmp_path}/x.pb", "--backend", "reference", "--out", tmp_path / "out"]
    assert "no node could be judged" in assay("diff", tmp_path / "m.onnx", *flags, status=1)

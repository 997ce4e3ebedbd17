"""`diff` on backends that hide values, throw, fuse or remember, and on models that are large or hold unknown nodes."""

import json

import numpy as np
import onnx
import pytest
from harness import FAULTY, ROOT, assay, parse, refusal, write_case

CHAIN = """g (float[2,8] x) => (float[4,4] y) <int64[1] two = {2}> {
  [matmul] a = MatMul(x, w)
  [relu] b = Relu(a)
  [shape] s = Shape(b)
  [sum] t = ReduceSum(s)
  [less] u = Sub(t, two)
  [half] v = Div(u, two)
  [both] size = Concat<axis = 0>(v, v)
  [tanh] c = Tanh(b)
  [reshape] y = Reshape(c, size)
}"""
WRAPPER = """
import sys
import onnx
sys.path.insert(0, {testing!r})
import faulty_backend

class Prepared:
    def __init__(self, model):
        self.names = [output.name for output in model.graph.output]
        self.ops = [node.op_type for node in model.graph.node]
        self.model, self.first = model, None
        {on_prepare}
        self.inner = faulty_backend.prepare(model)

    def run(self, inputs):
        values = self.inner.run(inputs)
        self.first = self.first or values
        return {result}

def prepare(model, device="CPU"):
    return Prepared(model)
"""


def backend(folder, on_prepare="pass", result="values"):
    source = WRAPPER.format(testing=str(ROOT / "testing"), on_prepare=on_prepare, result=result)
    (folder / "wrapped.py").write_text(source)
    return f"python:{folder}/wrapped.py"


def diff(source, out, *flags, status, faults=None):
    assay("diff", source, *flags, "--out", out / "out", status=status, env={"FAULTS": json.dumps(faults or {})})
    return json.loads((out / "out/diff.json").read_text())


@pytest.fixture
def chain(tmp_path):
    model = parse(CHAIN)
    weights = np.random.default_rng(0).normal(size=(8, 8)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, tmp_path / "chain.onnx")
    return tmp_path / "chain.onnx"


@pytest.mark.parametrize(
    "hiding",
    [
        {"result": "[None if name == 'a' else value for name, value in zip(self.names, values)]"},
        {"on_prepare": "assert not {'a', 's', 'size'} & set(self.names)"},
        {"result": "[value[:0, :0] if name == 'a' else value for name, value in zip(self.names, values)]"},
        {"result": "[value.ravel() if name == 'a' else value for name, value in zip(self.names, values)]"},
    ],
)
def test_a_value_that_cannot_be_shown_is_missing_and_not_wrong(chain, tmp_path, hiding):
    flags = ["--backend", backend(tmp_path, **hiding)]
    report = diff(chain, tmp_path, *flags, status=0)
    assert report["missing_values"] > 0 and all(node["judged"] for node in report["nodes"])
    [fault] = diff(chain, tmp_path, *flags, status=1, faults={"matmul": "scaled"})["faults"]
    assert (fault["node"], fault["nodes"], fault["output"]) == ("matmul", ["matmul", "relu"], "b")


def test_a_buffer_that_was_never_filled_is_missing_and_zeros_that_spread_are_wrong(chain, tmp_path):
    result = "[value * 0 if name in 'a b'.split() else value for name, value in zip(self.names, values)]"
    assert diff(chain, tmp_path, "--backend", backend(tmp_path, result=result), status=0)["missing_values"] == 2
    report = diff(chain, tmp_path, "--backend", backend(tmp_path, result=result.replace("a b", "a b c y")), status=1)
    assert [fault["nodes"] for fault in report["faults"]] == [["matmul"]]


@pytest.mark.parametrize("kind", ["error", "crash"])
def test_the_node_at_which_a_backend_fails_is_named(chain, tmp_path, kind):
    [fault] = diff(chain, tmp_path, "--backend", FAULTY, status=1, faults={"tanh": kind})["faults"]
    assert (fault["nodes"], fault["outcome"]) == (["tanh"], kind)


def test_a_failure_that_needs_two_distant_nodes_names_just_those(chain, tmp_path):
    flags = ["--backend", backend(tmp_path, "assert not {'MatMul', 'Tanh'} <= set(self.ops)")]
    assert [fault["nodes"] for fault in diff(chain, tmp_path, *flags, status=1)["faults"]] == [["matmul", "tanh"]]


def test_a_backend_that_runs_nothing_blames_no_node(chain, tmp_path):
    assert "Identity" in refusal("diff", chain, "--backend", "exec:false {model}", "--out", tmp_path / "out")


def test_a_backend_that_lacks_identity_too_has_its_missing_operator_named(chain, tmp_path):
    flags = ["--backend", backend(tmp_path, "assert not {'Identity', 'Tanh'} & set(self.ops), 'unknown operator'")]
    assert [fault["nodes"] for fault in diff(chain, tmp_path, *flags, status=1)["faults"]] == [["tanh"]]


def test_a_wrong_output_that_no_node_computes_is_not_pinned_on_a_node(tmp_path):
    onnx.save(
        parse("g (float[8] x) => (float[8] y, float[2] w) <float[2] w = {1, 2}> { y = Exp(x) }"), tmp_path / "m.onnx"
    )
    flags = ["--backend", backend(tmp_path, result="[v * 2 if n == 'w' else v for n, v in zip(self.names, values)]")]
    [fault] = diff(tmp_path / "m.onnx", tmp_path, *flags, status=1)["faults"]
    assert (fault["nodes"], fault["output"]) == ([], "w")


@pytest.mark.parametrize("sets", [1, 2])
def test_a_wrong_answer_that_does_not_come_again_fails_and_blames_no_node(tmp_path, sets):
    model = parse("g (float[64] x) => (float[64] y) { a = Exp(x) y = Tanh(a) }")
    x = np.linspace(-2, 1, 64, dtype=np.float32)
    for number in range(sets):
        write_case(tmp_path / "case", model, [x], [np.tanh(np.exp(x))], number)
    counts = "Prepared.count = self.number = getattr(Prepared, 'count', 0) + 1"
    flags = [
        "--backend",
        backend(tmp_path, counts, "[v + (self.number == 1 and self.first is values) for v in values]"),
    ]
    [fault] = diff(tmp_path / "case", tmp_path, *flags, status=1)["faults"]
    assert (fault["nodes"], fault["output"]) == ([], "y")


def test_a_wrong_value_that_needs_two_nodes_is_not_pinned_on_one(chain, tmp_path):
    result = "[v + 1 if n == 'a' and 'Relu' in self.ops else v for n, v in zip(self.names, values)]"
    [fault] = diff(chain, tmp_path, "--backend", backend(tmp_path, result=result), status=1)["faults"]
    assert fault["nodes"] == ["matmul", "relu"]


def test_a_stale_answer_to_the_second_data_set_is_found(tmp_path):
    model = parse("g (float[3] x) => (float[3] y) { a = Neg(x) y = Abs(a) }")
    for number, x in enumerate(np.float32([[1, 2, 3], [4, 5, 6]])):
        write_case(tmp_path / "case", model, [x], [x], number)
    flags = ["--backend", backend(tmp_path, result="self.first")]
    report = diff(tmp_path / "case", tmp_path, *flags, status=1)
    assert (report["data_set"], [fault["node"] for fault in report["faults"]]) == ("test_data_set_1", ["a"])
    diff(tmp_path / "case", tmp_path, *flags, "--data-set", 1, status=0)


TWIST = "for n in model.graph.node: n.op_type, n.domain = n.op_type.replace('Twist', 'Sin'), ''"


@pytest.fixture
def twisted(tmp_path):
    source = "g (float[2,8] x) => (float[2,8] y) { a = Exp(x) b = private.Twist(a) c = Relu(b) y = Tanh(c) }"
    onnx.save(parse(source, header=', "private": 1'), tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


@pytest.mark.parametrize(
    ("result", "judged"),
    [
        ("values", [True, False, True, True]),
        ("[None if n == 'b' else v for n, v in zip(self.names, values)]", [True, False, False, True]),
    ],
)
def test_a_node_without_a_kernel_is_left_out_and_the_rest_is_judged(twisted, tmp_path, result, judged):
    flags = ["--backend", backend(tmp_path, TWIST, result)]
    report = diff(twisted, tmp_path, *flags, status=0)
    assert [node["judged"] for node in report["nodes"]] == judged and "every" not in report["verdict"]
    report = diff(twisted, tmp_path, *flags, status=1, faults={"Tanh": "scaled"})
    assert [fault["node"] for fault in report["faults"]] == ["y"]


def test_a_node_without_a_kernel_does_not_hide_where_the_backend_throws(twisted, tmp_path):
    report = diff(twisted, tmp_path, "--backend", backend(tmp_path, TWIST), status=1, faults={"Tanh": "error"})
    assert [fault["nodes"] for fault in report["faults"]] == [["y"]]
    assert "Twist" in refusal("diff", twisted, "--backend", "onnxruntime", "--out", tmp_path / "out")


@pytest.mark.parametrize(
    ("faults", "nodes"), [({}, []), ({"n5000": "scaled"}, [["n5000"]]), ({"mix": "fused"}, [["mix", "y"]])]
)
def test_a_long_model_is_judged_in_parts_and_as_a_whole(tmp_path, faults, nodes):
    steps = " ".join(f"[n{i}] v{i + 1} = {'Neg' if i % 2 else 'Abs'}(v{i})" for i in range(8200))
    source = f"g (float[2,2] v0) => (float[2,2] y) {{ {steps} [mix] m = MatMul(v8200, v8200) y = Relu(m) }}"
    onnx.save(parse(source), tmp_path / "m.onnx")
    report = diff(tmp_path / "m.onnx", tmp_path, "--backend", FAULTY, status=bool(faults), faults=faults)
    assert [fault["nodes"] for fault in report["faults"]] == nodes and all(node["judged"] for node in report["nodes"])


@pytest.mark.parametrize(("result", "nodes"), [("values", []), ("[v * 1.00001 for v in values]", [["a"]])])
def test_a_large_model_is_held_to_its_whole_bound(tmp_path, result, nodes):
    # Its weights are handed over as external data, and its values are enough for the narrow bounds to be tried first.
    steps = " ".join(f"v{i + 1} = Neg(v{i})" for i in range(40))
    model = parse(f"g (float[32,1024] x) => (float[32,4096] y) {{ a = MatMul(x, w) v0 = Neg(a) {steps} y = Neg(v40) }}")
    weights = np.random.default_rng(0).normal(size=(1024, 4096)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, tmp_path / "m.onnx")
    report = diff(tmp_path / "m.onnx", tmp_path, "--backend", backend(tmp_path, result=result), status=bool(nodes))
    assert [fault["nodes"] for fault in report["faults"]] == nodes


@pytest.mark.parametrize("on_prepare", ["pass", "assert model.graph.input[0].name == 'x' or len(self.ops) == 1"])
def test_values_that_exceed_the_memory_limit_are_taken_in_batches(tmp_path, on_prepare):
    # The second backend cannot run the model in parts.
    steps = " ".join(f"[n{i}] v{i + 1} = {'Sin' if i % 2 else 'Cos'}(v{i})" for i in range(80))
    model = parse(f"g (float[256,256] x) => (float[256,256] v80) {{ v0 = Add(x, w) {steps} }}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((256, 256), np.float32), "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True)
    flags = ["--backend", backend(tmp_path, on_prepare), "--max-memory", "20M"]
    report = diff(tmp_path / "m.onnx", tmp_path, *flags, status=1, faults={"n3": "scaled", "n60": "scaled"})
    assert [fault["nodes"] for fault in report["faults"]] == [["n3"], ["n60"]]
    assert all(node["judged"] for node in report["nodes"])


@pytest.mark.parametrize(
    "source",
    [
        "g (float16[4096] a, float16[4096] b) => (int32[4096] y) { q = Div(a, b) y = Cast<to = 6>(q) }",
        """g (float16[4096] x) => (float16[4096] y) <float16 a = {17891}, float16 b = {18056}>
        { s = Add(a, b) y = Mul(x, s) }""",
    ],
)
def test_extra_precision_is_no_fault(tmp_path, source):
    onnx.save(parse(source), tmp_path / "m.onnx")
    assert diff(tmp_path / "m.onnx", tmp_path, "--backend", "onnxruntime", status=0)["model_fault"] is None


def test_an_overflow_is_the_models_fault_and_a_mask_is_not(tmp_path):
    source = """g (float16[8,4] x) => (float16[8,4] y) <float gain = {900}, float[4] lowest = {0, 0, 0, -1e30}> {
      mask = Cast<to = 10>(lowest)  masked = Add(x, mask)  shares = Softmax(masked)
      g = Cast<to = 10>(gain)  large = Mul(shares, g)  squares = Mul(large, large)
      mean = ReduceMean(squares)  root = Sqrt(mean)  y = Div(large, root)
    }"""
    onnx.save(parse(source), tmp_path / "m.onnx")
    # onnxruntime computes these nodes in float32.
    for name, verdict in (("reference", "The model is at fault"), ("onnxruntime", "No fault, but")):
        report = diff(tmp_path / "m.onnx", tmp_path, "--backend", name, status=0)
        assert report["verdict"].startswith(verdict)
        assert report["keep_in_float32"] == ["squares", "mean", "root"]
        assert report["first_nonfinite"]["node"] == "squares"


def test_a_rounding_that_is_magnified_is_named(tmp_path):
    source = """g (float16[64] x) => (float16[64] y) <float far = {3000}> {
      offset = Cast<to = 10>(far)  a = Tanh(x)  high = Add(a, offset)  low = Sub(high, offset)  y = Sin(low)
    }"""
    onnx.save(parse(source), tmp_path / "m.onnx")
    report = diff(tmp_path / "m.onnx", tmp_path, "--backend", "reference", status=0)
    assert report["keep_in_float32"] == ["high", "low"] and report["model_fault"]["remaining_error"] < 0.01


def test_values_that_are_worked_out_only_for_show_blame_nobody(tmp_path):
    source = "g (float[512] x) => (float[512] y) <float[1] far = {100}> { high = Add(x, far) y = Sub(high, far) }"
    onnx.save(parse(source), tmp_path / "m.onnx")
    # It sees that the two nodes cancel, but still computes the first if it is asked for that.
    result = "[inputs[0] if n == 'y' and 'Add' in self.ops else v for n, v in zip(self.names, values)]"
    diff(tmp_path / "m.onnx", tmp_path, "--backend", backend(tmp_path, result=result), status=0)


def test_an_overflow_in_one_row_of_a_norm_is_found_by_its_range(tmp_path):
    source = """g (float16[4,2] x) => (float16[4,2] y) <float unit = {1}> {
      one = Cast<to = 10>(unit)  squares = Mul(x, x)  mean = ReduceMean<axes = [1]>(squares)
      root = Sqrt(mean)  inverse = Div(one, root)  y = Mul(x, inverse)
    }"""
    onnx.save(parse(source, opset=17), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", np.float16([[9000, 1], [1, 2], [2, 1], [1, 1]]))
    report = diff(tmp_path / "m.onnx", tmp_path, "--backend", "reference", "--input", f"x={tmp_path}/x.npy", status=0)
    causes = [(node["node"], node["cause"]) for node in report["model_fault"]["nodes"]]
    assert causes == [("squares", "range"), ("mean", "range"), ("root", "reader")]


def test_a_pair_of_casts_that_undoes_a_conversion_is_pointed_out(tmp_path):
    source = """g (float[8] x) => (float[8] y) <float gain = {1e6}> {
      large = Mul(x, gain)  narrow = Cast<to = 10>(large)  wide = Cast<to = 1>(narrow)  y = Div(wide, gain)
    }"""
    onnx.save(parse(source), tmp_path / "m.onnx")
    unnamed, casts = diff(tmp_path / "m.onnx", tmp_path, "--backend", "reference", status=0)["notes"]
    assert "have no name" in unnamed and casts.startswith("narrow narrows a value only")

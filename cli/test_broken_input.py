"""Each kind of broken model or tensor, through each way in: one line with the file, the node and the cause."""

import re
import resource

import numpy as np
import pytest
from harness import assay, cases_in, parse, refusal, write_case, write_neg_case
from onnx import TensorProto

import onnx_assay

X = np.arange(4, dtype=np.float32).reshape(1, 1, 4)
MODEL, INPUT = "model.onnx", "test_data_set_0/input_0.pb"
AGAIN = """
<domain: "my", opset_import: ["my": 1]> Again (x) => (y) { y = my.Again(x) }
<domain: "my", opset_import: ["my": 1]> Ping (x) => (y) { y = my.Pong(x) }
<domain: "my", opset_import: ["my": 1]> Pong (x) => (y) { y = my.Ping(x) }
"""


def model_of(nodes, constants="int64 unused = {0}"):
    return parse(f"g (float[1,1,4] x) => (y) <{constants}> {{ {nodes} }}" + AGAIN, header=', "my": 1')


def tensor(dims, data=b""):
    return TensorProto(name="w", data_type=TensorProto.FLOAT, dims=dims, raw_data=data)


def external(location, offset=0):
    kept = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=X.shape, data_location=TensorProto.EXTERNAL)
    kept.external_data.add(key="location", value=location)
    kept.external_data.add(key="offset", value=str(offset))
    return kept


NOT_MESSAGES = {
    "empty": (b"", "it is empty"),
    "lfs_pointer": (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "Git LFS pointer"),
    "web_page": (b"\n<!DOCTYPE html>\n<html><body>Sign in</body></html>\n", "web page"),
}
TENSORS = {
    "short_data": (tensor(X.shape, b"1234"), r"holds 4 bytes, but float32\[1, 1, 4\] needs 16"),
    "no_data_for_a_petabyte": (tensor([1 << 48]), "holds 0 values"),
    "negative_dimension": (tensor([1, -1, 4]), "negative dimension"),
    "overflowing_dimensions": (tensor([1 << 40, 1 << 40]), "overflows"),
    "external_missing": (external("gone.bin"), "'gone.bin' is missing"),
    "external_short": (external("w.bin", offset=1), "'w.bin' is too short"),
    "external_above": (external("../../../outside/w.bin"), "outside the model's folder"),
    "external_absolute": (external(__file__), "outside the model's folder"),
    "external_link": (external("link.bin"), "outside the model's folder"),
    "external_linked_folder": (external("linked/w.bin"), "outside the model's folder"),
    "external_link_cycle": (external("cycle.bin"), "'cycle.bin'.* symbolic links"),
    "external_cut_name": (external("link.bin\0/../w.bin"), "location.* null character"),
}
GRAPHS = {
    "cycle": (model_of("y = Neg(t)\n t = Abs(y)"), r"node 0 \(Neg\): .*cycle"),
    "undefined_name": (model_of("y = Neg(t)"), r"node 0 \(Neg\): 't' is not defined"),
    "undefined_output": (model_of("t = Neg(x)"), "an output of the graph: 'y' is not defined"),
    "name_twice": (model_of("y = Neg(x)\n y = Abs(x)"), r"node 1 \(Abs-13\): 'y' is defined twice"),
    "recursion": (model_of("y = my.Again(x)"), r"node 0 \(Again\): .*'Again' calls itself"),
    "mutual_recursion": (model_of("y = my.Ping(x)"), r"node 0 \(Ping\): .*'Ping' calls itself"),
    "conv_stride": (model_of("y = Conv<strides = [0]>(x, x)"), r"node 0 \(Conv-11\): .*strides"),
    "pool_stride": (model_of("y = MaxPool<kernel_shape = [1], strides = [0]>(x)"), r"\(MaxPool-12\): .*strides"),
    "slice_step": (model_of("y = Slice(x, z, z, z, z)", "int64[1] z = {0}"), r"node 0 \(Slice-13\): .*step"),
    "axis": (model_of("y = Softmax<axis = 3>(x)"), r"node 0 \(Softmax-13\): axis 3 is out of range"),
    "axis_twice": (model_of("y = Unsqueeze(x, a)", "int64[2] a = {4, -1}"), r"\(Unsqueeze-21\): .*an axis twice"),
    "permutation": (model_of("y = Transpose<perm = [0, 1, 7]>(x)"), r"node 0 \(Transpose-21\): .*7"),
    "gather_index": (model_of("y = Gather<axis = 2>(x, i)", "int64 i = {4}"), r"\(Gather-13\): index 4 is out of"),
    "scatter_index": (model_of("y = ScatterND(x, i, x)", "int64[1,1] i = {-2}"), r"\(ScatterND-18\): index -2 is out"),
    "range_step": (model_of("y = Range(a, b, a)", "float a = {0}, float b = {1}"), r"node 0 \(Range-11\): .*delta"),
    "petabyte": (model_of("y = Expand(x, s)", f"int64[3] s = {{{1 << 46}, 1, 1}}"), r"\(Expand-13\): .*memory limit"),
}


def broken_files():
    """For each kind: the file of a sound case to replace, its content, and what must be said of it."""
    sound = model_of("y = Neg(x)").SerializeToString()
    yield "model_truncated", (MODEL, sound[:30], "truncated")
    yield "input_truncated", (INPUT, tensor(X.shape, X.tobytes()).SerializeToString()[:-1], "truncated")
    for name, (content, cause) in NOT_MESSAGES.items():
        yield f"model_{name}", (MODEL, content, cause)
        yield f"input_{name}", (INPUT, content, cause)
    for name, (broken, cause) in TENSORS.items():
        weighted = model_of("y = Add(x, w)")
        weighted.graph.initializer.append(broken)
        yield f"weight_{name}", (MODEL, weighted.SerializeToString(), f"tensor 'w': .*{cause}")
        yield f"input_{name}", (INPUT, broken.SerializeToString(), cause)
    for name, (model, cause) in GRAPHS.items():
        yield name, (MODEL, model.SerializeToString(), cause)


KINDS = dict(broken_files())


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    root = tmp_path_factory.mktemp("broken")
    (root / "outside").mkdir()
    (root / "outside/w.bin").write_bytes(X.tobytes())
    for kind, (file, content, _) in KINDS.items():
        path = write_case(root / "suite" / kind, model_of("y = Neg(x)"), [X], [-X]) / file
        path.write_bytes(content)
        path.with_name("w.bin").write_bytes(X.tobytes())
        path.with_name("link.bin").symlink_to(root / "outside/w.bin")
        path.with_name("linked").symlink_to(root / "outside")
        path.with_name("cycle.bin").symlink_to("cycle.bin")
    for name in ("a_sound", "j_sound", "z_sound"):
        write_neg_case(root / "suite" / name)
    return root / "suite"


@pytest.fixture(scope="module")
def tested(suite):
    assay("test", suite, "--jobs", 1, "--out", suite.parent / "results", status=1)
    return cases_in(suite.parent / "results")


def processor_seconds():
    """Unlike the clock, it does not depend on how busy the machine is."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def message_of(way, case, out, tested):
    if way == "test":
        result = tested[case.name]
        assert result["outcome"] in ("invalid", "error") and result.get("seconds", 0) < 1
        # A backend's error names no path, so that it reads the same on every machine. The case stands for its model.
        return result["message"] if result["outcome"] == "invalid" else f"{result['name']}/{MODEL}: {result['message']}"
    if way == "run":
        return refusal("run", case, "--out", out)
    if way == "golden":
        summary, message = assay("golden", case, "--out", out, status=2).splitlines()
        assert summary.startswith("Wrote 0 cases")
        return message
    with pytest.raises(onnx_assay.AssayError) as raised:
        if KINDS[case.name][0] == MODEL:
            onnx_assay.ReferenceEvaluator(case / MODEL).run(None, {"x": X})
        else:
            onnx_assay.golden(case / MODEL, input={"x": case / INPUT}, out=out)
    return str(raised.value)


@pytest.mark.parametrize("way", ["run", "test", "golden", "python"])
@pytest.mark.parametrize("kind", KINDS)
def test_one_line_names_file_node_and_cause_within_a_second(suite, tested, tmp_path, kind, way):
    file, _, cause = KINDS[kind]
    started = processor_seconds()
    message = message_of(way, suite / kind, tmp_path, tested)
    assert processor_seconds() - started < 1
    assert re.fullmatch(f".*{kind}/{file}: .*{cause}.*", message), message
    assert message.count(f"{kind}/{file}") == 1, message


def test_in_a_suite_each_costs_its_own_case_alone(suite, tested, tmp_path):
    assert len(tested) == len(KINDS) + 3
    assert {name for name, case in tested.items() if case["outcome"] == "pass"} == {"a_sound", "j_sound", "z_sound"}
    lines = assay("golden", suite, "--out", tmp_path, status=2).splitlines()
    assert [line.split(": judges every")[0] for line in lines[:3]] == ["a_sound", "j_sound", "z_sound"]
    assert (lines[3], len(lines)) == (f"Wrote 3 cases to {tmp_path}; {len(KINDS)} failed.", 4 + len(KINDS))

"""The schemas that libonnx lacks, and what is said of operators that cannot run."""

import json
import runpy
import subprocess
import sys

import numpy as np
import onnx
import pytest
from harness import ROOT, newest_python, parse
from one_node import model_of, run, run_with_notes

import onnx_assay

SCRIPT = ROOT / "interpreter/loading/write_schema_table.py"
TABLE = SCRIPT.with_name("schema_table.txt")
ONE = np.float32(1)
VENDORS = ', "com.microsoft": 1, "com.microsoft.nchwc": 1, "own": 1'


def rows():
    fields = [line.split(" ", 3) for line in TABLE.read_text().splitlines() if not line.startswith("#")]
    return {(name, int(version)): json.loads(schema) for name, version, _, schema in fields}


def refusal_of(model):
    with pytest.raises(onnx_assay.UnsupportedError) as refused:
        onnx_assay.Model(model.SerializeToString())
    return str(refused.value)


def test_the_table_is_what_the_script_writes():
    assert TABLE.read_text() == subprocess.check_output([newest_python(), SCRIPT, sys.executable], text=True)


def test_the_table_admits_every_node_that_the_older_onnxruntime_does():
    script, table = runpy.run_path(str(SCRIPT)), rows()
    schemas = script["vendor_schemas"]()
    assert len(schemas) > 100
    for schema in schemas:
        older = json.loads(json.dumps(script["describe"](schema), default=bytes.decode))
        newer = table[script["qualified_name"](schema), schema.since_version]
        assert older["attributes"].items() <= newer["attributes"].items(), schema.name
        assert all(name in older["attributes"] for name, a in newer["attributes"].items() if "required" in a)
        for side in ("inputs", "outputs"):
            assert len(older[side]) <= len(newer[side])
            assert all("optional" in added for added in newer[side][len(older[side]) :]), schema.name
            for old, new in zip(older[side], newer[side], strict=False):
                assert "optional" in new or "optional" not in old, schema.name
                old_types = older["types"].get(old["type"], [old["type"]])
                assert set(old_types) <= set(newer["types"].get(new["type"], [new["type"]])), schema.name


def test_every_row_builds_a_schema():
    for name, version in rows():
        domain, _, op = name.rpartition(".")
        model, _ = model_of(op, domain=domain, opset=version, no_such_attribute=1)
        with pytest.raises(onnx_assay.AssayError, match=r"has no kernel|but needs|does not have it"):
            onnx_assay.Model(model.SerializeToString())


def test_a_vendors_operator_in_the_default_domain_is_held_to_its_schema():
    inputs = np.int8(-4), ONE, None, ONE
    result, notes = run_with_notes("QLinearLeakyRelu", *inputs, alpha=0.5)
    assert (result, [note[2] for note in notes]) == (-2, ["the operator belongs in domain com.microsoft"])
    with pytest.raises(onnx_assay.InvalidError, match="alhpa"):
        run("QLinearLeakyRelu", *inputs, alhpa=0.5)


def test_a_tolerated_attribute_is_followed_and_noted():
    inputs = np.int8([[[2, 50, 6]]]), ONE, None, ONE
    result, notes = run_with_notes(
        "QLinearAveragePool", *inputs, domain="com.microsoft", kernel_shape=[2], dilations=[2]
    )
    assert (result.tolist(), [note[0] for note in notes]) == ([[[4]]], ["deviation"])


def test_the_vendors_domain_may_be_imported_at_any_version():
    assert run("QLinearLeakyRelu", np.int8(-100), ONE, None, ONE, domain="com.microsoft", opset=1000) == -1


def test_a_refusal_names_every_missing_operator_once():
    source = """g (float x, bool c) => (float y) {
        a = com.microsoft.SampleOp(x)
        b = If(c) <then_branch = t () => (float r) { r = own.InBranch(a) },
                   else_branch = e () => (float r) { r = com.microsoft.SampleOp(a) }>
        d = own.Called(b)
        e = own.Last(d)
        y = own.Last(e)
    }
    <domain: "own", opset_import: ["": 21, "own": 1]> Called (x) => (y) { z = Relu(x)  y = own.InFunction(z) }
    <domain: "own", opset_import: ["own": 1]> NeverCalled (x) => (y) { y = own.Unused(x) }"""
    assert refusal_of(parse(source, header=VENDORS)).endswith(
        "com.microsoft.SampleOp of opset 1 has no kernel; also missing: own.InBranch, own.InFunction, own.Last"
    )


@pytest.mark.parametrize(
    ("op", "advice"),
    [
        ("com.microsoft.nchwc.Conv", "ORT_ENABLE_EXTENDED"),
        ("com.microsoft.BeamSearch", "export the decoder"),
        ("com.microsoft.GreedySearch", "export the decoder"),
        ("com.microsoft.Sampling", "export the decoder"),
        ("com.microsoft.WhisperBeamSearch", "export the decoder"),
        ("com.microsoft.EPContext", "compiled from"),
    ],
)
def test_a_refusal_says_how_to_get_a_portable_file(op, advice):
    assert advice in refusal_of(parse(f"g (float x) => (float y) {{ a = own.First(x)  y = {op}(a) }}", header=VENDORS))


def test_an_operators_name_does_not_choose_its_domain():
    node = onnx.helper.make_node("com.microsoft.SampleOp", ["in0"], ["out0"])
    model, _ = model_of("Relu", ONE)
    model.graph.node[0].CopyFrom(node)
    assert "is unknown" in refusal_of(model)

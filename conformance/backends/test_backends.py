import sys
import xml.etree.ElementTree as ET

import numpy as np
import onnx
from harness import (
    ASSAY,
    UNRULY,
    assay,
    cases_in,
    field_of,
    parse,
    refusal,
    results_in,
    write_case,
    write_manifest,
    write_neg_case,
)

OUTCOMES = {
    "crash": "crash",
    "hang": "timeout",
    "flood": "pass",
    "flood_forever": "timeout",
    "nothing": "mismatch",
    "wrong_shape": "mismatch",
    "wrong_type": "mismatch",
    "fork": "pass",
    "fork_and_die": "crash",
    "garble": "error",
    "refuse": "refused",
    "fail": "error",
    "bug": "error",
    "once_wrong": "mismatch",
}


def test_an_unruly_backend_costs_only_its_own_cases(tmp_path):
    for behaviour in OUTCOMES:
        write_neg_case(tmp_path / "suite" / behaviour, graph=behaviour)
        write_neg_case(tmp_path / "suite" / f"{behaviour}_next")
    # Listed, so that they do not run twice.
    slow = write_manifest(tmp_path / "m.yaml", {"tests": ["hang", "flood_forever", "crash"], "status": "disabled"})
    out = tmp_path / "out"
    flags = ["--backend", UNRULY, "--timeout", 2, "--manifest", slow, "--out", out]
    assay("test", tmp_path / "suite", *flags, status=1, env={"UNRULY_MARK": str(tmp_path / "mark")})

    assert field_of(out, "outcome") == OUTCOMES | {f"{behaviour}_next": "pass" for behaviour in OUTCOMES}
    cases = cases_in(out)
    assert [name for name, case in cases.items() if case.get("flaky")] == ["once_wrong"]
    assert "last words" in cases["crash"]["log"]
    assert "signal 11" in cases["crash"]["message"]
    assert len(cases["flood_forever"]["log"]) <= 4096
    assert (results_in(out)["backend"], results_in(out)["backend_version"]) == ("unruly", "1.0")
    assert "<script>" in ET.parse(out / "junit.xml").find(".//testcase[@name='fail']/failure").get("message")


def test_a_garbled_reply_is_no_rejection(tmp_path):
    case = write_neg_case(tmp_path / "a", graph="garble", expect_error=True)
    assay("test", case, "--backend", UNRULY, "--out", tmp_path / "out", status=1)
    assert field_of(tmp_path / "out", "outcome") == {"a": "error"}


def test_onnxruntime_is_not_blamed_for_types_that_numpy_lacks(tmp_path):
    names = ["test_cast_FLOAT_to_BFLOAT16", "test_cast_INT4_to_FLOAT", "test_cast_FLOAT8E5M2_to_FLOAT16"]
    names += ["test_identity_sequence", "test_string_concat", "test_optional_has_element_empty_optional_input"]
    filters = [word for name in [*names, "test_adagrad"] for word in ("--filter", name)]
    assay("test", *filters, "--backend", "onnxruntime", "--jobs", 1, "--out", tmp_path, status=1)
    assert field_of(tmp_path, "outcome") == dict.fromkeys(names, "pass") | {"test_adagrad": "refused"}
    assert results_in(tmp_path)["suite_version"] == onnx.__version__


def test_onnx_reference_and_a_worker_command(tmp_path):
    case = write_neg_case(tmp_path / "a")
    for backend in ("onnx.reference", f"worker:'{ASSAY}' worker"):
        assay("test", case, "--backend", backend, "--python", sys.executable, "--out", tmp_path / "out")
        assert field_of(tmp_path / "out", "outcome") == {"a": "pass"}


def test_a_command_runs_once_a_case_and_never_through_a_shell(tmp_path):
    script = tmp_path / "my backend.sh"
    script.write_text(f"""#!/bin/sh
case "$1" in
  *refuses*) exit 77 ;;
  *fails*) echo "it went wrong"; exit 1 ;;
  *crashes*) kill -SEGV $$ ;;
  *silent*) exit 0 ;;
esac
exec '{ASSAY}' run "$1" --input "x=$2" --out "$3"
""")
    script.chmod(0o755)
    expected = {
        "$(touch owned); é": "pass",
        "refuses": "refused",
        "fails": "error",
        "crashes": "crash",
        "silent": "error",
    }
    for name in expected:
        write_neg_case(tmp_path / "suite" / name)
    backend = f"exec:'{script}' {{model}} {{inputs}} {{output_dir}}"
    assay("test", tmp_path / "suite", "--backend", backend, "--out", tmp_path / "out", status=1)
    assert field_of(tmp_path / "out", "outcome") == expected
    assert field_of(tmp_path / "out", "log")["fails"] == "it went wrong"
    assert "not a program" in refusal(
        "test", tmp_path / "suite", "--backend", "exec:absent {model}", "--out", tmp_path / "out"
    )


def write_two_data_sets(folder, graph):
    model = parse(f"{graph} (float[1] x) => (float[1] y) {{ y = Neg(x) }}")
    for k in range(2):
        write_case(folder, model, [np.float32([k + 1])], [np.float32([-k - 1])], data_set=k)


def test_every_data_set_runs_on_one_prepared_model(tmp_path):
    write_two_data_sets(tmp_path / "suite/a_stale", "stale")
    write_two_data_sets(tmp_path / "suite/b_sound", "g")
    write_neg_case(tmp_path / "suite/c_stale_but_run_once", graph="stale")
    assay("test", tmp_path / "suite", "--backend", UNRULY, "--jobs", 1, "--out", tmp_path / "out", status=1)
    assert list(field_of(tmp_path / "out", "outcome").values()) == ["mismatch", "pass", "pass"]
    assert field_of(tmp_path / "out", "message")["a_stale"].startswith("test_data_set_1: ")


FIRST_RELEASE_WORKER = """
import json, os, onnx, onnx.reference
from onnx.numpy_helper import from_array, to_array
incoming, outgoing = os.fdopen(3, "rb"), os.fdopen(os.dup(3), "wb", 0)
outgoing.write(b'{"protocol": 1, "name": "old"}\\n')
for line in incoming:
    request = json.loads(line)
    feeds = {i["name"]: to_array(onnx.TensorProto.FromString(incoming.read(i["size"]))) for i in request["inputs"]}
    (y,) = onnx.reference.ReferenceEvaluator(request["model"]["path"]).run(None, feeds)
    blob = from_array(y).SerializeToString()
    outgoing.write(json.dumps({"status": "ok", "outputs": [{"size": len(blob)}]}).encode() + b"\\n" + blob)
"""


def test_several_data_sets_pass_on_each_kind_of_sound_backend(tmp_path):
    write_two_data_sets(tmp_path / "suite/a", "g")
    write_neg_case(tmp_path / "suite/b")
    (tmp_path / "old.py").write_text(FIRST_RELEASE_WORKER)
    for backend in ("reference", "onnxruntime", "onnx.reference", f"worker:'{sys.executable}' '{tmp_path}/old.py'"):
        assay("test", tmp_path / "suite", "--backend", backend, "--jobs", 1, "--out", tmp_path / "out")


RAISING_BACKEND = """
import io, os
class UnsupportedOpError(Exception): pass
class MissingKernel(UnsupportedOpError): pass
RAISED = {
    "by_class": UnsupportedOpError("Neg"),
    "by_base_class": MissingKernel("Neg"),
    "declared": KeyError("Neg"),
    "declared_a_bug": ValueError("this state is not supported"),
    "bad_stream": io.UnsupportedOperation("not writable"),
    "other": RuntimeError("Neg"),
    "own_cause": RuntimeError("Neg"),
}
RAISED["own_cause"].__cause__ = RAISED["own_cause"]
RAISED["other"].__cause__ = IndexError("axis 3 of 2")
def is_refusal(error): return {KeyError: True, ValueError: False}.get(type(error))
def prepare(model, device):
    with open(os.environ["CALLS"], "a") as calls: print(model.graph.name, file=calls)
    raise RAISED[model.graph.name]
"""


def test_a_refusal_is_known_by_its_class_or_declared_and_runs_once(tmp_path):
    expected = dict.fromkeys(["by_class", "by_base_class", "declared"], "refused")
    expected |= dict.fromkeys(["declared_a_bug", "bad_stream", "other", "own_cause"], "error")
    for name in expected:
        write_neg_case(tmp_path / "suite" / name, graph=name)
    (tmp_path / "raising.py").write_text(RAISING_BACKEND)
    flags = ["--backend", f"python:{tmp_path}/raising.py", "--jobs", 1, "--out", tmp_path / "out"]
    assay("test", tmp_path / "suite", *flags, status=1, env={"CALLS": str(tmp_path / "calls")})
    assert field_of(tmp_path / "out", "outcome") == expected
    assert field_of(tmp_path / "out", "message")["other"].endswith("Caused by: | IndexError: axis 3 of 2")
    calls = (tmp_path / "calls").read_text().split()
    assert {name: calls.count(name) for name in expected} == {n: 1 + (o == "error") for n, o in expected.items()}

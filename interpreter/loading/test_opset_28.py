"""What ONNX 1.23 adds. The expected values follow from its texts."""

import json
import subprocess

import ml_dtypes
import numpy as np
import onnx
import pytest
from harness import assay, newest_python, refusal
from one_node import assert_same, bound_fault, model_of, run, run_function_body, run_with_notes

import onnx_assay

BFLOAT16 = ml_dtypes.bfloat16
FLOAT6 = {27: ml_dtypes.float6_e2m3fn, 28: ml_dtypes.float6_e3m2fn}
OPS = """Attention BitShift Cast Celu Compress DepthToSpace DequantizeLinear Einsum Mod OneHot Optional
OptionalGetElement OptionalHasElement QuantizeLinear ReduceLogSum ReduceLogSumExp ReverseSequence SpaceToDepth
SwiGLU Unique"""
each_float6 = pytest.mark.parametrize("number", FLOAT6)


def run_cleanly(op, *inputs, opset=28, **rest):
    result, notes = run_with_notes(op, *inputs, opset=opset, **rest)
    assert notes == []
    return result


def run_on_constant(tensor, op, **attributes):
    node = onnx.helper.make_node(op, [tensor.name], ["y"], **attributes)
    graph = onnx.helper.make_graph([node], "g", [], [onnx.ValueInfoProto(name="y")], [tensor])
    return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 28)], ir_version=14)


def test_signed_shifts_extend_the_sign_at_any_amount():
    x, amounts = np.int8([-128, -5, 64, -1, 5, -7]), np.int8([7, 1, 1, 8, -1, -1])
    assert_same(run_cleanly("BitShift", x, amounts, direction="RIGHT"), np.int8([-1, -3, 32, -1, 0, -1]))
    assert_same(run_cleanly("BitShift", x, amounts, direction="LEFT"), np.int8([0, -10, -128, 0, 0, 0]))
    assert run_with_notes("BitShift", np.uint8(1), np.uint8(8), direction="LEFT", opset=27)[1]


def test_mod_floors_reals():
    a = np.float32([5.5, -5.5, 0, -0.0, 3, 3, np.inf, 1])
    b = np.float32([-2, 2, -1, 1, np.inf, -np.inf, 1, 0])
    got = run_cleanly("Mod", a, b)
    assert_same(got, np.float32([-0.5, 0.5, 0, 0, 3, -np.inf, np.nan, np.nan]))
    assert list(np.signbit(got[2:4])) == [True, False]


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_space_to_depth_undoes_depth_to_space(mode):
    x = np.arange(2 * 12 * 2 * 3, dtype=np.int32).reshape(2, 12, 2, 3)
    spread = run_cleanly("DepthToSpace", x, blocksize=2, mode=mode)
    assert_same(run_cleanly("SpaceToDepth", spread, blocksize=2, mode=mode), x)


def test_attention_sees_only_its_window():
    q, k = np.zeros((1, 1, 4, 1), np.float32), np.zeros((1, 1, 6, 1), np.float32)
    v = np.eye(6, dtype=np.float32)[None, None]
    seen = run_cleanly("Attention", q, k, v, opset=25, left_window_size=2, right_window_size=1)[0, 0] > 0
    assert [list(np.flatnonzero(row)) for row in seen] == [[0, 1], [0, 1, 2], [0, 1, 2, 3], [1, 2, 3, 4]]


@pytest.mark.parametrize("dtype", [np.float16, BFLOAT16, np.float32])
def test_swiglu_rounds_once_and_its_bound_tells_faults(dtype):
    a, b = np.random.default_rng(0).uniform(-6, 6, (2, 2000)).astype(dtype)
    wide_a, wide_b = a.astype(np.float64), b.astype(np.float64)
    exact = wide_a / (1 + np.exp(-1.5 * wide_a)) * wide_b
    assert_same(run("SwiGLU", a, b, alpha=1.5, opset=28, precision="double"), exact, rtol=1e-14)
    assert (
        bound_fault(run_function_body("SwiGLU", a, b, alpha=1.5, opset=28), "SwiGLU", a, b, alpha=1.5, opset=28) is None
    )
    wrong = (exact * (1 + float(ml_dtypes.finfo(dtype).eps) * (32 if dtype is np.float32 else 3))).astype(dtype)
    assert bound_fault(wrong, "SwiGLU", a, b, alpha=1.5, opset=28)


def test_swiglu_does_not_broadcast():
    with pytest.raises(onnx_assay.InvalidError, match="must have one shape"):
        run("SwiGLU", np.float32([1, 2]), np.float32([1]), opset=28)


@pytest.mark.parametrize("op", ["Celu", "ReduceLogSum", "ReduceLogSumExp"])
def test_function_bodies_agree_with_the_kernels(op):
    x = np.float64([-1.5, 0.25, 3])
    assert_same(run_function_body(op, x, opset=28), run_cleanly(op, x), rtol=1e-14)


def test_type_lists_follow_the_opset():
    x = np.float32([2, 1, 2]).astype(BFLOAT16)
    assert_same(run_cleanly("Unique", x), x[1:])
    assert run_with_notes("Unique", x, opset=27)[1]
    run_cleanly("ReduceLogSum", np.int32([1, 2]), opset=27)
    assert run_with_notes("ReduceLogSum", np.int32([1, 2]), opset=28)[1]


@each_float6
def test_float6_casts_and_quantizes_as_ml_dtypes_rounds(number):
    x = np.append(np.arange(-34, 34, 1 / 64), [np.inf, -np.inf]).astype(np.float32)
    want = x.astype(FLOAT6[number])
    assert run_cleanly("Cast", x, to=number).tobytes() == want.tobytes()
    assert_same(run_cleanly("Cast", want, to=1), want.astype(np.float32))
    assert_same(run_cleanly("QuantizeLinear", 2 * x, np.float32(2), output_dtype=number, saturate=0), want)
    assert_same(run_cleanly("DequantizeLinear", want, np.float32(2)), 2 * want.astype(np.float32))


@each_float6
@pytest.mark.parametrize("count", [0, 1, 2, 3, 4, 5, 64])
def test_float6_is_packed_four_to_three_bytes(number, count, tmp_path):
    codes = [(63 - 5 * i) % 64 for i in range(count)]
    packed = sum(code << 6 * i for i, code in enumerate(codes)).to_bytes((6 * count + 7) // 8, "little")
    for storage in ({"raw_data": packed}, {"int32_data": codes}):
        model = run_on_constant(
            onnx.TensorProto(name="x", data_type=number, dims=[count], **storage), "Cast", to=number
        )
        assert list(onnx_assay.Model(model.SerializeToString()).run({})[0][0].view(np.uint8)) == codes
    onnx.save(model, tmp_path / "model.onnx")
    assay("run", tmp_path / "model.onnx", "--out", tmp_path)
    assert onnx.load_tensor(tmp_path / "output_0.pb").raw_data == packed


def test_a_float6_code_has_six_bits():
    model = run_on_constant(onnx.TensorProto(name="x", data_type=27, dims=[1], int32_data=[64]), "Cast", to=1)
    with pytest.raises(onnx_assay.InvalidError, match="does not fit in 6 bits"):
        onnx_assay.Model(model.SerializeToString())


def test_an_optional_holds_a_new_type():
    model, feeds = model_of("OptionalGetElement", np.float32([1.5]).astype(FLOAT6[27]), opset=28)
    assert onnx_assay.Model(model.SerializeToString()).run(feeds)[1] == []


def test_newer_versions_are_generated_only_on_request(tmp_path):
    assert "add --newer" in refusal("generate", "--op", "SwiGLU", "--out", tmp_path)
    assert "for 1 of 1 pairs" in assay("generate", "--op", "Celu", "--out", tmp_path / "old")
    assert "for 9 of 9 pairs" in assay(
        "generate", "--op", "Celu", "--op", "SwiGLU", "--newer", "--out", tmp_path / "new"
    )
    assert "1 of 5772 pairs" in assay("ops", "--coverage", tmp_path / "new")
    assert "| SwiGLU | 28 | 4 of 4 |" in assay("ops", "--coverage", tmp_path / "new", "--newer")


CHECK = """
import json, pathlib, sys, onnx
for model in pathlib.Path(sys.argv[1]).glob("*/*_v2[58]_*/model.onnx"):
    onnx.checker.check_model(model, full_check=True)
def count(schema):
    allowed = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
    return len(allowed.get(schema.inputs[0].type_str, [""]))
print(json.dumps([f"| {s.name} | {s.since_version} | {count(s)} of {count(s)} |" for s in onnx.defs.get_all_schemas()
                  if s.since_version == 28 or s.name == "Attention"]))
"""


def test_generated_cases_satisfy_the_real_schemas(tmp_path):
    python = newest_python()
    assay("generate", "--newer", "--out", tmp_path, *(f"--op={op}" for op in OPS.split()))
    rows = json.loads(subprocess.check_output([python, "-c", CHECK, tmp_path]))
    table = assay("ops", "--coverage", tmp_path, "--newer")
    assert len(rows) == len(OPS.split())
    assert [row for row in rows if row not in table] == []

"""Every command and format gives the same verdict, and none passes what it did not judge."""

import hashlib
import json
import subprocess

import numpy as np
import onnx
import pytest
from golden_command import FIXTURES, golden, load, save_model, store, stored
from harness import assay, cases_in, parse, write_case

import onnx_assay

LAYER = "g (float[8,64] x, float[64,64] w) => (float[8,64] y) { p = MatMul(x, w) y = Tanh(p) }"
OPEN = "g (float[8] x) => (float[8] y) { noise = RandomNormalLike(x) y = Add(x, noise) }"
BACKEND = """
import numpy as np
import onnx.reference

class Prepared:
    def __init__(self, model):
        self.evaluator = onnx.reference.ReferenceEvaluator(model)

    def run(self, inputs):
        return [{change} for y in self.evaluator.run(None, dict(zip(self.evaluator.input_names, inputs)))]

def prepare(model, device="CPU"):
    return Prepared(model)
"""


def outcome(case, change="y", *flags):
    """Of onnx.reference, with `change` applied to each output."""
    folder = case.parent.parent
    (folder / "backend.py").write_text(BACKEND.format(change=change))
    try:
        assay("test", case, "--backend", f"python:{folder}/backend.py", *flags, "--out", folder / "run")
    except AssertionError:
        assert (folder / "run/results.json").exists()
    return cases_in(folder / "run")[case.name]


def golden_of(tmp_path, graph, *flags):
    said = golden(save_model(tmp_path / "m.onnx", graph), *flags, "--out", tmp_path / "goldens")
    return tmp_path / "goldens/m", said


def c_status(case, kernel):
    (case / "both.c").write_text(f'#include "check.c"\n{kernel}\n')
    subprocess.run(["gcc", "-std=c99", "-Wall", "-Werror", case / "both.c", "-lm", "-o", case / "check"], check=True)
    return subprocess.run([case / "check"], capture_output=True).returncode


def test_a_case_with_no_demand_is_unjudged_in_every_format(tmp_path):
    case, said = golden_of(tmp_path, OPEN)
    assert "unjudged" in said
    assert load(case / "provenance.json")["judged"] == [0]
    assert load(case / "data.json")["rtol"] > 0
    result = outcome(case)
    assert (result["outcome"], result["class"], result["judged"]) == ("unjudged", "unjudged", 0)
    golden_of(tmp_path, OPEN, "--format", "npz", "--force")
    assert np.load(case / "data_set_0.npz")["judged"] == 0
    golden_of(tmp_path, OPEN, "--format", "c", "--force")
    assert c_status(case, "void entry(const float x[8], float y[8]) { y[0] = x[0]; }") == 77


def test_bounds_that_would_accept_zeros_give_no_pass(tmp_path):
    graph = "g (float[8] x) => (float[8] y) <float big = {1e7}> { sum = Add(x, big) y = Sub(sum, big) }"
    case, said = golden_of(tmp_path, graph)
    assert "unjudged" in said
    assert [outcome(case, change)["outcome"] for change in ("y", "0 * y", "y + 1000")] == [
        *["unjudged"] * 2,
        "mismatch",
    ]
    golden_of(tmp_path, graph, "--format", "c", "--force")
    assert (
        c_status(case, "void entry(const float x[8], float y[8]) { for (int i = 0; i < 8; ++i) y[i] = 0 * x[i]; }")
        == 77
    )


def test_the_share_that_is_judged_is_recorded(tmp_path):
    graph = "g (float[8] x) => (float[16] y) { noise = RandomNormalLike(x) y = Concat<axis = 0>(x, noise) }"
    case, said = golden_of(tmp_path, graph)
    assert "8 of 16" in said
    result = outcome(case)
    assert (result["outcome"], result["judged"]) == ("pass", 0.5)


def test_golden_names_the_first_overflow(tmp_path):
    said = golden(FIXTURES.parent / "tolerance/overflow_half_norm.onnxtxt", "--out", tmp_path)
    assert "the first overflow is at node 2 (Mul" in said
    x, y = (stored(tmp_path / "overflow_half_norm", stem).astype(float) for stem in ("input_0", "output_0"))
    np.testing.assert_allclose(y, x / np.sqrt(np.mean(x * x, -1, keepdims=True)), rtol=1e-3)
    assay("test", tmp_path / "overflow_half_norm", "--strict", "--out", tmp_path / "run")


def test_the_c_harness_has_the_mean_square_test(tmp_path):
    case, _ = golden_of(tmp_path, "g (float[4096] x) => (float[4096] y) { e = Exp(x) y = Neg(e) }", "--format", "c")
    kernel = (
        "void entry(const float x[4096], float y[4096]) {{ for (int i = 0; i < 4096; ++i) y[i] = -exp(x[i]) * {}; }}"
    )
    assert c_status(case, kernel.format(1)) == 0
    # Each element is within its tolerance.
    assert c_status(case, kernel.format(1 + 1e-6)) == 1
    assert "RMS error" in subprocess.run([case / "check"], capture_output=True, text=True).stdout


def test_diff_does_not_clear_what_test_fails(tmp_path):
    graph = "g (float[16,1024] x, float[1024,64] w) => (float[16,64] y) { p = MatMul(x, w) " + " ".join(
        f"{'y' if k == 40 else f'n{k}'} = Neg({f'n{k - 1}' if k else 'p'})" for k in range(41)
    )
    case, _ = golden_of(tmp_path, graph + " }")
    change = "y * np.float32(1 + 1e-5)"
    assert outcome(case, change)["outcome"] == "mismatch"
    backend = f"python:{tmp_path}/backend.py"
    assert "p (MatMul)" in assay("diff", case, "--backend", backend, "--out", tmp_path / "diff", status=1)


def test_stored_bounds_serve_until_the_case_or_the_settings_change(tmp_path):
    case, _ = golden_of(tmp_path, LAYER)
    # Widened by hand, so that the verdict shows which bounds were used.
    file = case / "test_data_set_0/assay_bounds.pb"
    packed = onnx.SequenceProto.FromString(file.read_bytes())
    for tensor in packed.tensor_values[-2:]:
        tensor.CopyFrom(onnx.numpy_helper.from_array(np.full((8, 64), 0.2)))
    file.write_bytes(packed.SerializeToString())
    assert outcome(case, "y * 0.9")["outcome"] == "mismatch"
    provenance = load(case / "provenance.json")
    provenance["sha256"]["test_data_set_0/assay_bounds.pb"] = hashlib.sha256(file.read_bytes()).hexdigest()
    (case / "provenance.json").write_text(json.dumps(provenance))
    assert outcome(case, "y * 0.9")["outcome"] == "pass"
    assert outcome(case, "y * 0.9", "--accumulator", "float64")["outcome"] == "mismatch"
    store(case, "input_0", stored(case, "input_0"))
    assert outcome(case, "y * 0.9")["outcome"] == "mismatch"


def test_stored_bounds_that_are_nan_are_computed_again(tmp_path):
    case, _ = golden_of(tmp_path, LAYER)
    file = case / "test_data_set_0/assay_bounds.pb"
    packed = onnx.SequenceProto.FromString(file.read_bytes())
    packed.tensor_values[-2].CopyFrom(onnx.numpy_helper.from_array(np.full((8, 64), np.nan)))
    file.write_bytes(packed.SerializeToString())
    provenance = load(case / "provenance.json")
    provenance["sha256"]["test_data_set_0/assay_bounds.pb"] = hashlib.sha256(file.read_bytes()).hexdigest()
    (case / "provenance.json").write_text(json.dumps(provenance))
    assert outcome(case)["outcome"] == "pass"
    assert outcome(case, "y * 0.9")["outcome"] == "mismatch"


def test_stored_bounds_do_not_outlive_an_input_that_has_a_default(tmp_path):
    model = parse("g (float[4] x, float[4] k = {1, 1, 1, 1}) => (float[4] y) { p = Mul(x, k) y = Exp(p) }")
    x = np.float32([0.1, 0.2, 0.3, 0.4])
    source = write_case(tmp_path / "m", model, [x, np.full_like(x, 100)], [])
    golden(source, "--out", tmp_path / "goldens")
    case = tmp_path / "goldens/m"
    (case / "test_data_set_0/input_1.pb").unlink()
    store(case, "output_0", np.exp(x))
    assert outcome(case)["outcome"] == "pass"
    assert outcome(case, "y * 2")["outcome"] == "mismatch"


def test_a_golden_of_the_first_release_is_still_judged_by_bounds(tmp_path):
    case, _ = golden_of(tmp_path, LAYER)
    provenance = load(case / "provenance.json")
    (case / "test_data_set_0/assay_bounds.pb").unlink()
    del provenance["sha256"]["test_data_set_0/assay_bounds.pb"], provenance["judged"]
    (case / "provenance.json").write_text(json.dumps(provenance))
    golden("--check", case)
    assert outcome(case)["outcome"] == "pass"
    assert outcome(case, "y * np.float32(1.001)")["outcome"] == "mismatch"


@pytest.mark.parametrize("flags", [[], ["--compare", "bound"]])
def test_the_sign_of_zero_counts_where_values_are_only_moved(tmp_path, flags):
    x = np.float32([-0.0, 0.0, 1])
    for name, node, y, verdict in (("moved", "Identity(x)", x, "mismatch"), ("computed", "Add(x, x)", x + x, "pass")):
        case = write_case(
            tmp_path / "suite" / name, parse(f"g (float[3] x) => (float[3] y) {{ y = {node} }}"), [x], [y]
        )
        assert outcome(case, "y", *flags)["outcome"] == "pass"
        assert outcome(case, "y + 0", *flags)["outcome"] == verdict


def test_the_sign_of_zero_counts_where_no_ulp_is_allowed():
    plus, minus = np.float32([0.0, 1]), np.float32([-0.0, 1])
    assert "sign of zero" in onnx_assay.compare(plus, minus, "ulp", max_ulp=0)
    assert onnx_assay.compare(minus, minus.copy(), "ulp", max_ulp=0) is None
    assert onnx_assay.compare(plus, minus, "ulp", max_ulp=1) is None


def test_complex_values_are_compared_as_numpy_does():
    random = np.random.default_rng(0)
    pairs = [(1000 + 0.5j, 1000 + 0j), (1.0008 + 1.0008j, 1 + 1j), (complex(np.nan, 0), complex(1, np.nan))]
    pairs += [(complex(np.inf, 1), complex(np.inf, 2)), (complex(np.inf, 1), complex(np.inf, 1))]
    pairs += [(w + 1e-3 * complex(*random.normal(size=2)), w) for w in random.normal(size=(200, 2)) @ [1, 1j]]
    for got, want in np.array(pairs)[:, :, None]:
        is_close = np.isclose(got, want, rtol=1e-3, atol=1e-7, equal_nan=True).all()
        assert (onnx_assay.compare(got, want) is None) == is_close, (got, want)


def test_our_own_maps_pass():
    graph = "g (float[2,2] x) => (seq(map(int64, float)) y) { y = ai.onnx.ml.ZipMap<classlabels_int64s = [3, 1]>(x) }"
    model = parse(graph, header=', "ai.onnx.ml": 1')
    feeds = {"x": np.float32([[0.1, 0.2], [0.3, 0.4]])}
    for evaluator in (onnx_assay.ReferenceEvaluator(model), None):
        maps = evaluator.run(None, feeds)[0] if evaluator else [{3: float(a), 1: float(b)} for a, b in feeds["x"]]
        assert onnx_assay.check_against_bounds(model.SerializeToString(), feeds, [maps]) is None
        assert onnx_assay.check_against_bounds(model.SerializeToString(), feeds, [maps[::-1]])

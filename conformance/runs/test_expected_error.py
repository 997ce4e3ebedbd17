import shutil

import onnx
from harness import UNRULY, assay, field_of, parse, write_case, write_neg_case


def outcomes(tmp_path, backend, status=1):
    assay("test", tmp_path / "suite", "--backend", backend, "--jobs", 1, "--out", tmp_path / "out", status=status)
    return field_of(tmp_path / "out", "outcome")


def test_only_a_rejection_passes(tmp_path):
    expected = {"reject": "pass", "refuse": "refused", "accept": "mismatch"}
    expected |= dict.fromkeys(["exhaust", "no_library", "bug", "none"], "error")
    for behaviour in expected:
        write_neg_case(tmp_path / "suite" / behaviour, graph=behaviour, expect_error=True)
    assert outcomes(tmp_path, UNRULY) == expected


def test_a_backend_that_fails_on_every_model_rejects_none(tmp_path):
    write_neg_case(tmp_path / "suite/a", expect_error=True)
    (tmp_path / "broken.py").write_text("def prepare(model, device): raise RuntimeError('no device was found')")
    for backend in (f"python:{tmp_path}/broken.py", "exec:false {model}", "exec:true {model}"):
        assert outcomes(tmp_path, backend) == {"a": "error"}


def test_a_case_with_nothing_to_reject_is_invalid(tmp_path):
    def case(name):
        return write_neg_case(tmp_path / "suite" / name, expect_error=True)

    (case("pointer") / "model.onnx").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")
    (case("empty") / "model.onnx").write_text("")
    (case("typo") / "model.onnx").rename(tmp_path / "suite/typo/model.onnxtxt")
    shutil.rmtree(case("no_data_set") / "test_data_set_0")
    (case("no_input") / "test_data_set_0/input_0.pb").unlink()
    assert set(outcomes(tmp_path, "reference").values()) == {"invalid"}


def test_an_invalid_model_needs_no_data_set(tmp_path):
    for name, source in {
        "undefined_input": "g (float[2] x) => (float[2] y) { y = Add(x, nowhere) }",
        "shapes_clash": "g (float[2,3] a, float[4,5] b) => (float[2,5] y) { y = MatMul(a, b) }",
    }.items():
        write_case(tmp_path / "suite" / name, parse(source), [], [], expect_error=True)
    (write_neg_case(tmp_path / "suite/damaged", expect_error=True) / "model.onnx").write_bytes(b"\x08\x07\x3a\x7f")
    for backend in ("reference", "onnxruntime"):
        assert set(outcomes(tmp_path, backend, status=0).values()) == {"pass"}
    (tmp_path / "lax.py").write_text(
        "import types\ndef prepare(model, device): return types.SimpleNamespace(run=lambda inputs: [inputs[0]])"
    )
    assert outcomes(tmp_path, f"python:{tmp_path}/lax.py")["undefined_input"] == "mismatch"


def test_a_pointer_in_place_of_the_weights_is_no_rejection(tmp_path):
    case = write_neg_case(tmp_path / "a", expect_error=True)
    model = onnx.load(case / "model.onnx")
    model.graph.initializer.append(onnx.helper.make_tensor("w", onnx.TensorProto.UINT8, [999], bytes(999), raw=True))
    onnx.save(model, case / "model.onnx", save_as_external_data=True, size_threshold=0, location="w.bin")
    (case / "w.bin").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 999\n")
    assert "w.bin: it is a Git LFS pointer" in assay("test", case, "--out", tmp_path / "out", status=1)

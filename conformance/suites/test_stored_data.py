"""Whatever a suite stores is run, or makes its case invalid."""

import json
import shutil
import signal
import subprocess
import time

import numpy as np
import onnx
import pytest
from golden_command import save_cases, stored, tensor
from harness import ASSAY, ROOT, assay, field_of, parse, read_tensor, refusal, write_neg_case, write_tensor

TWO = "g (float[1] a, float[1] b) => (float[1] d, float[1] s) { d = Sub(a, b) s = Add(a, b) }"
X = np.arange(1, 7, dtype=np.float32).reshape(2, 3)


def outcomes(suite, status):
    assay("test", suite, "--jobs", 1, "--out", suite.parent / "out", status=status)
    return field_of(suite.parent / "out", "outcome")


def write_named_case(folder, inputs, outputs, graph=TWO):
    (folder / "test_data_set_0").mkdir(parents=True)
    onnx.save(parse(graph), folder / "model.onnx")
    for prefix, values in (("input", inputs), ("output", outputs)):
        for i, (name, value) in enumerate(values):
            proto = onnx.numpy_helper.from_array(np.float32([value]), name)
            onnx.save_tensor(proto, folder / f"test_data_set_0/{prefix}_{i}.pb")
    return folder


@pytest.mark.parametrize(
    "inputs",
    [
        [("b", 1), ("a", 10)],
        [("b", 1), ("", 10)],
        [("other", 1), ("a", 10)],
        [("p", 10), ("q", 1)],
        [("", 10), ("", 1)],
    ],
)
def test_names_decide_where_they_are_the_models(tmp_path, inputs):
    case = write_named_case(tmp_path / "case", inputs, [("s", 11), ("d", 9)])
    assert outcomes(case, 0) == {"case": "pass"}
    assert "0 wrong" in assay("golden", "--check", case)
    assay("golden", case, "--out", tmp_path / "goldens")
    assert stored(tmp_path / "goldens/case", "output_0") == 9
    assay("run", case, "--out", tmp_path / "run")
    assert read_tensor(tmp_path / "run/output_0.pb") == 9
    assay("suite", "diff", case, tmp_path / "goldens", "--out", tmp_path)
    assert json.loads((tmp_path / "suite_diff.json").read_text())["changed"][0]["parts"] == ["tolerance"]


def test_names_decide_among_the_outputs_of_a_command(tmp_path):
    case = write_named_case(tmp_path / "case", [("a", 10), ("b", 1)], [("d", 9), ("s", 11)])
    inputs = "--input a={input_0} --input b={input_1}"
    backend = f"exec:{ASSAY} run {{model}} {inputs} --output s --output d --out {{output_dir}}"
    assay("test", case, "--backend", backend, "--out", tmp_path / "out")


def test_names_that_contradict_each_other_or_the_values(tmp_path):
    suite = tmp_path / "suite"
    write_named_case(suite / "right_only_by_position", [("a", 10), ("b", 1)], [("s", 9), ("d", 11)])
    write_named_case(suite / "one_name_twice", [("a", 10), ("a", 1)], [("d", 9), ("s", 11)])
    write_named_case(suite / "copied", [("a", 2), ("a", 2)], [("d", 0), ("s", 4)])
    graph = (
        "g (float[1] w, float[1] x, float[1] v) => (float[1] y) <float[1] w = {1}, float[1] v = {2}> {y = Sum(w, x, v)}"
    )
    write_named_case(suite / "one_default_replaced", [("v", 20), ("x", 300)], [("y", 321)], graph)
    write_named_case(suite / "only_a_default", [("v", 20)], [("y", 321)], graph)
    assert outcomes(suite, 1) == {
        "right_only_by_position": "mismatch",
        "one_name_twice": "invalid",
        "copied": "pass",
        "one_default_replaced": "pass",
        "only_a_default": "invalid",
    }


@pytest.mark.parametrize("error", [0, 1])
def test_every_data_set_is_run(tmp_path, error):
    suite = tmp_path / "suite"
    names = ["test_data_set_large", "test_data_set1", "test_data_set_00", "test_data_set_7", "Test_Data_Set_1", "more"]
    for name in names:
        case = write_neg_case(suite / f"with {name}")
        write_tensor(case / name / "input_0.pb", X)
        write_tensor(case / name / "output_0.pb", error - X)
    np.savez(write_neg_case(suite / "archive") / "test_data_1.npz", inputs=[X], outputs=[error - X])
    case = write_neg_case(suite / "no set 0", error)
    (case / "test_data_set_0").rename(case / "test_data_set_1")
    (case / "model.onnx").rename(case / "resnet.onnx")
    write_neg_case(suite / "test_data_setup", error)
    write_neg_case(suite / "archive/inner", error)
    found = outcomes(suite, error)
    assert (len(found), set(found.values())) == (len(names) + 4, {"mismatch" if error else "pass"})


def test_data_that_cannot_be_run_makes_the_case_invalid(tmp_path):
    suite = tmp_path / "suite"
    surplus = ["input_1.pb", "output_1.pb", "input_2.pb", "output_00.pb", "output_y.pb", "Output_1.pb", "output_1.npy"]
    for name in surplus:
        write_tensor(write_neg_case(suite / f"with {name}") / "test_data_set_0" / name, X)
    write_tensor(write_neg_case(suite / "no outputs") / "test_data_set_1/input_0.pb", X)
    (write_neg_case(suite / "empty set") / "test_data_set_1").mkdir()
    (write_neg_case(suite / "zipped set") / "test_data_set_1.zip").write_bytes(b"PK")
    (write_neg_case(suite / "lost set") / "test_data_set_1").symlink_to("nowhere")
    np.savez(write_neg_case(suite / "pickled") / "test_data_0.npz", inputs=np.array([X, None], object), outputs=[X])
    shutil.copytree(write_neg_case(suite / "loose") / "test_data_set_0", suite / "loose", dirs_exist_ok=True)
    write_tensor(suite / "no model/test_data_set_1/input_0.pb", X)
    (write_neg_case(suite / "two models") / "model.onnx").rename(suite / "two models/a.onnx")
    shutil.copy(suite / "two models/a.onnx", suite / "two models/b.onnx")
    (suite / "lost case").symlink_to("nowhere")
    assert outcomes(suite, 1) == dict.fromkeys((path.name for path in suite.iterdir()), "invalid")


def test_a_golden_that_has_lost_a_data_set_is_invalid(tmp_path):
    write_tensor(write_neg_case(tmp_path / "case") / "test_data_set_1/input_0.pb", X)
    assay("golden", tmp_path / "case", "--out", tmp_path / "suite")
    shutil.rmtree(tmp_path / "suite/case/test_data_set_1")
    assert outcomes(tmp_path / "suite", 1) == {"case": "invalid"}


def test_a_tolerance_counts_whatever_the_letter_case_of_its_file(tmp_path):
    case = write_neg_case(tmp_path / "case", 1e-4, rtol=0, atol=0)
    (case / "data.json").rename(case / "Data.JSON")
    assert outcomes(case, 1) == {"case": "mismatch"}


def test_a_check_that_compares_nothing_fails(tmp_path):
    unfilled = save_cases(tmp_path, "Neg", {"inputs": {"x": tensor([1])}, "outputs": {"y": {}}})
    assert "no stored outputs to check" in assay("golden", "--check", unfilled, status=2)


def test_a_data_set_is_chosen_by_its_own_number(tmp_path):
    case = write_neg_case(tmp_path / "case")
    (case / "test_data_set_0").rename(case / "test_data_set_1")
    write_tensor(case / "test_data_set_2/input_0.pb", 2 * X)
    assay("run", case, "--data-set", 1, "--out", tmp_path)
    np.testing.assert_array_equal(read_tensor(tmp_path / "output_0.pb"), -X)


@pytest.fixture
def downloaded(tmp_path):
    """A suite as people unpack it."""
    suite = tmp_path / "suite"
    for name in ("resnet.onnx", "model.json", "net.textproto", "model.onnxtext"):
        model = write_neg_case(suite / name.split(".")[1]) / "model.onnx"
        onnx.save(onnx.load(model), model.with_name(name))
        model.unlink()
    (suite / "onnx/._resnet.onnx").write_bytes(b"\0\5\26\7")
    (suite / "json/config.json").write_text("{}")
    write_neg_case(suite / "__MACOSX/onnx", 1)
    write_neg_case(suite / ".cache/old", 1)
    write_neg_case(suite / "onnx/json")
    return suite


def test_a_model_may_have_any_name_and_encoding(downloaded, tmp_path):
    for backend in ("reference", "onnxruntime"):
        assert "PASS: 5 passing" in assay("test", downloaded, "--backend", backend, "--jobs", 1, "--out", tmp_path)
    assay("golden", downloaded / "json/model.json", "--out", tmp_path / "goldens")
    assert stored(tmp_path / "goldens/model", "output_0").shape == (2, 3)


def test_cmake_registers_the_same_cases(downloaded, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.20)
project(example NONE)
enable_testing()
include("{ROOT}/cmake/AssayCases.cmake")
assay_add_cases(suite)
""")
    subprocess.run(["cmake", "-GNinja", "-B", "build", f"-DASSAY_PROGRAM={ASSAY}"], cwd=tmp_path, check=True)
    printed = subprocess.run(["ctest", "--test-dir", "build"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert "100% tests passed" in printed and "out of 5" in printed


@pytest.mark.parametrize(("form", "word"), [("zip", "zip archive"), ("gztar", "archive"), ("tar", "tar")])
def test_a_packed_suite_is_named_for_what_it_is(downloaded, tmp_path, form, word):
    archive = shutil.make_archive(tmp_path / "packed", form, downloaded)
    assert word in refusal("test", archive, "--out", tmp_path / "out").split(": ", 2)[2]
    assert "archive, not an ONNX model" in assay("golden", archive, "--out", tmp_path / "out", status=2)


def kill_after_one_case(out, *words):
    with subprocess.Popen([ASSAY, *words, "--out", out]) as process:
        while process.poll() is None and not any(out.glob("[!.]*/**/provenance.json")):
            time.sleep(0.002)
        process.send_signal(signal.SIGKILL)
    assert process.returncode == -signal.SIGKILL


def test_a_killed_generate_leaves_no_suite(tmp_path):
    out = tmp_path / "suite"
    kill_after_one_case(out, "generate", "--op", "Abs", "--op", "Conv", "--rounds", "200", "--threads", "1")
    assay("generate", "--op", "Not", "--out", out)
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/abs").symlink_to(out / "Abs")
    for suite in (out, tmp_path, out / "Abs", tmp_path / "linked"):
        assert "has not finished" in refusal("test", suite, "--out", tmp_path / "out")
    assert "has not finished" in refusal("golden", "--check", out)
    assay("test", out / "Not", "--out", tmp_path / "out")


def test_a_killed_golden_leaves_no_suite_until_it_is_run_again(tmp_path):
    endless = """g (float x) => (float y) <bool go = {1}> {
      y = Loop(, go, x) <body = b (int64 i, bool on, float v) => (bool again, float w) {
        again = Identity(on) w = Neg(v)
      }>
    }"""
    source, out = tmp_path / "source", tmp_path / "suite"
    write_neg_case(source / "a")
    write_tensor(source / "b/test_data_set_0/input_0.pb", np.float32(1))
    onnx.save(parse(endless), source / "b/model.onnx")
    kill_after_one_case(out, "golden", source)
    assert "has not finished" in refusal("test", out, "--out", tmp_path / "out")
    write_neg_case(source / "b")
    assay("golden", source, "--out", out, "--force")
    assert outcomes(out, 0) == {"a": "pass", "b": "pass"}


def test_a_model_and_a_data_set_of_any_names_are_a_case_and_a_buried_data_set_is_not_passed_over(tmp_path):
    free = write_neg_case(tmp_path / "suite/free", 1)
    (free / "model.onnx").rename(free / "resnet.onnx")
    (free / "test_data_set_0").rename(free / "data0")
    buried = write_neg_case(tmp_path / "suite/buried")
    shutil.copytree(free / "data0", buried / "test_data_set_0/more")
    assert outcomes(tmp_path / "suite", 1) == {"free": "mismatch", "buried": "invalid"}

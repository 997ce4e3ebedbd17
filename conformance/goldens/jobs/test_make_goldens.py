import hashlib
import shutil

import numpy as np
import onnx
import pytest
from golden_command import contents, golden, load, save_cases, save_model, store, stored, tensor
from harness import refusal

SQUARE = "g (float[N, 3] x) => (float[N, 3] y) { y = Mul(x, x) }"
# In float32, adding 2^24 loses the fraction of x.
LOSSY = "g (float[1] x) => (float[1] y) <float[1] big = {16777216}> { sum = Add(x, big) y = Sub(sum, big) }"


def test_a_model_gets_seeded_inputs_and_provenance(tmp_path):
    model = save_model(tmp_path / "square.onnx", SQUARE)
    golden(model, "--dim", "N=2", "--out", tmp_path / "out")
    case = tmp_path / "out/square"
    x = stored(case, "input_0")
    assert x.shape == (2, 3)
    np.testing.assert_array_equal(stored(case, "output_0"), x * x)
    provenance = load(case / "provenance.json")
    assert (provenance["format"], provenance["seed"], provenance["precision"]) == (1, 0, "declared")
    files = {name: data for name, data in contents(case).items() if name != "provenance.json"}
    assert provenance["sha256"] == {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    golden(model, "--dim", "N=2", "--seed", 1, "--out", tmp_path / "other")
    assert not np.array_equal(stored(tmp_path / "other/square", "input_0"), x)


@pytest.mark.parametrize(
    ("flags", "y", "total"),
    [([], 0, 2**24), (["--precision", "double"], 0.25, 2**24), (["--unrounded"], 0.25, 2**24 + 0.25)],
)
def test_precision_and_intermediates(tmp_path, flags, y, total):
    np.save(tmp_path / "x.npy", np.float32([0.25]))
    model = save_model(tmp_path / "m.onnx", LOSSY)
    golden(model, "--input", f"x={tmp_path}/x.npy", "--intermediates", *flags, "--out", tmp_path / "out")
    case = tmp_path / "out/m"
    assert stored(case, "output_0").tolist() == [y]
    assert stored(case, "intermediates/value_0").tolist() == [total]
    if "--unrounded" in flags:
        assert stored(case, "unrounded_0").dtype == np.float64
    assert "1 case: 0 wrong, 0 stale" in golden("--check", case)


def test_a_narrow_accumulator_widens_the_bound(tmp_path):
    model = save_model(
        tmp_path / "m.onnx", "g (float16[2, 64] a, float16[64, 2] b) => (float16[2, 2] y) { y = MatMul(a, b) }"
    )
    for accumulator in ("float16", "float32"):
        golden(model, "--accumulator", accumulator, "--out", tmp_path / accumulator)
    assert (stored(tmp_path / "float16/m", "bound_0") > stored(tmp_path / "float32/m", "bound_0")).all()


def test_a_given_input_replaces_its_default(tmp_path):
    graph = "g (float w, float x, float v) => (float y) <float w = {1}, float v = {2}> { y = Sum(w, x, v) }"
    np.save(tmp_path / "ten.npy", np.float32(10))
    given = [f"--input={name}={tmp_path}/ten.npy" for name in "xv"]
    golden(save_model(tmp_path / "m.onnx", graph), *given, "--out", tmp_path / "out")
    assert stored(tmp_path / "out/m", "output_0").tolist() == 21
    assert "1 case: 0 wrong, 0 stale" in golden("--check", tmp_path / "out")


def test_a_broken_case_costs_only_itself(tmp_path):
    for name in ("a/same", "b/same", "a/broken"):
        store(tmp_path / "suite" / name, "input_0", np.float32([[1, 2, 3]]))
        store(tmp_path / "suite" / name, "input_0", np.float32([[4, 5, 6]]), data_set=1)
        save_model(tmp_path / "suite" / name / "model.onnx", SQUARE)
    (tmp_path / "suite/a/broken/test_data_set_1/input_0.pb").write_text("<html>")
    printed = golden(tmp_path / "suite", "--out", tmp_path / "out", status=2)
    assert "broken/test_data_set_1/input_0.pb" in printed
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a_same", "b_same"]
    assert stored(tmp_path / "out/b_same", "output_0", data_set=1).tolist() == [[16, 25, 36]]


def test_names_stay_inside_and_distinct(tmp_path):
    names = ["../up", "a b", "a/b", "a_b_2", "", "model.onnx"]
    cases = [{"name": name, "inputs": {"x": tensor([i])}, "outputs": {"y": {}}} for i, name in enumerate(names)]
    out = tmp_path / "déjà vu"
    golden(save_cases(tmp_path, "Identity", *cases), "--out", out)
    written = {case.name: stored(case, "output_0")[0] for case in out.iterdir()}
    assert written == {"_.._up": 0, "a_b": 1, "a_b_3": 2, "a_b_2": 3, "_": 4, "model.onnx_2": 5}


def test_external_data_is_carried_along(tmp_path):
    (tmp_path / "source/weights").mkdir(parents=True)
    path = save_model(tmp_path / "source/m.onnx", "g (float[2] x) => (float[2] y) { y = Add(x, w) }")
    model = onnx.load(path)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([1, 2]), "w"))
    onnx.save(model, path, save_as_external_data=True, location="weights/w.bin", size_threshold=0)
    golden(path, "--out", tmp_path / "out")
    shutil.rmtree(tmp_path / "source")
    golden("--check", tmp_path / "out")
    (tmp_path / "out/m/weights/w.bin").write_bytes(np.float32([1, 3]).tobytes())
    assert "w.bin: its hash" in golden("--check", tmp_path / "out", status=1)


@pytest.mark.parametrize("form", ["onnx", "npz", "json", "c"])
def test_the_same_bytes_and_no_overwriting(tmp_path, form):
    command = [save_model(tmp_path / "m.onnx", SQUARE), "--format", form, "--out", tmp_path / "out"]
    golden(*command)
    first = contents(tmp_path / "out")
    assert "m/provenance.json" in first
    assert "--force" in golden(*command, "--seed", 5, status=2)
    assert contents(tmp_path / "out") == first
    golden(*command, "--seed", 5, "--force")
    assert contents(tmp_path / "out") != first
    golden(*command, "--threads", 1, "--force")
    assert contents(tmp_path / "out") == first
    golden("--check", tmp_path / "out")


def test_force_spares_what_is_not_a_golden(tmp_path):
    (tmp_path / "m").mkdir()
    (tmp_path / "m/notes.txt").write_text("mine")
    assert "not a case" in golden(save_model(tmp_path / "m.onnx", SQUARE), "--out", tmp_path, "--force", status=2)
    assert contents(tmp_path / "m") == {"notes.txt": b"mine"}


def test_force_spares_the_folder_of_the_model(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/tokenizer.json").write_text("{}")
    (tmp_path / "model/model.onnx").symlink_to(save_model(tmp_path / "blob.onnx", SQUARE))
    before = contents(tmp_path)
    assert "contains the source" in refusal("golden", tmp_path / "model/model.onnx", "--out", tmp_path, "--force")
    assert contents(tmp_path) == before


def test_a_suite_is_refreshed_in_place_unless_that_loses_a_case(tmp_path):
    def add_case(name, x):
        store(tmp_path / name, "input_0", np.float32([[x, x, x]]))
        save_model(tmp_path / name / "model.onnx", SQUARE)

    add_case("a_b", 2)
    golden(tmp_path, "--out", tmp_path, "--force")
    assert stored(tmp_path / "a_b", "output_0").tolist() == [[4, 4, 4]]
    add_case("a b", 3)
    before = contents(tmp_path)
    assert "contains the source" in refusal("golden", tmp_path, "--out", tmp_path, "--force")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("form", ["onnx", "json"])
def test_goldens_below_their_source_are_no_source(tmp_path, form):
    save_cases(tmp_path, "Neg", {"inputs": {"x": tensor([1])}, "outputs": {"y": {}}})
    command = [tmp_path, "--format", form, "--out", f"{tmp_path}/out/", "--force"]
    golden(*command)
    first = contents(tmp_path)
    golden(*command)
    assert contents(tmp_path) == first


def test_no_element_is_demanded_where_rounding_decides_the_shape(tmp_path):
    graph = """g (float[1] x) => (int64[1, N] y) <float[1] big = {16777216}> {
      sum = Add(x, big) rest = Sub(sum, big) y = NonZero(rest)
    }"""
    np.save(tmp_path / "x.npy", np.float32([0.25]))
    model = save_model(tmp_path / "m.onnx", graph)
    golden(model, "--input", f"x={tmp_path}/x.npy", "--precision", "double", "--out", tmp_path)
    assert stored(tmp_path / "m", "bound_0").tolist() == [[np.inf]]


def test_the_time_limit_holds_for_the_runs_that_measure_the_bound(tmp_path):
    # In float32 the first step changes nothing and ends the loop; in double precision each one does.
    graph = """g (float x) => (float y) <bool go = {1}, float big = {1e8}> {
      y = Loop(, go, big) <body = b (int64 i, bool on, float v) => (bool moved, float w) {
        w = Add(v, x) step = Sub(w, v) moved = Cast<to = 9>(step)
      }>
    }"""
    assert "in double precision" in golden(
        save_model(tmp_path / "m.onnx", graph), "--timeout", 0.1, "--out", tmp_path, status=2
    )


def test_seeded_indices_span_a_table_that_is_a_converted_constant(tmp_path):
    graph = """g (int64[64] ids) => (float[64] y) {
      codes = Constant<value = int8[4] {5, 6, 7, 8}>() table = Cast<to = 1>(codes) y = Gather(table, ids)
    }"""
    golden(save_model(tmp_path / "m.onnx", graph), "--out", tmp_path)
    assert set(stored(tmp_path / "m", "input_0")) == {0, 1, 2, 3}


@pytest.mark.parametrize("content", [b"", b"<!DOCTYPE html>", b"version https://git-lfs.github.com/spec/v1\n"])
def test_a_broken_model_is_named(tmp_path, content):
    (tmp_path / "m.onnx").write_bytes(content)
    assert "m.onnx: " in golden(tmp_path / "m.onnx", "--out", tmp_path / "out", status=2)
    assert not (tmp_path / "out/m").exists()

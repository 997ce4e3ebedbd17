"""The limits on memory, depth and time, through the commands and Python."""

import os
import signal
import subprocess
import threading
import time

import numpy as np
import onnx
import pytest
from harness import ASSAY, assay, parse, read_tensor, refusal, write_case, write_neg_case

import onnx_assay

ENDLESS = (
    'g () => (y) <bool t = {1}> { y = Loop("", t, t) <body = b (int64 i, bool c, bool v) => (bool c, bool v) {}> }'
)


def on_ones(call, **shapes):
    """A model of one node, whose operands it fills itself."""
    constants = ", ".join(f"int64[{len(s)}] {name}_shape = {{{str(s)[1:-1]}}}" for name, s in shapes.items())
    fills = "\n".join(f"{name} = ConstantOfShape<value = float[1] {{1}}>({name}_shape)" for name in shapes)
    return parse(f"g () => (y) <{constants}, int64 many = {{1000000}}, float one = {{1}}> {{ {fills}\n {call} }}", 23)


def saved(model, folder):
    onnx.save(model, folder / "m.onnx")
    return folder / "m.onnx"


LINE, IMAGE = [1, 1, 1 << 20], [1, 1, 1 << 17, 16]
# On two threads, each would take from seconds to hours.
ENORMOUS = {
    "Loop": parse(ENDLESS),
    "Conv": on_ones("y = Conv(x, w)", x=[1, 4, 1000, 1000], w=[8, 4, 100, 100]),
    "Conv depthwise": on_ones("y = Conv(x, w)", x=LINE, w=[1, 1, 1 << 19]),
    "ConvTranspose": on_ones("y = ConvTranspose(x, w)", x=[1, 2, 1000, 1000], w=[2, 2, 100, 100]),
    "MatMul": on_ones("y = MatMul(a, b)", a=[128, 1, 64, 1 << 10], b=[256, 1 << 10, 64]),
    "Einsum": on_ones('y = Einsum<equation = "ij,jk,kl,lm,mn,no,op,pq,qr">(a, a, a, a, a, a, a, a, a)', a=[3000, 3000]),
    "Attention": on_ones("y = Attention(x, x, x)", x=[1, 1, 1 << 17, 8]),
    "MaxPool": on_ones("y = MaxPool<kernel_shape = [500000]>(x)", x=LINE),
    "MaxPool indices": on_ones("y, at = MaxPool<kernel_shape = [200, 200]>(x)", x=[1, 1, 700, 700]),
    "AveragePool": on_ones("y = AveragePool<kernel_shape = [65000, 1]>(x)", x=IMAGE),
    "LpPool padded": on_ones("y = LpPool<kernel_shape = [2000000], pads = [999999, 999999]>(x)", x=LINE),
    "NonMaxSuppression": on_ones("y = NonMaxSuppression(b, s, many, one)", b=[1, 200000, 4], s=[1, 1, 200000]),
}


@pytest.fixture(autouse=True)
def two_threads():
    onnx_assay.set_threads(2)
    yield
    onnx_assay.set_threads(0)


@pytest.mark.parametrize("way", ["run", "golden", "python"])
@pytest.mark.parametrize("name", ENORMOUS)
def test_the_time_limit_holds_within_a_node(tmp_path, name, way):
    path = saved(ENORMOUS[name], tmp_path)
    if way == "python":
        with pytest.raises(onnx_assay.LimitError) as raised:
            onnx_assay.ReferenceEvaluator(path, timeout=0.1).run(None, {})
        message = str(raised.value)
    else:
        message = assay(way, path, "--timeout", 0.1, "--threads", 2, "--out", tmp_path / "out", status=2)
    # The watchdog would name no node.
    assert f"{path}: node " in message and "time limit of 0.1 s" in message


def test_the_time_limit_of_a_golden_covers_its_bounds_and_costs_one_case(tmp_path):
    # Only in the double-precision run that measures the bounds does 1 + tiny differ from 1.
    source = """g (float one, float tiny) => (y) <bool t = {1}> {
      y = Loop("", t, one) <body = b (int64 i, bool c, float v) => (bool on, float w) {
        w = Add(v, tiny)
        gain = Sub(w, v)
        twice = Add(gain, gain)
        on = Greater(twice, tiny)
      }>
    }"""
    write_case(tmp_path / "suite/a", parse(source), [np.float32(1), np.float32(2**-40)], [np.float32(1)])
    write_neg_case(tmp_path / "suite/b")
    assay("run", tmp_path / "suite/a", "--out", tmp_path / "run")
    printed = assay("golden", tmp_path / "suite", "--timeout", 0.3, "--out", tmp_path / "out", status=2)
    assert "Wrote 1 case" in printed and "time limit" in printed


def test_the_command_ends_a_library_call_that_outlasts_the_limit(tmp_path):
    model = parse('g () => (y) { y = RegexFullMatch<pattern = "[ab]*a[ab]{1000}[ab]{1000}[ab]{1000}c">(x) }')
    letters = np.random.default_rng(0).integers(ord("a"), ord("c"), 1 << 22, np.uint8).tobytes()
    model.graph.initializer.add(name="x", data_type=onnx.TensorProto.STRING, string_data=[letters])
    path = saved(model, tmp_path)
    assert f"{path}: the run exceeded its time limit" in refusal("run", path, "--timeout", 0.5, "--out", tmp_path)


@pytest.mark.parametrize("name", ["Loop", "Conv", "MaxPool"])
def test_python_releases_the_gil_and_answers_ctrl_c(name):
    model = onnx_assay.Model(ENORMOUS[name].SerializeToString())
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    started = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        model.run({}, timeout=30)
    signal.signal(signal.SIGINT, before)
    assert time.process_time() - started < 3


def test_python_has_the_other_limits_too():
    endless = parse(ENDLESS)
    with pytest.raises(onnx_assay.LimitError, match="time limit"):
        onnx_assay.check_against_bounds(endless.SerializeToString(), {}, [np.bool_(True)], timeout=0.05)
    with pytest.raises(onnx_assay.LimitError, match="nest more than 0"):
        onnx_assay.backend.prepare(endless, max_depth=0)
    with pytest.raises(onnx_assay.InvalidError, match="not a number of seconds"):
        onnx_assay.ReferenceEvaluator(endless, timeout=-1).run(None, {})


def test_the_depth_limit_and_its_flag(tmp_path):
    def write(depth):
        opening = "".join(
            f"y{i} = If(t) <else_branch = e () => (t) {{}}, then_branch = a () => (y{i + 1}) {{" for i in range(depth)
        )
        body = f"{opening} y{depth} = Not(t) {'}>' * depth}"
        (tmp_path / "m.onnxtxt").write_text(
            f'<ir_version: 10, opset_import: ["": 21]> g () => (y0) <bool t = {{1}}> {{ {body} }}'
        )
        return tmp_path / "m.onnxtxt"

    assay("run", write(100), "--out", tmp_path)
    assert "nest more than 100 deep (--max-depth)" in refusal("run", write(101), "--out", tmp_path)
    assay("run", write(500), "--max-depth", 500, "--out", tmp_path)
    assert not read_tensor(tmp_path / "output_0.pb")
    assert "nest more than 500" in refusal("run", write(5000), "--max-depth", 5000, "--out", tmp_path)


def within(megabytes, *arguments):
    """Runs the command as under `ulimit -v`."""
    if "ASSAY_PROGRAM" in os.environ:
        pytest.skip("a sanitizer needs the whole address space")
    command = ["sh", "-c", f'ulimit -v {megabytes << 10}; exec "$@"', "-", ASSAY, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


PETABYTE = 1 << 48
REQUESTS = {
    "ConstantOfShape": f"<int64[1] n = {{{PETABYTE}}}> {{ y = ConstantOfShape(n) }}",
    "Tile": f"<int64[1] n = {{{PETABYTE}}}> {{ y = Tile(n, n) }}",
    "Pad": f"<int64[2] n = {{0, {PETABYTE}}}> {{ y = Pad(n, n) }}",
    "Range": f"<int64 a = {{1}}, int64 n = {{{PETABYTE}}}> {{ y = Range(a, n, a) }}",
    "Resize": f'<float[1] x = {{1}}, int64[1] n = {{{PETABYTE}}}> {{ y = Resize<mode = "linear">(x, , , n) }}',
    "OneHot": f"<int64[2] v = {{0, 1}}, int64 n = {{{PETABYTE}}}> {{ y = OneHot(v, n, v) }}",
    "RandomNormal": f"{{ y = RandomNormal<shape = [{PETABYTE}]>() }}",
    "Conv": f"<float[1,1,1] x = {{1}}> {{ y = Conv<pads = [0, {PETABYTE}]>(x, x) }}",
    "DFT": f"<float[1,1,1] x = {{1}}, int64 n = {{{PETABYTE}}}> {{ y = DFT(x, n) }}",
    "HannWindow": f"<int64 n = {{{PETABYTE}}}> {{ y = HannWindow(n) }}",
    "SplitToSequence": f"<float[{PETABYTE},0] x = {{}}> {{ y = SplitToSequence(x) }}",
    "Expand of text": f'<string s = {{"{"a" * 10**6}"}}, int64[1] n = {{{10**6}}}> {{ y = Expand(s, n) }}',
}


@pytest.mark.parametrize("name", REQUESTS)
def test_a_huge_request_is_refused_before_it_is_allocated(tmp_path, name):
    done = within(
        400, "run", saved(parse(f"g () => (y) {REQUESTS[name]}"), tmp_path), "--threads", 1, "--out", tmp_path
    )
    assert done.returncode == 2 and f"({name.split()[0]}-" in done.stderr and "(--max-memory)" in done.stderr


def test_the_memory_flag(tmp_path):
    path = saved(on_ones("y = Neg(x)", x=[1 << 20]), tmp_path)
    assert "memory limit of 1 MiB" in refusal("run", path, "--max-memory", "1M", "--out", tmp_path)
    assay("run", path, "--max-memory", "9M", "--out", tmp_path)


def test_with_too_little_address_space_there_is_no_answer_but_the_right_one(tmp_path):
    # Had ONNX lost Softmax-13, the older version would give 1/4.
    path = saved(on_ones("y = Softmax<axis = 1>(x)", x=[1, 2, 2]), tmp_path)
    # Just above what the libraries need to load, their own initialisers may still crash.
    loadable = next(size for size in range(16, 1000, 4) if within(size, "--version").returncode == 0)
    causes = set()
    for size in range(loadable + 6, 1000, 2):
        done = within(size, "run", path, "--out", tmp_path)
        if done.returncode == 0:
            break
        assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr
        causes.add(done.stderr.rpartition(": ")[2])
    assert "out of memory for ONNX's schemas\n" in causes
    np.testing.assert_array_equal(read_tensor(tmp_path / "output_0.pb"), np.full((1, 2, 2), 0.5))


@pytest.mark.parametrize("command", ["test", "diff", "reduce"])
def test_an_endless_loop_ends_where_we_run_it_to_judge_a_backend(tmp_path, command):
    case = tmp_path / "test_endless"
    write_case(case, parse(ENDLESS), [], [np.array(True)], compare="bound")
    arguments = command, case, "--backend", "reference", "--timeout", "0.05", "--out", tmp_path / "out"
    done = subprocess.run([ASSAY, *arguments], capture_output=True, text=True, timeout=60)
    assert done.returncode == (1 if command == "test" else 2)
    assert "time limit of 0.5 s" in done.stdout + done.stderr

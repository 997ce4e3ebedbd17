import time

import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, run, run_text, run_with_notes
from onnx.parser import parse_graph
from small_arrays import ints, numbered

from onnx_assay import InvalidError

HEADER = '<ir_version: 10, opset_import: ["": 21]>'
RUNNING_SUM = parse_graph(
    "body (float[2] sum, float[2] x) => (float[2] next, float[2] out) { next = Add(sum, x) out = Identity(next) }"
)
DOUBLING = parse_graph("""body (int64 i, bool go, float[2] x) => (bool again, float[2] next, float[2] out) {
    again = Constant <value = bool {0}> ()
    next = Add(x, x)
    out = Identity(x)
}""")


@pytest.mark.parametrize("variant", range(16))
def test_scan_axes_and_directions_match_onnxruntime(variant):
    in_axis, out_axis, backward, prepends = (variant >> bit & 1 for bit in range(4))
    assert_matches_onnxruntime(
        "Scan",
        numbered(2),
        numbered(2, 3) if in_axis else numbered(3, 2),
        body=RUNNING_SUM,
        num_scan_inputs=1,
        outputs=2,
        scan_input_axes=[-in_axis],
        scan_output_axes=[-out_axis],
        scan_input_directions=[backward],
        scan_output_directions=[prepends],
    )


def test_scan_of_nothing_keeps_its_state():
    results = run("Scan", numbered(2), numbered(0, 2), body=RUNNING_SUM, num_scan_inputs=1, outputs=2)
    assert_same(results, [numbered(2), numbered(0, 2)])


def test_batched_scan_reverses_each_sequence_within_its_length():
    operands = ints(2, 0), np.zeros((2, 2), np.float32), numbered(2, 3, 2)
    (final, sums), notes = run_with_notes(
        "Scan", *operands, body=RUNNING_SUM, num_scan_inputs=1, directions=[1], outputs=2, opset=8
    )
    assert final.tolist() == [[4, 6], [0, 0]]
    assert sums.tolist() == [[[3, 4], [4, 6], [0, 0]], [[0, 0]] * 3]
    assert [kind for kind, _, _ in notes] == ["unspecified"]


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"num_scan_inputs": 3}, "num_scan_inputs"),
        ({"num_scan_inputs": 2}, "differ in length"),
        ({"num_scan_inputs": 1, "scan_input_axes": [0, 0]}, "1 entries"),
        ({"num_scan_inputs": 1, "scan_output_axes": [2]}, "out of range"),
        ({"num_scan_inputs": 1, "scan_input_directions": [2]}, "only 0 and 1"),
    ],
)
def test_scan_errors(attributes, message):
    with pytest.raises(InvalidError, match=message):
        run("Scan", numbered(2), numbered(3, 2), body=RUNNING_SUM, outputs=2, **attributes)


@pytest.mark.parametrize(
    ("count", "condition", "trips"),
    [(3, None, 3), (3, True, 1), (3, False, 0), (0, True, 0), (-1, None, 0), (None, True, 1), (None, None, 1)],
)
def test_loop_modes(count, condition, trips):
    x = numbered(2)
    doubled = x * np.float32(2) ** np.arange(trips + 1, dtype=np.float32)[:, None]
    assert_same(run("Loop", count, condition, x, body=DOUBLING, outputs=2), [doubled[-1], doubled[:-1]])


def test_if_runs_only_the_chosen_branch():
    model = f"""{HEADER} g (bool flag, float[2] x, int64[1] i) => (y) {{
        y = If(flag) <then_branch = a () => (z) {{ z = Add(x, x) }}, else_branch = b () => (z) {{ z = Gather(x, i) }}>
    }}"""
    assert run_text(model, flag=np.array(True), x=numbered(2), i=ints(9)).tolist() == [2, 4]
    assert run_text(model, flag=np.array(False), x=numbered(2), i=ints(1)).tolist() == [2]


def test_sequence_map_zips_sequences_and_repeats_tensors():
    body = parse_graph("body (float[N] a, float[N] b, float c) => (float[N] y) { t = Add(a, b) y = Add(t, c) }")
    items = [numbered(1), numbered(3)]
    assert_matches_onnxruntime("SequenceMap", items, items, np.float32(10), body=body)
    with pytest.raises(InvalidError, match="first has 2"):
        run("SequenceMap", items, items[:1], np.float32(10), body=body)


def grow(step, count):
    model = f"""{HEADER} g (int64 count, bool yes) => (length) {{
        empty = SequenceEmpty <dtype = 7> ()
        all = Loop(count, yes, empty) <body = body (i, go, items) => (go, next) {{ {step} }}>
        length = SequenceLength(all)
    }}"""
    return run_text(model, count=np.array(count), yes=np.array(True))


def only_if(step):
    return f"next = If(yes) <then_branch = a () => (next) {{ {step} }}, else_branch = b () => (items) {{}}>"


APPEND = "next = SequenceInsert(items, i)"


@pytest.mark.parametrize("step", [APPEND, only_if(APPEND), only_if(only_if(APPEND))])
def test_a_sequence_grows_in_linear_time(step):
    # Copying it on each iteration would take some tens of seconds.
    start = time.process_time()
    assert grow(step, 40_000) == 40_000
    assert time.process_time() - start < 2


def test_a_long_sequence_keeps_its_order_when_it_changes_at_the_front():
    model = f"""{HEADER} g (int64 count) => (list) <int64 zero = {{0}}, int64 one = {{1}}> {{
        empty = SequenceEmpty <dtype = 7> ()
        all = Loop(count, , empty) <body = body (i, go, items) => (go, next) {{
            longer = SequenceInsert(items, count, zero)
            longest = SequenceInsert(longer, i, one)
            next = SequenceErase(longest, zero)
        }}>
        list = ConcatFromSequence <axis = 0, new_axis = 1> (all)
    }}"""
    assert_same(run_text(model, count=np.array(5000)), np.arange(5000)[::-1])


def test_a_subgraph_does_not_take_what_is_read_again():
    assert grow(only_if(APPEND).replace("next", "unused") + " next = Identity(items)", 3) == 0
    repeated = f"next = Loop(count, yes, items) <body = inner (j, on, old) => (on, next) {{ {only_if(APPEND)} }}>"
    assert grow(repeated, 3) == 3

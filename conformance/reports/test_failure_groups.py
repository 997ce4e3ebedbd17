"""What the reports of a run lead with."""

import json
import re

import numpy as np
import pytest
from harness import assay, cases_in, parse, write_case, write_manifest, write_neg_case

HEADINGS = ["Wrong answers", "Crashes and hangs", "Errors", "Not supported", "Rounding-sized differences"]
VALUES = "output 0 'y': 2 of 8 elements differ; the worst is at [1]: got 3, expected 4 (9 ULP), 7 times its bound"


def case(name, ops, outcome, message="", types="float32", opset=13, **more):
    facts = {"name": name, "ops": ops.split(), "types": types.split(), "opset": opset}
    return facts | {"outcome": outcome, "message": message} | more


def report(tmp_path, cases, *flags, status=1):
    (tmp_path / "given.json").write_text(json.dumps({"format": 1, "backend": "mine", "suite": "s", "cases": cases}))
    return assay("classify", tmp_path / "given.json", *flags, "--out", tmp_path / "out", status=status).splitlines()


def rows(lines):
    return [re.split(r"  +", line.strip()) for line in lines if re.match(r" +\d+  ", line)]


def lacking(count=30):
    return [case(f"a_lacking_{i}", f"Op{i}", "refused", "no bfloat16", "bfloat16") for i in range(count)]


MIXED = [
    *lacking(),
    *[case(f"passing_{op}", op, "pass") for op in ("Pad", "Gather", "Conv", "Tile", "Op0")],
    *[case(f"b_{i}", "Conv", "mismatch", VALUES, rounding_sized=True, passes_with="--a b") for i in range(9)],
    *[case(f"c_{i}", "Tile", "error", f'node #{i} "t{i}" | Caused by: | rank {i} is variable') for i in range(4)],
    case("d_crash", "Gather", "crash", "killed", log="thread 'x' panicked at a.rs:1:2:\nout of range\nnote: more"),
    case("d_hang", "Gather", "timeout", "no reply within 5 s"),
    case("e_empty", "Pad", "mismatch", VALUES, "float64"),
    case("e_large", "Pad", "mismatch", VALUES, "float64", elements=900),
    case("e_small", "Pad", "mismatch", "test_data_set_1: " + VALUES, "float64", elements=12),
    case("f_shape", "Pad", "mismatch", "output 0 'y': the shape is [1], expected []"),
]


def test_the_gravest_failures_come_first_each_with_its_smallest_case(tmp_path):
    lines = report(tmp_path, MIXED)
    assert [line.split(":")[0] for line in lines if " group" in line] == HEADINGS
    assert rows(lines) == [
        ["3", "Pad with float64", "got 3, expected 4 (2 of 8 differ)", "e_small"],
        ["1", "Pad", "the shape is [1], expected []", "f_shape"],
        ["1", "Gather", "no reply within 5 s", "d_hang"],
        ["1", "Gather", "out of range", "d_crash"],
        ["4", "Tile", "rank 0 is variable", "c_0"],
    ]
    assert "        bfloat16 (30)" in lines
    assert "Rounding-sized differences: 9 cases in 1 group; 9 pass with --a b" in lines
    assert re.findall(r"(?m)^## (.*)", (tmp_path / "out/summary.md").read_text()) == HEADINGS


def test_a_few_regressions_get_a_line_each_and_listed_failures_none(tmp_path):
    manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["a_*", "b_*", "c_*", "e_*"], "status": "disabled"})
    lines = report(tmp_path, MIXED, "--manifest", manifest)
    assert [line.split(":")[0] for line in lines[:-2]] == [
        f"regression {name}" for name in ("f_shape", "d_hang", "d_crash")
    ]
    headings = re.findall(r"(?m)^## (.*)", (tmp_path / "out/summary.md").read_text())
    assert headings == ["Wrong answers", "Crashes and hangs", "Known failures"]
    write_manifest(manifest, {"tests": ["?_*"], "status": "disabled"})
    assert report(tmp_path, MIXED, "--manifest", manifest, status=0)[0].startswith("PASS")


def test_a_case_that_broke_is_shown_among_thousands_that_never_passed(tmp_path):
    before = [*lacking(2000), case("z", "Abs", "pass", types="int8")]
    report(tmp_path, before)
    lines = report(
        tmp_path, [*before[:-1], case("z", "Abs", "refused", "gone", "int8")], "--baseline", tmp_path / "out"
    )
    assert [row[2:] for row in rows(lines)] == [["gone", "z (broke)"]]
    assert len(lines) < 10


def test_one_message_from_many_operators_is_one_group(tmp_path):
    message = "output 0 'y': the type is float32, expected float16"
    cases = [case(f"t_{op}", op, "mismatch", message) for op in ("Abs", "Cos", "Exp", "Neg")]
    cases += [case(f"v_{op}", op, "mismatch", VALUES) for op in ("Abs", "Cos", "Exp")]
    titles = [row[:2] for row in rows(report(tmp_path, cases + lacking()))]
    assert titles == [["4", "Abs, Cos, Exp, Neg"], ["1", "Abs"], ["1", "Cos"], ["1", "Exp"]]


def test_a_message_without_a_reason_joins_no_operators(tmp_path):
    cases = [case(op, op, "error", "failed; the report gives no reason") for op in ("Abs", "Cos", "Exp")]
    assert [row[1] for row in rows(report(tmp_path, cases + lacking()))] == ["Abs", "Cos", "Exp"]


def test_a_case_of_several_operators_is_filed_under_the_one_at_fault(tmp_path):
    cases = [case(f"pass_{op}_{i}", op, "pass") for op in ("Add", "Identity") for i in range(9)]
    cases += [case("alone", "Selu", "mismatch", VALUES), case("expanded", "Add Selu", "mismatch", VALUES)]
    cases += [case("scan", "Identity Scan", "mismatch", VALUES)]
    assert [row[:2] for row in rows(report(tmp_path, cases + lacking()))] == [["2", "Selu"], ["1", "Scan"]]
    # As a hunt stores them: no pass clears either operator.
    assert rows(report(tmp_path, [case("fused", "Add Selu", "mismatch", VALUES), *lacking()]))[0][1] == "Add + Selu"


def test_the_support_matrix(tmp_path):
    cases = [
        *[case(f"old_{opset}", "Gather", "refused", types="float32 int64", opset=opset) for opset in (1, 11)],
        case("new", "Gather", "pass", types="float32 int64"),
        case("narrow", "Gather", "refused", types="int64 bfloat16"),
        case("right", "Abs", "pass"),
        case("wrong", "Abs", "mismatch"),
        case("both", "Abs Gather", "crash"),
        case("body", "Abs If", "pass", types="bool"),
        case("open", "Abs", "unjudged", types="bool"),
    ]
    report(tmp_path, cases)
    assert (tmp_path / "out/support.md").read_text().splitlines()[4:] == [
        "| Operator | Opsets | float32 | bfloat16 | int64 | bool |",
        "|---|---|:-:|:-:|:-:|:-:|",
        "| Abs | 13 | **1/2** | | | |",
        "| Gather | 1, 11 | no | | no | |",
        "| Gather | 13 | yes | no | yes | |",
        "| If | 13 | | | | yes |",
    ]


@pytest.mark.parametrize(
    ("error", "flags", "expected"),
    [
        (2e-6, ["--compare", "bound"], (True, "--compare onnx --rtol 0.001 --atol 1e-07")),
        (2e-6, ["--rtol", "0"], (True, "--rtol 0.001 --atol 1e-07")),
        (0.03, ["--compare", "bound"], (None, None)),
        (0.03, [], (None, None)),
    ],
)
def test_only_a_small_error_is_rounding_sized(tmp_path, error, flags, expected):
    write_neg_case(tmp_path / "a", error)
    assay("test", tmp_path / "a", *flags, "--out", tmp_path / "out", status=1)
    result = cases_in(tmp_path / "out")["a"]
    assert (result.get("rounding_sized"), result.get("passes_with"), result["elements"]) == (*expected, 12)


def test_one_huge_value_does_not_make_an_error_small(tmp_path):
    x = np.float32([1, 2, 3, 1e38])
    write_case(
        tmp_path / "a", parse("g (float[4] x) => (float[4] y) { y = Neg(x) }"), [x], [np.float32([8, -2, -3, -1e38])]
    )
    assay("test", tmp_path / "a", "--out", tmp_path / "out", status=1)
    assert "1 of 4" in cases_in(tmp_path / "out")["a"]["message"]
    assert "rounding_sized" not in cases_in(tmp_path / "out")["a"]


SUMS_IN_FLOAT16 = """
import numpy as np

class Prepared:
    def run(self, inputs):
        total = np.zeros(len(inputs[0]), np.float16)
        for column in inputs[0].T:
            total += column
        return [-total if inputs[0][0, 0] == 7 else total]

def prepare(model, device="CPU"):
    return Prepared()
"""


def test_a_setting_is_named_only_if_the_whole_case_passes_with_it(tmp_path):
    (tmp_path / "half.py").write_text(SUMS_IN_FLOAT16)
    model = parse("g (float16[8,64] x) => (float16[8] y) { y = ReduceSum<axes=[1], keepdims=0>(x) }", opset=11)
    x = np.random.default_rng(0).uniform(0, 1, (2, 8, 64)).astype(np.float16)
    for name in ("honest", "wrong_later"):
        for i in range(2):
            exact = x[i].astype(np.float64).sum(1).astype(np.float16)
            write_case(tmp_path / "suite" / name, model, [x[i]], [exact], i, compare="bound")
        x[1, 0, 0] = 7
    test = [
        "test",
        tmp_path / "suite",
        "--backend",
        f"python:{tmp_path}/half.py",
        "--jobs",
        1,
        "--out",
        tmp_path / "out",
    ]
    assert "it passes with --accumulator float16" in assay(*test, status=1)
    settings = {name: result.get("passes_with") for name, result in cases_in(tmp_path / "out").items()}
    assert settings == {"honest": "--accumulator float16", "wrong_later": None}
    assert "PASS: 1 passing" in assay(*test, "--filter", "honest", "--accumulator", "float16")


def test_a_title_names_a_type_only_on_evidence(tmp_path):
    ops = ("MatMul", "Gemm", "Einsum")
    cases = [case(f"pass_{op}", op, "pass") for op in (*ops, "Add")] + [case("old", "Add", "pass", opset=6)]
    cases += [case(f"add_{i}", "Add", "error", "no argument broadcast", "float64", 6) for i in range(9)]
    cases += [case(f"crash_{op}", op, "error", "no weights of U64", "uint64") for op in ops]
    assert [row[1] for row in rows(report(tmp_path, cases))] == ["Add", "Einsum, Gemm, MatMul with uint64"]

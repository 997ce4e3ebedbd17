"""The inputs that commands.py times the commands on. Each function writes its files to the current folder."""

import itertools
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
from harness import OFFICIAL, parse, write_case, write_manifest
from history import synthetic_case

import onnx_assay


def write_case_and_forms(model: onnx.ModelProto, inputs: list[np.ndarray]) -> None:
    """A case with a data set for each input, the model with other names for its values, and a dump of those values."""
    evaluator = onnx_assay.ReferenceEvaluator(model)
    for number, x in enumerate(inputs):
        write_case(Path("case"), model, [x], list(evaluator.run(None, {"x": x})), number, atol=1e-4)
    Path("dump").mkdir()
    values = dict(evaluator.run(None, {"x": inputs[0]}, intermediate=True))
    computed = {name for node in model.graph.node for name in node.output} - {"y"}
    for name in (*computed, "y"):
        np.save(f"dump/{name}.npy", values[name])
    np.save("x.npy", inputs[0])
    for node in model.graph.node:
        for names in (node.input, node.output):
            names[:] = [f"renamed_{name}" if name in computed else name for name in names]
    onnx.save(model, "renamed.onnx")


def network(blocks: int, rows: int, data_sets: int = 1) -> None:
    """Residual blocks of five nodes each. The one Softmax, in the middle, is where a fault can be planted."""
    random, width = np.random.default_rng(0), 32
    body = "".join(
        f"""n{i} = {"Softmax" if i == blocks // 2 else "LpNormalization"}(s{i})  p{i} = MatMul(n{i}, w{i})
            a{i} = Add(p{i}, b{i})  r{i} = Sigmoid(a{i})  s{i + 1} = Sub(s{i}, r{i})\n"""
        for i in range(blocks)
    )
    declared = f"float[{rows},{width}]"
    model = parse(f"g ({declared} x) => ({declared} y) {{ s0 = Abs(x) {body} y = Neg(s{blocks}) }}")
    for i, (name, shape) in itertools.product(range(blocks), [("w", (width, width)), ("b", (width,))]):
        weights = random.normal(size=shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, f"{name}{i}"))
    write_case_and_forms(model, list(random.normal(size=(data_sets, rows, width)).astype(np.float32)))


def cases(count: int) -> None:
    """Official cases of operators that all the peers run, as `suite`; and `next`, in which every tenth is renamed."""
    prefixes = ("add", "concat", "conv_", "gather", "gemm", "matmul_", "maxpool_2d", "relu", "slice", "softmax", "top")
    sources = [case for prefix in prefixes for case in sorted(OFFICIAL.glob(f"node/test_{prefix}*"))]
    for i, source in zip(range(count), itertools.cycle(case for case in sources if "int" not in case.name)):
        shutil.copytree(source, f"suite/{source.name}_{i}")
        shutil.copytree(
            f"suite/{source.name}_{i}", f"next/{source.name}_{i}{'' if i % 10 else 'b'}", copy_function=os.link
        )
    write_manifest(Path("skips.json"), {"tests": ["test_add*", "test_gemm*"], "status": "disabled", "reason": "x"})


def json_cases(count: int) -> None:
    x = {"dtype": "float32", "shape": [8, 32], "data": {"kind": "linspace", "start": -3, "end": 3}}
    case = {"inputs": {"x": x}, "outputs": {"y": {"dtype": "float32", "shape": [8, 32]}}}
    Path("kernels/ai.onnx.Softmax").mkdir(parents=True)
    listed = [{"name": f"case_{i}"} | case for i in range(count)]
    Path("kernels/ai.onnx.Softmax/test.json").write_text(json.dumps({"cases": listed}))


def results(count: int) -> None:
    """A run as results.json and as JUnit XML, and skip lists with an entry for every tenth test."""
    tests = [synthetic_case(i) for i in range(count)]
    header = {"format": 1, "backend": "backend", "suite": "suite", "started": "2000-01-01T01:00:00Z"}
    Path("results.json").write_text(json.dumps(header | {"cases": tests}))
    suite = ElementTree.Element("testsuite")
    for test in tests:
        element = ElementTree.SubElement(suite, "testcase", classname="Tests", name=f"{test['name']}_cpu")
        if test["outcome"] != "pass":
            ElementTree.SubElement(element, "failure", message=str(test["message"]))
    ElementTree.ElementTree(suite).write("junit.xml")

    names = [str(test["name"]) for test in tests[::10]]
    # Mostly exact names, as in real lists. The last form matches no test.
    forms = [*["{}"] * 7, "{}*", "*{}", "{}_gone"]
    entries = [
        {"tests": forms[i % 10].format(name), "status": "disabled", "reason": "x"} for i, name in enumerate(names)
    ]
    write_manifest(Path("skips.json"), *entries)
    patterns = [f"^{name}_" if i % 10 else f"{name.removeprefix('test')}.*" for i, name in enumerate(names)]
    Path("skips.jsonc").write_text(json.dumps({"current_failing_tests": patterns}, indent=1))
    Path("test_many.py").write_text("".join(f"def {name}(): pass\n" for name in names))


WRITERS: dict[str, Callable[[int], None]] = {
    "nodes": lambda count: network(count // 5, rows=4),
    "elements": lambda count: network(1, rows=count // 32),
    "data sets": lambda count: network(1, rows=4, data_sets=count),
    "cases": cases,
    "JSON cases": json_cases,
    "results": results,
}

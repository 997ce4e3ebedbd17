"""Graphs written with their expected outputs in a second of processor time, beside NNSmith."""

import functools
import logging
import os
import tempfile
import time
import warnings
from pathlib import Path

import onnx
import torch
from common import ASSAY, cost_of, print_heading, print_row

OUR_GRAPHS, THEIR_GRAPHS, SEED = 10_000, 500, 101
# Those of NNSmith's command.
THEIR_DEFAULTS = {"method": "symbolic-cinit", "max_nodes": 5}


def run_nnsmith(out: Path) -> float:
    """The processor time of its generation alone, without its imports and its probing of the exporter."""
    os.environ["XDG_CACHE_HOME"] = str(out / "cache")
    # It was written for PyTorch's older exporter.
    torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.disable()
    from nnsmith.graph_gen import model_gen
    from nnsmith.materialize import Model, TestCase
    from nnsmith.narrow_spec import auto_opset

    exporter = Model.init("onnx", backend_target="cpu")
    operators, seconds = auto_opset(exporter, None), 0.0
    for number in range(THEIR_GRAPHS):
        start = time.process_time()
        try:
            graph = model_gen(operators, seed=SEED + number, **THEIR_DEFAULTS).make_concrete()
            model = exporter.from_gir(graph)
            model.refine_weights()
            case = TestCase(model, model.make_oracle())
            case.dump(root_folder=tempfile.mkdtemp(dir=out))
        except Exception:
            continue  # a failed attempt is not charged
        seconds += time.process_time() - start
    return seconds


def run_assay(out: Path) -> float:
    cost = cost_of(ASSAY, "generate", "--graphs", OUR_GRAPHS, "--threads", 1, "--seed", SEED, "--out", out)
    return cost.user + cost.system


def main() -> None:
    print_heading("Generator", "Graphs", "Mean nodes, without Constant", "Graphs in a second of processor time")
    for name, run in {"assay": run_assay, "NNSmith": run_nnsmith}.items():
        with tempfile.TemporaryDirectory() as out:
            seconds = run(Path(out))
            graphs = (onnx.load(path).graph for path in Path(out).rglob("model.onnx"))
            nodes = [sum(node.op_type != "Constant" for node in graph.node) for graph in graphs]
            print_row(name, len(nodes), sum(nodes) / len(nodes), round(len(nodes) / seconds))


if __name__ == "__main__":
    main()

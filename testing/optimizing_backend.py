"""onnxruntime behind a faulty optimizer. BUGS names its bugs, with commas between them."""

import os

import numpy as np
import onnx
import onnxruntime

BACKEND_NAME = "optimizing"
BUGS = os.environ.get("BUGS", "").split(",")


def has_chain(graph, first, second):
    """Whether one operator feeds the other, through idle multiplications at most, and the value stays inside."""
    ones = {tensor.name for tensor in graph.initializer if np.all(onnx.numpy_helper.to_array(tensor) == 1)}
    shown = {output.name for output in graph.output}
    carried = set()
    for node in graph.node:
        if node.op_type == second and carried & set(node.input):
            return True
        if node.op_type == first or (node.op_type == "Mul" and node.input[0] in carried and node.input[-1] in ones):
            carried |= set(node.output) - shown
    return False


def has_special_constant(graph):
    return any(np.isin(onnx.numpy_helper.to_array(tensor), (0, 1)).all() for tensor in graph.initializer)


class Prepared:
    def __init__(self, model):
        pairs = [bug.split("+") for bug in BUGS if "+" in bug]
        self.is_wrong = any(has_chain(model.graph, *pair) for pair in pairs)
        self.is_wrong |= "special_constant" in BUGS and has_special_constant(model.graph)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self.session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        self.first = None

    def run(self, inputs):
        values = self.session.run(None, {i.name: x for i, x in zip(self.session.get_inputs(), inputs, strict=True)})
        if self.is_wrong:
            values = [np.asarray(2 * value + 3, value.dtype) for value in values]
        self.first = self.first or values
        return self.first if "stale" in BUGS else values


def prepare(model, device="CPU"):
    return Prepared(model)

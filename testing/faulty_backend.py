"""onnxruntime with faults planted in it. FAULTS is a JSON object from node names, or operators, to kinds of fault."""

import json
import os
import time

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

BACKEND_NAME = "faulty"


def constant(name, array):
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.asarray(array)))


def attribute(node, name, default):
    return next((helper.get_attribute_value(a) for a in node.attribute if a.name == name), default)


def with_attribute(node, name, value):
    kept = [a for a in node.attribute if a.name != name]
    del node.attribute[:]
    node.attribute.extend([*kept, helper.make_attribute(name, value)])
    return [node]


def dropped_term(node, weights):
    """Leaves out the last term of every sum."""
    tag = node.output[0]
    if node.op_type == "Conv":
        mask = np.ones(weights[node.input[1]].dims, helper.tensor_dtype_to_np_dtype(weights[node.input[1]].data_type))
        mask.reshape(len(mask), -1)[:, -1] = 0
        masking = helper.make_node("Mul", [node.input[1], f"{tag}/mask"], [f"{tag}/masked"])
        node.input[1] = f"{tag}/masked"
        return [constant(f"{tag}/mask", mask), masking, node]
    nodes = [constant(f"{tag}/start", [0]), constant(f"{tag}/end", [-1])]
    for i, axis in enumerate([-1, -1 if attribute(node, "transB", 0) else -2]):
        nodes.append(constant(f"{tag}/axis{i}", [axis]))
        operands = [node.input[i], f"{tag}/start", f"{tag}/end", f"{tag}/axis{i}"]
        nodes.append(helper.make_node("Slice", operands, [f"{tag}/cut{i}"]))
        node.input[i] = f"{tag}/cut{i}"
    return [*nodes, node]


def shifted_window(node, weights):
    pads = attribute(node, "pads", [0, 0, 0, 0])
    return with_attribute(node, "pads", [*pads[:1], pads[1] - 1, *pads[2:3], pads[3] + 1] if pads[1] else pads)


def truncated(node, weights):
    """Rounds toward zero: computes in double, and steps back wherever rounding to nearest went past the exact value."""
    tag, a, b = node.output[0], *node.input
    is_half = os.environ.get("FAULT_TYPE") == "float16"
    shrink, own_type = (1 - 2.0**-11, onnx.TensorProto.FLOAT16) if is_half else (1 - 2.0**-24, onnx.TensorProto.FLOAT)
    steps = [
        ("Cast", [a], "a", {"to": 11}),
        ("Cast", [b], "b", {"to": 11}),
        (node.op_type, ["/a", "/b"], "exact", {}),
        ("Cast", ["/exact"], "near", {"to": own_type}),
        ("Cast", ["/near"], "wide", {"to": 11}),
        ("Abs", ["/wide"], "size", {}),
        ("Abs", ["/exact"], "exact_size", {}),
        ("Greater", ["/size", "/exact_size"], "past", {}),
        ("Mul", ["/exact", "/shrink"], "less", {}),
        ("Where", ["/past", "/less", "/exact"], "chosen", {}),
    ]
    local = lambda name: tag + name if name.startswith("/") and name not in (a, b) else name  # noqa: E731
    nodes = [helper.make_node(op, [*map(local, ins)], [f"{tag}/{out}"], **rest) for op, ins, out, rest in steps]
    return [constant(f"{tag}/shrink", shrink), *nodes, helper.make_node("Cast", [f"{tag}/chosen"], [tag], to=own_type)]


def scaled(node, weights):
    """Leaves the node as it is, and makes what it gives 1% larger."""
    tag = node.output[0]
    node.output[0] = f"{tag}/sound"
    return [
        node,
        constant(f"{tag}/wide", 1.01),
        helper.make_node("CastLike", [f"{tag}/wide", f"{tag}/sound"], [f"{tag}/factor"]),
        helper.make_node("Mul", [f"{tag}/sound", f"{tag}/factor"], [tag]),
    ]


def failing(node, weights):
    raise RuntimeError(f"the {node.op_type} kernel fell over")


FAULTS = {
    "dropped_term": dropped_term,
    "shifted_window": shifted_window,
    "epsilon": lambda node, _: with_attribute(node, "epsilon", 100 * attribute(node, "epsilon", 1e-5)),
    "tanh_gelu": lambda node, _: with_attribute(node, "approximate", "tanh"),
    "truncated": truncated,
    "scaled": scaled,
    "last_element": lambda node, _: [node],  # spoilt after the run, where the node's output is asked for
    "hang": lambda node, _: time.sleep(3600),
    "error": failing,
    "crash": lambda node, _: os.abort(),
}


def is_fused(node, graph):
    readers = [other.op_type for other in graph.node if node.output[0] in other.input]
    return readers == ["Relu"] and all(output.name != node.output[0] for output in graph.output)


def kind_for(node, faults):
    return faults.get(node.name, faults.get(node.op_type))


def plant(graph, faults, weights):
    weights = weights | {tensor.name: tensor for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        for body in (a.g for a in node.attribute if a.HasField("g")):
            plant(body, faults, weights)
        kind = kind_for(node, faults)
        if kind == "fused":
            kind = "dropped_term" if is_fused(node, graph) else None
        copy = onnx.NodeProto.FromString(node.SerializeToString())
        nodes += FAULTS[kind](copy, weights) if kind else [copy]
    del graph.node[:]
    graph.node.extend(nodes)


class Prepared:
    def __init__(self, model):
        faults = json.loads(os.environ.get("FAULTS", "{}"))
        self.spoilt = {node.output[0] for node in model.graph.node if kind_for(node, faults) == "last_element"}
        plant(model.graph, faults, {})
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        if "truncated" in os.environ.get("FAULTS", "") and any(node.op_type == "Pow" for node in model.graph.node):
            # onnxruntime would fuse the planted casts into a LayerNormalization for which it has no kernel.
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def run(self, inputs):
        values = self.session.run(None, {i.name: x for i, x in zip(self.session.get_inputs(), inputs, strict=True)})
        for output, value in zip(self.session.get_outputs(), values, strict=True):
            if output.name in self.spoilt and value.size:
                value.flat[-1] += 1
        return values


def prepare(model, device="CPU"):
    return Prepared(model)

"""Runs one-node models for the operator tests: on our kernels, on ONNX's function bodies and on onnxruntime.

An input is an array, a list of arrays (a sequence), or None (omitted). Keyword arguments are attributes;
one that shares its name with a parameter gets an underscore after it.
"""

import numpy as np
import onnx
import onnxruntime
from onnx import helper

import onnx_assay

NEWEST = {"": 27, "ai.onnx.ml": 5}
NEWER_TYPES = {"float6_e2m3fn": 27, "float6_e3m2fn": 28}  # onnx 1.22 lacks them


def _declare(name, value):
    if isinstance(value, list):
        return helper.make_tensor_sequence_value_info(name, helper.np_dtype_to_tensor_dtype(value[0].dtype), None)
    number = NEWER_TYPES.get(value.dtype.name) or helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_value_info(name, number, value.shape)


def model_of(op, *inputs, opset=None, domain="", outputs=1, **attributes):
    """Gives the model and its feeds."""
    names = ["" if value is None else f"in{i}" for i, value in enumerate(inputs)]
    feeds = {n: v if isinstance(v, list) else np.asarray(v) for n, v in zip(names, inputs, strict=True) if n}
    results = [f"out{i}" for i in range(outputs)]
    attributes = {name.removesuffix("_"): value for name, value in attributes.items()}
    node = helper.make_node(op, names, results, domain=domain, **attributes)
    declared = [_declare(name, value) for name, value in feeds.items()]
    graph = helper.make_graph([node], op, declared, [onnx.ValueInfoProto(name=name) for name in results])
    opsets = {"": 21, domain: opset or NEWEST.get(domain, 1)}
    imports = [helper.make_opsetid(name, version) for name, version in opsets.items()]
    return helper.make_model(graph, opset_imports=imports, ir_version=10), feeds


def _single(values):
    return values[0] if len(values) == 1 else values


def run_with_notes(op, *inputs, precision="declared", function_bodies=False, **rest):
    """Gives the output, or a list of several, and the notes as (kind, node, message)."""
    model, feeds = model_of(op, *inputs, **rest)
    loaded = onnx_assay.Model(model.SerializeToString(), function_bodies=function_bodies)
    values, notes = loaded.run(feeds, precision=precision, rounded=False)
    return _single(values), notes


def run(op, *inputs, **rest):
    """Under precision="double" the result is left unrounded."""
    return run_with_notes(op, *inputs, **rest)[0]


def run_function_body(op, *inputs, **rest):
    return run(op, *inputs, function_bodies=True, **rest)


def run_onnxruntime(op, *inputs, opset=None, domain="", **rest):
    model, feeds = model_of(op, *inputs, opset=opset or (None if domain else 25), domain=domain, **rest)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return _single(onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds))


def run_text(source, precision="declared", **feeds):
    """Runs a whole model written in ONNX's text syntax."""
    loaded = onnx_assay.Model(onnx.parser.parse_model(source).SerializeToString())
    return _single(loaded.run(feeds, precision=precision)[0])


def assert_same(got, want, rtol=0.0, atol=0.0):
    """Types and shapes must be equal; so must values, unless a tolerance is given. NaN equals NaN."""
    if isinstance(want, list):
        for one, other in zip(got, want, strict=True):
            assert_same(one, other, rtol, atol)
        return
    want = np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind in "OUiubc" and not (rtol or atol):
        np.testing.assert_array_equal(got, want)
    else:
        np.testing.assert_allclose(got.astype(np.float64), want.astype(np.float64), rtol=rtol, atol=atol)


def assert_matches_onnxruntime(op, *inputs, rtol=1e-5, atol=1e-6, **rest):
    assert_same(run(op, *inputs, **rest), run_onnxruntime(op, *inputs, **rest), rtol, atol)


def bound_fault(got, op, *inputs, accumulator="float32", **rest):
    """Why `got` (an array, or a list of the node's outputs) lies outside the derived bound; None if it lies within."""
    model, feeds = model_of(op, *inputs, **rest)
    outputs = got if isinstance(got, list) else [np.asarray(got)]
    return onnx_assay.check_against_bounds(model.SerializeToString(), feeds, outputs, accumulator)

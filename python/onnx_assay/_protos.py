"""Turns what the evaluator is given into a model that the interpreter can load."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


def copy_of(proto: Any) -> Any:
    copy = type(proto)()
    copy.CopyFrom(proto)
    return copy


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (attribute.g for attribute in node.attribute if attribute.HasField("g"))


def nested_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from nested_nodes(graph.node)


def initializer_names(graph: onnx.GraphProto) -> list[str]:
    return [tensor.name for tensor in graph.initializer] + [sparse.values.name for sparse in graph.sparse_initializer]


def names_read(node: onnx.NodeProto) -> list[str]:
    """Its inputs, and what its subgraphs take from the scope around it."""
    names = [*node.input, *(name for graph in subgraphs(node) for name in free_names(graph))]
    return [name for name in dict.fromkeys(names) if name]


def free_names(graph: onnx.GraphProto) -> list[str]:
    """Those that it reads and does not define."""
    defined = {value.name for value in graph.input}.union(initializer_names(graph), *(n.output for n in graph.node))
    read = [name for node in graph.node for name in names_read(node)] + [value.name for value in graph.output]
    return [name for name in dict.fromkeys(read) if name not in defined]


def declared_types(body: onnx.GraphProto | onnx.FunctionProto) -> dict[str, onnx.TypeProto]:
    values = [*body.input, *body.value_info, *body.output] if isinstance(body, onnx.GraphProto) else body.value_info
    types = {value.name: value.type for value in values}
    return types | {value.name: value.type for value in values if value.type.WhichOneof("value")}


def links_of(nodes: Iterable[onnx.NodeProto]) -> dict[str, int]:
    """The type of each attribute of the enclosing function that the nodes refer to."""
    return {a.ref_attr_name: a.type for node in nested_nodes(nodes) for a in node.attribute if a.ref_attr_name}


def _as_proto(value: Any) -> Any:
    return numpy_helper.from_array(value) if isinstance(value, np.ndarray) else getattr(value, "proto_", value)


def _attribute(link: onnx.AttributeProto, value: Any) -> onnx.AttributeProto:
    if isinstance(value, onnx.AttributeProto):
        attribute: onnx.AttributeProto = copy_of(value)
        attribute.name = link.name
        return attribute
    if not isinstance(value, (list, tuple)):
        return helper.make_attribute(link.name, _as_proto(value))
    items = [_as_proto(item) for item in value]
    return helper.make_attribute(link.name, items, attr_type=None if items else link.type or onnx.AttributeProto.INTS)


def resolve_links(nodes: Iterable[onnx.NodeProto], values: Mapping[str, Any]) -> None:
    """Puts each value in place of the references to it. A reference without a value leaves its attribute unset."""
    for node in list(nested_nodes(nodes)):
        for position, link in reversed(list(enumerate(node.attribute))):
            if not link.ref_attr_name:
                continue
            if (value := values.get(link.ref_attr_name)) is None:
                del node.attribute[position]
            else:
                link.CopyFrom(_attribute(link, value))


def _declare(values: Any, names: Iterable[str]) -> None:
    """Adds each name to a graph's inputs or outputs, without a type."""
    for name in filter(None, dict.fromkeys(names)):
        values.add(name=name)


def model_of(
    proto: onnx.GraphProto | onnx.FunctionProto | onnx.NodeProto,
    opsets: Mapping[str, int],
    functions: Iterable[onnx.FunctionProto],
    attributes: Mapping[str, Any],
) -> onnx.ModelProto:
    """Whatever `proto` reads without defining it becomes an input, so that a subgraph can run by itself."""
    # It is built in place: onnx.helper's copies would take longer than running a node.
    model = onnx.ModelProto(ir_version=onnx.IR_VERSION, functions=functions)
    graph = model.graph
    for domain, version in opsets.items():
        model.opset_import.add(domain=domain, version=version)
    if isinstance(proto, onnx.NodeProto):
        graph.name = proto.op_type
        graph.node.append(proto)
        _declare(graph.output, proto.output)
    elif isinstance(proto, onnx.FunctionProto):
        attributes = {default.name: default for default in proto.attribute_proto} | {
            name: value for name, value in attributes.items() if value is not None
        }
        graph.name = proto.name
        graph.node.extend(proto.node)
        graph.value_info.extend(proto.value_info)
        _declare(graph.input, proto.input)
        _declare(graph.output, proto.output)
    else:
        graph.CopyFrom(proto)
    resolve_links(graph.node, attributes)
    _declare(graph.input, free_names(graph))
    return model


def newest_opset(node: onnx.NodeProto) -> dict[str, int]:
    """Of the node's own domain, in the installed onnx."""
    if node.domain in ("", "ai.onnx"):
        return {"": onnx.defs.onnx_opset_version()}
    if not onnx.defs.has(node.op_type, node.domain):
        return {node.domain: 1}
    schema = onnx.defs.get_schema(node.op_type, domain=node.domain)
    return {node.domain: schema.since_version - 1 if schema.deprecated else schema.since_version}


def take_large_tensors(model: onnx.ModelProto, arrays: Mapping[str, Any]) -> dict[str, Any]:
    """Gives the feeds that stand in for the tensors of a ModelContainer, which may be too large to serialize."""

    def array_of(tensor: onnx.TensorProto) -> Any:
        return next((arrays.get(entry.value) for entry in tensor.external_data if entry.key == "location"), None)

    graph, feeds = model.graph, {}
    inputs = {value.name for value in graph.input}
    for position, tensor in reversed(list(enumerate(graph.initializer))):
        if (array := array_of(tensor)) is not None:
            feeds[tensor.name] = array
            if tensor.name not in inputs:
                graph.input.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
            del graph.initializer[position]
    # Only the main graph can be fed.
    for node in nested_nodes([*graph.node, *(node for function in model.functions for node in function.node)]):
        for tensor in (tensor for a in node.attribute for tensor in [a.t, *a.tensors, *a.g.initializer]):
            if (array := array_of(tensor)) is not None:
                tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    return feeds

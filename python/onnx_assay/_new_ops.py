"""Runs subclasses of `onnx.reference.op_run.OpRun` in place of a model's nodes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import onnx
from onnx import helper

from onnx_assay._callbacks import DOMAIN, Callbacks
from onnx_assay._protos import copy_of, free_names, initializer_names, links_of, names_read, resolve_links, subgraphs
from onnx_assay.errors import UnsupportedError

# By domain and operator.
NewOps = dict[tuple[str, str], Any]


def new_ops_of(classes: Iterable[Any]) -> NewOps:
    table: NewOps = {}
    for op_class in classes:
        from onnx.reference.op_run import OpRun

        if not (isinstance(op_class, type) and issubclass(op_class, OpRun)):
            raise TypeError(f"new_ops holds {op_class!r}, which is not a subclass of onnx.reference.op_run.OpRun")
        table.setdefault((op_class.op_domain, op_class.__name__), op_class)
    return table


def _type_of(value: Any) -> onnx.TypeProto:
    if isinstance(value, list) and value:
        return helper.make_sequence_type_proto(_type_of(value[0]))
    if not hasattr(value, "dtype"):
        return onnx.TypeProto()
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)


class _Expansion:
    """Runs a node by the function body in the installed onnx's schema, with the interface of an OpRun."""

    def __init__(self, node: onnx.NodeProto, parameters: Mapping[str, Any]) -> None:
        self._node, self._parameters = node, parameters
        self._opset = parameters["opsets"].get(node.domain, 1)
        try:
            self._schema: Any = onnx.defs.get_schema(node.op_type, self._opset, node.domain)
        except onnx.defs.SchemaError:
            self._schema = None
        if not (self._schema and (self._schema.has_function or self._schema.has_context_dependent_function)):
            raise UnsupportedError(f"{node.op_type} cannot be expanded: it has no function body in opset {self._opset}")
        self._evaluators: dict[tuple[bytes, ...], Any] = {}

    def need_context(self) -> bool:
        return any(True for _ in subgraphs(self._node))

    def run(self, *inputs: Any, context: Mapping[str, Any] | None = None) -> Any:
        types = tuple(_type_of(value).SerializeToString() for value in inputs)
        if (evaluator := self._evaluators.get(types)) is None:
            call = copy_of(self._node)
            body = self._body(types)
            call.domain = body.domain
            # The body holds a copy of each subgraph, and a function sees only its inputs.
            if captured := dict.fromkeys(name for graph in subgraphs(call) for name in free_names(graph)):
                call.input.extend([""] * (len(body.input) - len(call.input)) + list(captured))
                body.input.extend(captured)
            evaluator = self._evaluators[types] = self._parameters["evaluator_cls"](
                call,
                opsets=self._parameters["opsets"],
                functions=[body, *self._parameters["existing_functions"].values()],
                verbose=self._parameters["verbose"],
                new_ops=list(self._parameters["new_ops"].values()),
            )
        return evaluator.run(None, {**(context or {}), **dict(zip(self._node.input, inputs, strict=True))})

    def _version(self, versions: Sequence[int]) -> int:
        """A body may be written for a later opset than its operator's."""
        return max((version for version in versions if version <= self._opset), default=min(versions))

    def _body(self, types: Sequence[bytes]) -> onnx.FunctionProto:
        schema = self._schema
        if schema.has_function:
            serialized = schema.get_function_with_opset_version(self._version(schema.function_opset_versions))
        else:
            serialized = schema.get_context_dependent_function_with_opset_version(
                self._version(schema.context_dependent_function_opset_versions),
                self._node.SerializeToString(),
                list(types),
            )
        if not serialized:
            raise UnsupportedError(f"{schema.name} has no function body for these inputs and attributes")
        body: onnx.FunctionProto = onnx.FunctionProto.FromString(serialized)
        body.domain, body.name = f"{DOMAIN}.expanded", schema.name
        body.attribute[:] = [name for name, declared in schema.attributes.items() if not declared.default_value.type]
        body.ClearField("attribute_proto")
        body.attribute_proto.extend(a.default_value for a in schema.attributes.values() if a.default_value.type)
        return body


def _call_of(node: onnx.NodeProto, visible: Iterable[str], make: Callable[..., Any], callbacks: Callbacks) -> Any:
    links, count = links_of([node]), len(node.input)
    # An operator may keep state, so it is made once, or once for each set of values of its function's attributes.
    unresolved = make(node)
    resolved = functools.cache(lambda serialized: make(onnx.NodeProto.FromString(serialized)))
    needs_context = unresolved.need_context()
    context = list(dict.fromkeys([*visible, *names_read(node)])) if needs_context else []

    def call(inputs: list[Any], attributes: dict[str, Any]) -> Any:
        operator = unresolved
        if links:
            copy = copy_of(node)
            resolve_links([copy], attributes)
            operator = resolved(copy.SerializeToString())
        if not needs_context:
            return operator.run(*inputs)
        return operator.run(*inputs[:count], context={"": None, **dict(zip(context, inputs[count:], strict=True))})

    replacement = callbacks.node(node.op_type, call, [*node.input, *context], node.output, links)
    replacement.name = node.name
    return replacement


def replace_nodes(
    body: onnx.GraphProto | onnx.FunctionProto,
    parameters: dict[str, Any],
    callbacks: Callbacks,
    outer_names: Sequence[str] = (),
) -> None:
    """`parameters` are those that onnx hands to an OpRun; their `new_ops` say which nodes to replace."""
    from onnx.reference.op_run import OpRunExpand

    is_graph = isinstance(body, onnx.GraphProto)
    own = [value.name for value in body.input] + initializer_names(body) if is_graph else body.input
    visible = [*outer_names, *own]
    for node in body.node:
        if (op_class := parameters["new_ops"].get((node.domain, node.op_type))) is None:
            for graph in subgraphs(node):
                replace_nodes(graph, parameters, callbacks, visible)
        else:
            maker = _Expansion if issubclass(op_class, OpRunExpand) else op_class
            node.CopyFrom(_call_of(copy_of(node), visible, lambda n, maker=maker: maker(n, parameters), callbacks))
        visible.extend(filter(None, node.output))

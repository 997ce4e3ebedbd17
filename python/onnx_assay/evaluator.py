"""A stand-in for `onnx.reference.ReferenceEvaluator`."""

from __future__ import annotations

import functools
import io
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import onnx
from onnx import helper

from onnx_assay._native import Model

Operator = Callable[[list[Any], dict[str, Any], int], Sequence[Any]]


def _untyped(names: Sequence[str]) -> list[onnx.ValueInfoProto]:
    return [onnx.ValueInfoProto(name=name) for name in dict.fromkeys(names) if name]


def _model_of(
    graph: onnx.GraphProto, opsets: Mapping[str, int], functions: Sequence[onnx.FunctionProto]
) -> onnx.ModelProto:
    imports = [helper.make_opsetid(domain, version) for domain, version in opsets.items()]
    return helper.make_model(graph, opset_imports=imports, functions=functions)


def _graph_of(node: onnx.NodeProto) -> onnx.GraphProto:
    return helper.make_graph([node], node.op_type, _untyped(node.input), _untyped(node.output))


def _newest_opset(node: onnx.NodeProto) -> int:
    if not node.domain:
        return onnx.defs.onnx_opset_version()
    if not onnx.defs.has(node.op_type, node.domain):
        return 1
    schema = onnx.defs.get_schema(node.op_type, domain=node.domain)
    return schema.since_version - 1 if schema.deprecated else schema.since_version


def _attribute(name: str, value: Any) -> onnx.AttributeProto:
    if isinstance(value, np.ndarray):
        return helper.make_attribute(name, onnx.numpy_helper.from_array(value))
    if not isinstance(value, list):
        return helper.make_attribute(name, value)
    items = [onnx.numpy_helper.from_array(item) if isinstance(item, np.ndarray) else item for item in value]
    return helper.make_attribute(name, items, attr_type=None if items else onnx.AttributeProto.INTS)


def _node(
    op_type: str, domain: str, inputs: Sequence[str], outputs: Sequence[str], attributes: Mapping[str, Any]
) -> onnx.NodeProto:
    node = helper.make_node(op_type, inputs, outputs, domain=domain)
    node.attribute.extend(_attribute(name, value) for name, value in attributes.items() if value is not None)
    return node


def _adapt(op_class: Any, opsets: Mapping[str, int]) -> Operator:
    """Calls a subclass of `onnx.reference.op_run.OpRun`."""
    parameters = {"opsets": opsets, "new_ops": None, "log": lambda *_: None}

    def run(inputs: list[Any], attributes: dict[str, Any], output_count: int) -> Sequence[Any]:
        names = [f"x{i}" for i in range(len(inputs))], [f"y{i}" for i in range(output_count)]
        node = _node(op_class.__name__, op_class.op_domain, *names, attributes)
        outputs: Sequence[Any] = op_class(node, parameters).run(*inputs)
        return outputs

    return run


class ReferenceEvaluator:
    """Runs a model, a file, a graph, a function or a node. `verbose` and `optimized` have no effect.

    Beyond onnx's arguments it takes `precision`, `strict`, `timeout` and `max_depth`, and keeps the last run's `notes`.
    """

    def __init__(
        self,
        proto: Any,
        opsets: dict[str, int] | None = None,
        functions: Sequence[ReferenceEvaluator | onnx.FunctionProto] | None = None,
        verbose: int = 0,
        new_ops: Sequence[type] | None = None,
        optimized: bool = True,
        *,
        precision: Literal["declared", "double"] = "declared",
        strict: bool = False,
        timeout: float = 3600.0,
        max_depth: int = 100,
    ) -> None:
        self.opsets: dict[str, int] = {}
        operators = {
            ".".join(filter(None, [getattr(op, "op_domain", ""), op.__name__])): _adapt(op, self.opsets)
            for op in reversed(new_ops or [])
        }
        self._make_model = functools.partial(Model, strict=strict, operators=operators, max_depth=max_depth)
        self._precision, self._timeout = precision, timeout
        self._model: Model | None = None
        self._value_names: frozenset[str] | None = None
        self.notes: list[tuple[str, str, str]] = []
        source = proto if isinstance(proto, (str, bytes, os.PathLike)) else None
        if source is not None:
            # Ours goes first, for its plainer errors.
            self._model = self._make_model(source)
            proto = onnx.load(io.BytesIO(source) if isinstance(source, bytes) else source, load_external_data=False)
        self.proto_ = proto
        self._functions = [f.proto_ if isinstance(f, ReferenceEvaluator) else f for f in functions or []]

        if isinstance(proto, onnx.ModelProto) and functions:
            raise ValueError("a model has functions of its own")
        if isinstance(proto, (onnx.ModelProto, onnx.FunctionProto)):
            if opsets is not None:
                raise ValueError("a model or a function has opsets of its own")
            opsets = {entry.domain: entry.version for entry in proto.opset_import}
        elif isinstance(proto, onnx.NodeProto):
            opsets = opsets or {proto.domain: _newest_opset(proto)}
        elif not isinstance(proto, onnx.GraphProto):
            raise TypeError(f"cannot run a {type(proto).__name__}")
        elif opsets is None:
            raise TypeError("a graph needs opsets")
        self.opsets.update(opsets)

        graph = proto.graph if isinstance(proto, onnx.ModelProto) else proto
        has_types = isinstance(graph, onnx.GraphProto)
        self.input_names = [value.name for value in graph.input] if has_types else list(graph.input)
        self.output_names = [value.name for value in graph.output] if has_types else list(graph.output)
        self.input_types = [value.type for value in graph.input] if has_types else None
        self.output_types = [value.type for value in graph.output] if has_types else None
        # A function may need attributes that only `run` is given.
        if source is None and not isinstance(proto, onnx.FunctionProto):
            self._model = self._load({})

    @property
    def required_input_names(self) -> list[str]:
        """The inputs that have no initializer."""
        return self._model.input_names if self._model else self.input_names

    def _load(self, attributes: Mapping[str, Any]) -> Model:
        proto = self.proto_
        opsets, functions = self.opsets, self._functions
        if isinstance(proto, onnx.FunctionProto):
            opsets, functions = {proto.domain: 1} | opsets, [*functions, proto]
            proto = _node(proto.name, proto.domain, proto.input, proto.output, attributes)
        if isinstance(proto, onnx.NodeProto):
            proto = _graph_of(proto)
        if isinstance(proto, onnx.GraphProto):
            proto = _model_of(proto, opsets, functions)
        return self._make_model(proto.SerializeToString())

    def run(
        self,
        output_names: Sequence[str] | None,
        feed_inputs: Mapping[str, Any],
        attributes: dict[str, Any] | None = None,
        intermediate: bool = False,
    ) -> Any:
        """Gives a list of the named values, or with `intermediate` a dict of all values."""
        model = self._model or self._load(attributes or {})
        names = model.value_names if intermediate else output_names
        if names is not None and len(names) == 0:
            return {"": None} if intermediate else []
        if self._value_names is None:
            self._value_names = frozenset(model.value_names)
        feeds = {name: value for name, value in feed_inputs.items() if name in self._value_names}
        values, self.notes = model.run(feeds, names, self._precision, timeout=self._timeout)
        return {"": None, **dict(zip(model.value_names, values, strict=True))} if intermediate else values

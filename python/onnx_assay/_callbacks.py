"""Nodes that call Python, for the parts of onnx's evaluator that work node by node."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import onnx
from onnx import helper

DOMAIN = "onnx_assay"
# Takes the node's inputs, and the values of the function's attributes that it refers to.
Callback = Callable[[list[Any], dict[str, Any]], Sequence[Any]]


class Callbacks:
    def __init__(self) -> None:
        self.operators: dict[str, Any] = {}
        self._callbacks: list[Callback] = []

    def _dispatch(self, inputs: list[Any], attributes: dict[str, Any], _: int) -> Sequence[Any]:
        return self._callbacks[int(attributes.pop(""))](inputs, attributes)

    def node(
        self,
        op_type: str,
        callback: Callback,
        inputs: Iterable[str],
        outputs: Iterable[str] = (),
        links: Mapping[str, Any] | None = None,
    ) -> onnx.NodeProto:
        node = onnx.NodeProto(op_type=op_type, domain=DOMAIN, input=inputs, output=outputs)
        # No attribute of a function can have the empty name.
        node.attribute.append(helper.make_attribute("", len(self._callbacks)))
        for name, kind in (links or {}).items():
            node.attribute.add(name=name, ref_attr_name=name, type=kind)
        self._callbacks.append(callback)
        self.operators[f"{DOMAIN}.{op_type}"] = self._dispatch
        return node

    @staticmethod
    def import_into(model: onnx.ModelProto) -> None:
        for imports in [model.opset_import, *(function.opset_import for function in model.functions)]:
            imports.add(domain=DOMAIN, version=1)

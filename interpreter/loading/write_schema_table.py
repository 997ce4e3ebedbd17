"""Writes schema_table.txt: the schemas that the linked libonnx lacks.

Run it with a Python that has the newest onnx and onnxruntime (see ci/newest-onnx.txt):

    PYTHON interpreter/loading/write_schema_table.py LINKED_PYTHON > interpreter/loading/schema_table.txt

LINKED_PYTHON has the onnx release that the project links against, as .deps/env/bin/python does.

A line holds an operator's name, its version, the package that defines it, and its schema as JSON. The table takes each
operator version that onnx has and the linked release lacks, the whole domain com.microsoft, and the operators that
onnxruntime adds to the default domain. It does not depend on which of them have a kernel.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import onnx
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state

VENDOR_DOMAIN = "com.microsoft"
# Attributes that other tools write and onnxruntime lacks. The kernel follows each one, and notes the deviation.
TOLERATED = {"com.microsoft.QLinearAveragePool": {"dilations": {"type": "INTS"}}}
LIST_VERSIONS = """
import json, onnx
print(json.dumps([(s.domain, s.name, s.since_version) for s in onnx.defs.get_all_schemas_with_history()]))
"""


def _either(thing: Any, onnx_name: str, onnxruntime_name: str) -> Any:
    """The two packages bind the same C++ classes under different names."""
    return getattr(thing, onnx_name if hasattr(thing, onnx_name) else onnxruntime_name)


def _parameters(formals: list[Any], least_count: int) -> Iterator[dict[str, Any]]:
    for position, formal in enumerate(formals):
        entry = {"name": formal.name, "type": _either(formal, "type_str", "typeStr")}
        if formal.option.name == "Optional":
            entry["optional"] = True
        if formal.option.name == "Variadic":
            entry["at_least"] = max(least_count - position, 0)
        if not _either(formal, "is_homogeneous", "isHomogeneous"):
            entry["mixed"] = True
        yield entry


def _attribute(attribute: Any) -> dict[str, Any]:
    entry: dict[str, Any] = {"type": attribute.type.name}
    if attribute.required:
        entry["required"] = True
    default = onnx.AttributeProto.FromString(attribute._default_value)
    if default.type != onnx.AttributeProto.UNDEFINED:
        entry["default"] = onnx.helper.get_attribute_value(default)
    return entry


def _body(schema: Any) -> str | None:
    """A body that depends on the node is C++ code in onnx, and cannot be written down."""
    if schema.since_version not in getattr(schema, "function_opset_versions", []):
        return None
    function = onnx.FunctionProto.FromString(schema.get_function_with_opset_version(schema.since_version))
    function.ClearField("attribute")  # they come in no fixed order, and the schema has them
    return " ".join(onnx.printer.to_text(function).split())


def describe(schema: Any) -> dict[str, Any]:
    """A schema of either package, without its prose."""
    entry = {
        "inputs": list(_parameters(schema.inputs, schema.min_input)),
        "outputs": list(_parameters(schema.outputs, schema.min_output)),
        "attributes": {name: _attribute(attribute) for name, attribute in sorted(schema.attributes.items())},
        "types": {each.type_param_str: sorted(each.allowed_type_strs) for each in schema.type_constraints},
    }
    if schema.deprecated:
        entry["deprecated"] = schema.deprecated
    return {**entry, "body": body} if (body := _body(schema)) else entry


def vendor_schemas() -> list[Any]:
    return [
        schema
        for schema in onnxruntime_pybind11_state.get_all_operator_schema()
        if schema.domain == VENDOR_DOMAIN or (schema.domain == "" and not onnx.defs.has(schema.name))
    ]


def qualified_name(schema: Any) -> str:
    return f"{schema.domain}.{schema.name}".lstrip(".")


def table(linked_python: str) -> str:
    linked = json.loads(subprocess.check_output([linked_python, "-c", LIST_VERSIONS]))
    newer = [s for s in onnx.defs.get_all_schemas_with_history() if [s.domain, s.name, s.since_version] not in linked]
    rows = [(schema, "onnx") for schema in newer] + [(schema, "onnxruntime") for schema in vendor_schemas()]
    lines = [
        f"# Written by write_schema_table.py from onnx {onnx.__version__} and onnxruntime {onnxruntime.__version__}."
    ]
    for schema, package in sorted(rows, key=lambda row: (qualified_name(row[0]), row[0].since_version)):
        entry = describe(schema)
        entry["attributes"].update(TOLERATED.get(qualified_name(schema), {}))
        written = json.dumps(entry, separators=(",", ":"), allow_nan=False, default=bytes.decode)
        lines.append(f"{qualified_name(schema)} {schema.since_version} {package} {written}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.stdout.write(table(sys.argv[1]))

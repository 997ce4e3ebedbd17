"""Holds the direction of the includes to architecture.md."""

import graphlib
import itertools
import re
from collections import defaultdict
from pathlib import PurePosixPath

import pytest
from harness import ROOT

BELOW_CONFORMANCE = {"interpreter", "manifests", "reference_ops", "support"}
MAY_INCLUDE = {
    "support": set(),
    "reference_ops": set(),
    "manifests": {"support"},
    "interpreter": {"reference_ops", "support"},
    "conformance": BELOW_CONFORMANCE,
    "cli": {"conformance", *BELOW_CONFORMANCE},
    "python": {"conformance", *BELOW_CONFORMANCE},
    "fuzzing": {"conformance", *BELOW_CONFORMANCE},
    "examples": BELOW_CONFORMANCE,
}
# Other projects' headers that a layer must do without.
FOREIGN = {"reference_ops": ("onnx/", "google/protobuf/", "filesystem"), "manifests": ("onnx/",)}


def includes_in(sources):
    """Yields each file with each header that it includes."""
    for path, source in sources.items():
        for header in re.findall(r'^\s*#\s*include\s*["<]([^">]+)', source, re.MULTILINE):
            yield PurePosixPath(path), PurePosixPath(header)


def wrong_layers(sources):
    wrong = []
    for path, header in includes_in(sources):
        layer, target = path.parts[0], header.parts[0]
        is_above = target in MAY_INCLUDE and len(header.parts) > 1 and target not in {layer, *MAY_INCLUDE[layer]}
        if is_above or ".." in header.parts or str(header).startswith(FOREIGN.get(layer, ())):
            wrong.append(f"{path} includes {header}")
    return wrong


def circle(sources):
    """One include for each step of a circle of folders; empty if there is none. Nothing includes a test."""
    steps = defaultdict(dict)
    for path, header in includes_in(sources):
        if str(header) in sources and header.parent != path.parent and not path.name.endswith("_test.cpp"):
            steps[path.parent][header.parent] = f"{path} includes {header}"
    try:
        graphlib.TopologicalSorter(steps).prepare()
    except graphlib.CycleError as error:
        folders = error.args[1]
        return [steps[user][used] for used, user in itertools.pairwise(folders)]
    return []


@pytest.fixture(scope="module")
def sources():
    paths = [path for layer in MAY_INCLUDE for path in (ROOT / layer).rglob("*") if path.suffix in (".h", ".cpp")]
    assert len(paths) > 500
    return {path.relative_to(ROOT).as_posix(): path.read_text() for path in paths}


def test_a_layer_includes_only_those_below_it(sources):
    assert wrong_layers(sources) == []


def test_no_folders_include_one_another_in_a_circle(sources):
    assert circle(sources) == []


@pytest.mark.parametrize("header", ['"interpreter/model.h"', "<onnx/onnx_pb.h>", '"../../cli/command.h"'])
def test_an_include_from_above_is_found(header):
    assert len(wrong_layers({"reference_ops/core/a.h": f"#include {header}"})) == 1


def test_a_circle_between_parent_and_child_is_found():
    sources = {"cli/a.h": '#include "cli/sub/b.h"', "cli/sub/b.h": "", "cli/sub/c.cpp": '#include "cli/a.h"'}
    assert sorted(circle(sources)) == ["cli/a.h includes cli/sub/b.h", "cli/sub/c.cpp includes cli/a.h"]


def test_no_two_types_share_a_name():
    """The linker would silently give both the same destructor."""
    places = {}
    for layer in ("support", "manifests", "reference_ops", "interpreter", "conformance", "cli", "python"):
        for path in [*(ROOT / layer).rglob("*.h"), *(ROOT / layer).rglob("*.cpp")]:
            source = re.sub(r"(?ms)^namespace \{$.*?^\}  // namespace$", "", path.read_text())
            namespace = re.search(r"(?m)^namespace ([\w:]+)", source)
            for name in re.findall(r"(?m)^(?:struct|class|enum class) (\w+)(?: final)?(?: :[^;{]*)? \{", source):
                places.setdefault((namespace and namespace[1], name), set()).add(str(path.relative_to(ROOT)))
    assert len(places) > 100
    assert {name: files for name, files in places.items() if len(files) > 1} == {}

"""Plants faults in random nodes of real models, and counts how many `assay diff` names. Run it with scripts/bench."""

import json
import os
import random
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import zoo
from common import MODELS, ROOT
from real_models import minilm

import onnx_assay

AT_ONCE = 8
SUBJECTS = {
    "float32": [("MiniLM", 3), ("ResNet-50", 4), ("MobileNetV2", 4), ("Encoder", 5)],
    "float16": [("ResNet-50", 4), ("MobileNetV2", 4), ("Encoder", 5)],
}


def kinds_for(node: onnx.NodeProto) -> list[str]:
    if node.op_type == "Conv":
        padded = any(attribute.name == "pads" and attribute.ints[1] > 0 for attribute in node.attribute)
        return ["dropped_term", "shifted_window"] if padded else ["dropped_term"]
    kinds = {"MatMul": "dropped_term", "Gemm": "dropped_term", "Gelu": "tanh_gelu", "Add": "truncated"}
    kinds |= {"BatchNormalization": "epsilon", "LayerNormalization": "epsilon"}
    return [kinds[node.op_type]] if node.op_type in kinds else []


def subject(name: str, element_type: str) -> tuple[Path, dict[str, Any]]:
    if name == "MiniLM":
        return minilm("model.onnx")
    path = zoo.export(name, MODELS, half=element_type == "float16", fold=False)
    return path, {"x": np.load(path.with_suffix(".npy"))}


def eligible_nodes(path: Path, feeds: dict[str, Any]) -> dict[str, list[str]]:
    """By kind of fault. A truncation that would change no bit is left out."""
    values = onnx_assay.ReferenceEvaluator(path).run(None, feeds, intermediate=True)
    nodes_by_kind: dict[str, list[str]] = {}
    for node in onnx.load(path).graph.node:
        for kind in kinds_for(node):
            if kind == "truncated":
                exact = values[node.input[0]].astype(np.float64) + values[node.input[1]]
                if not (np.abs(values[node.output[0]]) > np.abs(exact)).any():
                    continue
            nodes_by_kind.setdefault(kind, []).append(node.name)
    return nodes_by_kind


def choose_faults(nodes_by_kind: dict[str, list[str]], chance: random.Random) -> dict[str, str]:
    """Each kind is as likely as the next, however few nodes it fits."""
    faults: dict[str, str] = {}
    while len(faults) < AT_ONCE:
        kind = chance.choice(sorted(nodes_by_kind))
        faults[chance.choice(nodes_by_kind[kind])] = kind
    return faults


def blamed_nodes(path: Path, feeds: dict[str, Any], faults: dict[str, str], element_type: str) -> set[str]:
    os.environ.update(FAULTS=json.dumps(faults), FAULT_TYPE=element_type)
    report = onnx_assay.diff(path, input=feeds, backend=f"python:{ROOT}/testing/faulty_backend.py")
    return {fault["node"] for fault in report["faults"]}


def main() -> None:
    chance = random.Random(0)
    for element_type in sys.argv[1:] or SUBJECTS:
        planted: Counter[str] = Counter()
        named: Counter[str] = Counter()
        innocent: list[str] = []
        for name, rounds in SUBJECTS[element_type]:
            path, feeds = subject(name, element_type)
            nodes_by_kind = eligible_nodes(path, feeds)
            for _ in range(rounds):
                faults = choose_faults(nodes_by_kind, chance)
                blamed = blamed_nodes(path, feeds, faults, element_type)
                planted.update(faults.values())
                named.update(kind for node, kind in faults.items() if node in blamed)
                innocent += blamed - faults.keys()
                print(
                    *(f"missed {kind} in {node}\n" for node, kind in faults.items() if node not in blamed),
                    sep="",
                    end="",
                )
        kinds = ", ".join(f"{kind} {named[kind]}/{count}" for kind, count in sorted(planted.items()))
        print(f"{element_type}: {named.total()} of {planted.total()} named ({kinds}); wrongly blamed: {innocent}")


if __name__ == "__main__":
    main()

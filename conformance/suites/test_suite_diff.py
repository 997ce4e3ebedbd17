"""`assay suite diff`."""

import json

import numpy as np
import onnx
from harness import assay, parse, refusal, write_case, write_manifest


def write(folder, op="Neg", x=1, y=-1, **settings):
    """As in ONNX's own cases, the graph and its inner values are named after the case."""
    name = folder.name
    model = parse(f"{name} (float x) => (float y) {{ {name}_t = {op}(x) y = Identity({name}_t) }}")
    write_case(folder, model, [np.float32(x)], [np.float32(y)], **settings)


def diff(tmp_path, *flags):
    printed = assay("suite", "diff", tmp_path / "old", tmp_path / "new", "--out", tmp_path, *flags)
    return json.loads((tmp_path / "suite_diff.json").read_text()), printed


def test_each_kind_of_change_and_the_entries_it_touches(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    for name in ("same", "model", "data", "loose"):
        write(old / name)
    write(old / "gone", x=7)
    write(old / "before", x=8)
    write(new / "same", rtol=1e-3)
    onnx.save_tensor(onnx.helper.make_tensor("x", 1, [], [1]), new / "same/test_data_set_0/input_0.pb")
    write(new / "model", op="Abs")
    write(new / "data", x=2, y=-2)
    write(new / "loose", atol=0.1)
    write(new / "after", x=8)
    write(new / "fresh", op="Abs", x=9)
    by_name = {"tests": ["same", "before", "g*"], "status": "disabled"}
    manifest = write_manifest(tmp_path / "m.yaml", by_name, {"ops": ["Abs"], "status": "unsupported"})

    found, printed = diff(tmp_path, "--manifest", manifest)
    assert (found["format"], found["added"], found["removed"], found["unchanged"]) == (1, ["fresh"], ["gone"], 1)
    assert found["renamed"] == [{"old": "before", "new": "after", "parts": []}]
    changed = {change["name"]: change["parts"] for change in found["changed"]}
    assert changed == {"model": ["model"], "data": ["inputs", "outputs"], "loose": ["tolerance"]}
    renamed, removed, rule = found["entries"]
    assert (renamed["text"], renamed["renamed"], renamed["new_matches"]) == ("before", found["renamed"], 0)
    assert (removed["text"], removed["removed"]) == ("g*", ["gone"])
    assert (rule["added"], rule["old_matches"], rule["new_matches"]) == (["fresh"], 0, 2)
    assert "before: renamed before to after; it no longer matches any case" in printed


def test_shared_names_and_broken_cases(tmp_path):
    for side, junk in (("old", "junk"), ("new", "other junk")):
        write(tmp_path / side / "a/twin")
        write(tmp_path / side / "b/twin", y=len(junk))
        write(tmp_path / side / "a/broken")
        (tmp_path / side / "a/broken/model.onnx").write_text(junk)
    assert diff(tmp_path)[0]["changed"] == [
        {"name": "b/twin", "parts": ["outputs"]},
        {"name": "broken", "parts": ["model"]},
    ]
    assert "no such folder" in refusal("suite", "diff", tmp_path / "old", tmp_path / "absent")

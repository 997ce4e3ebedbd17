"""The valid inputs from which each fuzz target starts."""

import io
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import Message
from PIL import Image

ROOT = Path(__file__).parent.parent
ASSAY = ROOT / "build/bin/assay"
LARGEST_SEED = 6000

Seeds = Iterator[bytes]


def _assay(*arguments: str | Path) -> None:
    subprocess.run([ASSAY, *arguments], check=True, stdout=subprocess.DEVNULL)


def _line(value: object) -> bytes:
    """The JSON mutator works on the first line."""
    return json.dumps(value).encode() + b"\n"


def dialect_samples() -> dict[str, bytes]:
    samples = {file.stem: file.read_bytes() for file in sorted((ROOT / "test_data/manifests/before").iterdir())}
    return samples | {"allowed-names": samples["names"]}


def npy() -> Seeds:
    numbers = np.arange(6).reshape(2, 3)
    for code in ["?", "i1", ">u2", "i8", "f2", ">f4", "f8", "c8", ">c16", "U3", ">U2", "S2"]:
        for array, version in [(numbers, (1, 0)), (numbers.T, (2, 0)), (numbers[0, 0, ...], (3, 0))]:
            file = io.BytesIO()
            np.lib.format.write_array(file, array.astype(code), version)
            yield file.getvalue()


def npz() -> Seeds:
    for save in (np.savez, np.savez_compressed):
        file = io.BytesIO()
        save(file, x=np.arange(6.0).reshape(2, 3), text=np.array(["a", "bc"]))
        yield file.getvalue()


def bounds() -> Seeds:
    with tempfile.TemporaryDirectory() as name:
        for model in ["open_lstm_lengths", "open_topk_unsorted", "overflow_half_norm"]:
            _assay("golden", ROOT / f"test_data/tolerance/{model}.onnxtxt", "--out", name)
        yield from (file.read_bytes() for file in sorted(Path(name).glob("*/*/assay_bounds.pb")))


def model_text() -> Seeds:
    decoder = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        decoder (int64[batch, new] input_ids, int64[batch, new] position_ids, float[batch, past, 2] past_key,
                 int64[batch, "past + new"] attention_mask) => (float[batch, total, 2] present_key)
        <float[3, 2] table = {1, 2, 3, 4, 5, 6}> {
            key = Gather(table, input_ids)
            present_key = Concat<axis = 1>(past_key, key)
        }""")
    for extension in ["onnxtxt", "textproto", "json"]:
        yield f".{extension}\n".encode() + onnx.serialization.registry.get(extension).serialize_proto(decoder)


def image() -> Seeds:
    picture = Image.fromarray(np.arange(60, dtype=np.uint8).reshape(4, 5, 3))
    modes = {"BMP": "1 L P RGB RGBA", "PPM": "1 L I RGB", "PNG": "1 P LA RGBA", "TIFF": "1 P RGBA CMYK YCbCr"}
    for kind, names in (modes | {"JPEG": "L RGB CMYK", "JPEG2000": "L RGBA", "WEBP": "RGB"}).items():
        for mode in names.split():
            file = io.BytesIO()
            picture.convert(mode).save(file, kind)
            yield file.getvalue()
    yield from [b"P1 2 2 0 1 1 0", b"P2\n# grey\n2 1 9\n3 9", b"P3 1 1 300 1 2 300"]


def protocol() -> Seeds:
    tensor = onnx.numpy_helper.from_array(np.array([[1, 2]], np.float32))
    values: dict[str, Message] = {
        "tensor": tensor,
        "sequence": onnx.numpy_helper.from_list([np.array(["a"], dtype=object)]),
        "optional": onnx.numpy_helper.from_optional(np.array([3], np.int8)),
        "map": onnx.numpy_helper.from_dict({np.int64(1): np.float32(2)}),
    }
    yield _line({"protocol": 1, "name": "backend", "version": "1"})
    yield _line({"status": "refused", "message": "no kernel"})
    yield _line({"status": "ok", "outputs": [{"path": "value.pb"}]})
    for kind, value in values.items():
        data = value.SerializeToString()
        item = {"name": "x", "kind": kind, "size": len(data)}
        yield _line({"status": "ok", "outputs": [item], "notes": ["a note"]}) + data
        yield _line({"model": {"size": 2}, "inputs": [item], "outputs": [item]}) + b"\x08\x08" + data


def results() -> Seeds:
    yield _line(json.loads((ROOT / "test_data/results_format_1.json").read_text()))
    yield _line({"date": "01/02/2027 03:04:05", "passed": ["a::test_abs_cpu"], "failed": ["test_b"], "skipped": ["c"]})
    test = {"name": "a", "status": "RUN", "result": "COMPLETED", "time": "1s", "failures": [{"failure": "not equal"}]}
    yield _line({"timestamp": "2027-01-02T03:04:05Z", "testsuites": [{"name": "Suite", "testsuite": [test]}]})
    yield b"""<testsuites><testsuite name="s" timestamp="2027-01-02T03:04:05"><error message="set-up"/>
<testcase classname="a.OnnxBackendNodeModelTest" name="test_abs_cpu" time="0.1">
<skipped type="pytest.xfail"/></testcase>
<testcase classname="S.t" name="S.t" status="fail">
<failure message="Failed"/><system-out>mismatch</system-out></testcase>
<testcase name="t" status="notrun"><flakyFailure>timed out</flakyFailure></testcase><testcase name="t"/>
</testsuite></testsuites>"""


def json_case() -> Seeds:
    yield _line(json.loads((ROOT / "test_data/goldens/ai.onnx.Sub/test.json").read_text())) + b"Sub 14"
    operators = ["Conv", "Cast", "Concat", "Clip", "Constant", "Split", "TopK", "LSTM", "Resize", "StringConcat"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _assay("generate", *(f"--op={operator}" for operator in operators), "--out", folder / "cases")
        for operator in operators:
            case = max((folder / "cases" / operator).glob("*_plain"), key=lambda case: ("float32" in case.name, case))
            _assay("golden", case, "--format", "json", "--out", folder)
            opset = json.loads((folder / case.name / "manifest.json").read_text())["sinceVersion"]
            yield _line(json.loads((folder / case.name / "test.json").read_text())) + f"{operator} {opset}".encode()


def _with_inputs(case: Path) -> bytes:
    """The case's model, with its inputs inside it as model_fuzz.cpp takes them."""
    model = onnx.load(case / "model.onnx")
    initialized = {tensor.name for tensor in model.graph.initializer}
    for k, declared in enumerate([value for value in model.graph.input if value.name not in initialized]):
        data = (case / f"test_data_set_0/input_{k}.pb").read_bytes()
        if declared.type.HasField("tensor_type"):
            model.graph.initializer.add().MergeFromString(data)
            model.graph.initializer[-1].name = declared.name
            model.graph.input.remove(declared)
        else:
            model.metadata_props.add(key=declared.name, value=data.hex())
    return bytes(model.SerializeToString())


def model() -> Seeds:
    with tempfile.TemporaryDirectory() as name:
        _assay("generate", "--newer", "--vendor", "--out", Path(name, "nodes"))
        _assay("generate", "--graphs", "100", "--out", Path(name, "graphs"))
        generated = sorted(Path(name).glob("nodes/*/*"))
        generated = [case for case in generated if case.name.endswith(("varied", "varied2", "varied3"))]
        graphs = sorted(file.parent for file in Path(name, "graphs").rglob("model.onnx"))
        official = sorted((Path(onnx.__file__).parent / "backend/test/data").glob("[nsp]*/*"))
        for case in official + generated + graphs:
            if sum(file.stat().st_size for file in [*case.glob("*.onnx"), *case.glob("*/input*")]) <= LARGEST_SEED:
                yield _with_inputs(case)


READERS: dict[str, Callable[[], Seeds]] = {
    seeds.__name__: seeds for seeds in [model, json_case, results, protocol, image, npy, npz, bounds, model_text]
}

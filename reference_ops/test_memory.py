"""What a kernel takes beside its tensors counts against the memory limit too."""

import io
import os
import struct
import subprocess
import sys

import numpy as np
import pytest
from one_node import run
from PIL import Image

import onnx_assay

PEAK = """
import contextlib, numpy as np, onnx_assay, one_node
Z, F = np.zeros, np.float32
peak = lambda: int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])
onnx_assay.set_threads(1)
onnx_assay.set_memory_limit(64 << 20)
before = peak()
for op, *inputs, attributes in [
    ('MaxPool', Z((1, 1, 2**40, 0), F), dict(kernel_shape=[2**40, 1], pads=[0, 1, 0, 0])),
    ('LpPool', Z((1, 1, 2**26, 0), F), dict(kernel_shape=[2**26, 1], pads=[0, 1, 0, 0])),
    ('RoiAlign', Z((1, 1, 0, 2**25), F), F([[0, 0, 2**25, 1]]), Z(1, np.int64), {}),
    ('RoiAlign', Z((1, 1, 2, 2), F), F([[0, 0, 1, 1]]), Z(1, np.int64), dict(output_height=4_000_000)),
    ('ConvTranspose', Z((1, 1, 16000, 1), F), Z((1, 1, 1024, 1), F), {}),
]:
    with contextlib.suppress(onnx_assay.LimitError):
        one_node.run(op, *inputs, **attributes)
    assert peak() - before < 150_000, op
"""


def test_tables_of_windows_and_samples():
    done = subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path = {sys.path}\n{PEAK}"], capture_output=True, timeout=120
    )
    assert done.returncode == 0, done.stderr


def blank(format, **options):
    file = io.BytesIO()
    Image.new("RGB", (2000, 2000)).save(file, format, **options)
    return file.getvalue()


def many_tiles():
    size = struct.pack(">HH8IH3B", 41, 0, 100, 100, 0, 0, 1, 1, 0, 0, 1, 7, 1, 1)
    return (
        b"\xff\x4f\xff\x51"
        + size
        + bytes.fromhex("ff52000c00000001000004040001 ff5c00044040 ff90000a0000000000000001 ff9300ffd9")
    )


@pytest.mark.parametrize(
    "file", [many_tiles, lambda: blank("JPEG", progressive=True), lambda: blank("WEBP", lossless=True, method=0)]
)
def test_buffers_of_image_decoders(file):
    stream = np.frombuffer(file(), np.uint8)
    onnx_assay.set_memory_limit(16 << 20)
    try:
        with pytest.raises(onnx_assay.LimitError):
            run("ImageDecoder", stream)
    finally:
        onnx_assay.set_memory_limit(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE"))

"""Pack, Unpack and DequantizePacked."""

import json
import struct
import subprocess

import numpy as np
import pytest
from harness import newest_python
from one_node import assert_same, bound_fault, run
from onnx import TensorProto

from onnx_assay import InvalidError

WORDS = {np.uint8: TensorProto.UINT8, np.uint32: TensorProto.UINT32}


def packed_row(codes, radix, size, dtype):
    """In Python's integers of any length."""
    width, word = (radix**size - 1).bit_length(), 8 * np.dtype(dtype).itemsize
    stream = sum(int(code) * radix ** (i % size) << i // size * width for i, code in enumerate(codes))
    count = -(-(-(-len(codes) // size) * width) // word)
    return np.array([stream >> word * i & (1 << word) - 1 for i in range(count)], dtype)


@pytest.mark.parametrize("dtype", WORDS)
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize(
    "grouping",
    [{"bits": bits} for bits in range(1, 9)]
    + [{"radix": r, "group_size": g} for r, g in [(3, 5), (6, 1), (256, 4), (256, 7), (3, 39), (2, 62)]],
    ids=str,
)
def test_packing_follows_the_text_and_unpacking_undoes_it(grouping, axis, dtype):
    radix, size = grouping.get("radix") or 2 ** grouping["bits"], grouping.get("group_size", 1)
    codes = np.random.default_rng(0).integers(0, radix, (2, 3, 67), np.uint8)
    codes[0, 0] = radix - 1
    words = np.apply_along_axis(packed_row, axis, codes, radix, size, dtype)
    assert_same(run("Pack", codes, axis=axis, output_type=WORDS[dtype], opset=29, **grouping), words)
    assert_same(run("Unpack", words, np.int64(codes.shape[axis]), axis=axis, opset=29, **grouping), codes)


def test_padding_is_ignored_and_empty_rows_keep_the_rule_of_shapes():
    assert_same(run("Unpack", np.uint8([255]), np.int64(2), bits=3, opset=29), np.uint8([7, 7]))
    assert_same(run("Unpack", np.uint8([242]), np.int64(2), radix=3, group_size=5, opset=29), np.uint8([2, 2]))
    assert run("Pack", np.zeros((0, 9), np.uint8), bits=3, opset=29).shape == (0, 4)
    assert run("Unpack", np.zeros((2, 0), np.uint8), np.int64(0), bits=3, opset=29).shape == (2, 0)


Q4 = {"format": "gguf:q4_0", "shape": [32]}


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Pack", [np.uint8([8])], {"bits": 3}, "between 0 and 7"),
        ("Pack", [np.uint8([0])], {}, "needs either"),
        ("Pack", [np.uint8([0])], {"bits": 2, "radix": 4}, "needs either"),
        ("Pack", [np.uint8([0])], {"bits": 9}, "between 1 and 8"),
        ("Pack", [np.uint8([0])], {"radix": 2, "group_size": 63}, "does not fit int64"),
        ("Pack", [np.uint8([0])], {"bits": 2, "output_type": TensorProto.UINT16}, "uint8 or uint32"),
        ("Unpack", [np.uint8([243]), np.int64(5)], {"radix": 3, "group_size": 5}, "must be less than 243"),
        ("Unpack", [np.uint8([0, 0]), np.int64(2)], {"bits": 3}, "take 1 words"),
        ("Unpack", [np.uint8([]), np.int64(-1)], {"bits": 3}, "negative"),
        ("DequantizePacked", [np.zeros(17, np.uint8)], Q4, "has 17 bytes"),
        ("DequantizePacked", [np.zeros(18, np.uint8)], {**Q4, "shape": [2, 16]}, "multiple of 32"),
        ("DequantizePacked", [np.zeros(18, np.uint8)], {**Q4, "format": "gguf:Q4_0"}, "not one of gguf:q4_0"),
        ("DequantizePacked", [np.zeros(18, np.uint8)], {**Q4, "output_dtype": TensorProto.INT32}, "output_dtype"),
    ],
)
def test_errors(op, inputs, attributes, message):
    with pytest.raises(InvalidError, match=message):
        run(op, *inputs, opset=29, **attributes)


def test_q4_0_holds_its_low_nibbles_first_and_has_one_right_answer():
    block = np.frombuffer(struct.pack("<e", -0.5) + bytes(16 * (15 - j) + j for j in range(16)), np.uint8)
    want = np.float32([-0.5 * (code - 8) for code in [*range(16), *reversed(range(16))]])
    assert_same(run("DequantizePacked", block, opset=29, **Q4), want)
    assert bound_fault(want, "DequantizePacked", block, opset=29, **Q4) is None
    assert bound_fault(want * np.float32(1 + 2**-23), "DequantizePacked", block, opset=29, **Q4)


DECODE = """
import json, sys, numpy as np
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS, _decode_block
np.seterr(all="ignore")
for i, (name, kind) in enumerate(GGUF_FORMATS.items()):
    # Enough blocks to meet every entry of every codebook.
    count = 640 if name in ("gguf:iq1_s", "gguf:iq2_s") else 256
    blocks = np.random.default_rng(i).integers(0, 256, (count, GGUF_BLOCK_SIZES[kind][1]), np.uint8)
    np.savez(f"{sys.argv[1]}/{i}", x=blocks.ravel(), y=[_decode_block(block.tobytes(), kind) for block in blocks])
print(json.dumps(list(GGUF_FORMATS)))
"""


def test_every_format_has_the_bits_of_onnxs_decoder(tmp_path):
    names = json.loads(subprocess.check_output([newest_python(), "-c", DECODE, tmp_path]))
    assert len(names) == 27
    for i, name in enumerate(names):
        x, want = (np.load(tmp_path / f"{i}.npz")[key] for key in "xy")
        got = run("DequantizePacked", x, format=name, shape=want.shape, opset=29)
        assert_same(got, want)
        assert (np.signbit(got) == np.signbit(want))[~np.isnan(want)].all(), name

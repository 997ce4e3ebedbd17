import io
import struct

import numpy as np
import pytest
from one_node import assert_same, run, run_with_notes
from PIL import Image

from onnx_assay import AssayError

SOURCE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (13, 19, 4), np.uint8))
FILES = [
    *[("BMP", mode, {}) for mode in ["1", "L", "P", "RGB", "RGBA"]],
    *[("JPEG", "RGB", {"subsampling": subsampling}) for subsampling in range(3)],
    ("JPEG", "RGB", {"progressive": True}),
    ("JPEG", "L", {}),
    ("JPEG", "CMYK", {}),
    *[("JPEG2000", mode, {}) for mode in ["L", "LA", "RGB", "RGBA"]],
    ("JPEG2000", "RGB", {"no_jp2": True, "irreversible": True}),
    *[("PNG", mode, {}) for mode in ["1", "L", "LA", "P", "RGB", "RGBA"]],
    *[("PPM", mode, {}) for mode in ["1", "L", "RGB"]],
    *[("TIFF", mode, {}) for mode in ["1", "L", "LA", "P", "RGB", "RGBA"]],
    ("TIFF", "RGB", {"compression": "tiff_lzw"}),
    ("WEBP", "RGB", {}),
    ("WEBP", "RGBA", {"lossless": True}),
    ("WEBP", "RGB", {"save_all": True, "append_images": [SOURCE.rotate(180)]}),
]


def encode(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def decode(file, **attributes):
    return run("ImageDecoder", np.frombuffer(file, np.uint8), **attributes)


def bitmap(width, height, bits, compression, tables, pixels):
    header = struct.pack("<IiiHHI20x", 40, width, height, 1, bits, compression) + tables
    return struct.pack("<2s8xI", b"BM", 14 + len(header)) + header + pixels


GREYS = b"".join(bytes([level] * 3 + [0]) for level in (10, 20, 30))


@pytest.mark.parametrize(("format", "mode", "options"), FILES)
def test_files_decode_as_in_pillow(format, mode, options):
    file = encode(SOURCE.convert("RGB" if mode == "P" else "RGBA").convert(mode), format, **options)
    want = Image.open(io.BytesIO(file)).convert("RGB")
    assert_same(decode(file), np.array(want))
    assert_same(decode(file, pixel_format="BGR"), np.array(want)[..., ::-1])
    assert_same(decode(file, pixel_format="Grayscale"), np.array(want.convert("L"))[..., None])


@pytest.mark.parametrize("format", ["PNG", "PPM", "JPEG2000"])
def test_deep_samples_are_scaled(format):
    file = encode(Image.fromarray(np.uint16([[0, 200, 100 * 257, 65535]])), format)
    image, notes = run_with_notes("ImageDecoder", np.frombuffer(file, np.uint8))
    assert image[0, :, 0].tolist() == [0, 1, 100, 255]
    assert "8 bits" in notes[0][2]


@pytest.mark.parametrize(
    ("file", "want"),
    [
        (b"P1\n# note\n3 2\n010\n1 1 0", [[255, 0, 255], [0, 0, 255]]),
        (b"P2\r\n2 1\r\n15\r\n1 15\r\n", [[17, 255]]),
        (b"P3 1 1 255 7 7 7", [[7]]),
        (b"P5\n2 1\n255\n\n ", [[10, 32]]),
        (b"P5\r\n2 1\r\n255\r\nAB", [[65, 66]]),
        (b"P7\nWIDTH 2\nHEIGHT 1\nDEPTH 2\nMAXVAL 255\nTUPLTYPE GRAYSCALE_ALPHA\nENDHDR\nAxBy", [[65, 66]]),
        (bitmap(1, -2, 4, 0, GREYS, b"\x10\0\0\0\x20\0\0\0"), [[20], [30]]),
        (bitmap(2, 1, 16, 3, struct.pack("<3I", 0xF800, 0x7E0, 0x1F), b"\xff\xff\0\0"), [[255, 0]]),
        (
            bitmap(3, 2, 8, 1, GREYS, bytes([0, 3, 2, 1, 2, 0, 0, 0, 0, 2, 1, 0, 2, 1, 0, 1])),
            [[10, 20, 20], [30, 20, 30]],
        ),
        (bitmap(3, 1, 4, 2, GREYS, bytes([3, 0x12, 0, 1])), [[20, 30, 20]]),
    ],
)
def test_files_that_pillow_does_not_write(file, want):
    assert decode(file, pixel_format="Grayscale")[..., 0].tolist() == want


@pytest.mark.parametrize("format", ["BMP", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP"])
def test_a_cut_file_gives_an_empty_image_and_a_note(format, capfd):
    file = encode(SOURCE.convert("RGB"), format)
    for length in [0, 1, 2, 9, 20, 40, 100, len(file) // 2]:
        image, notes = run_with_notes("ImageDecoder", np.frombuffer(file[:length], np.uint8))
        assert image.shape == (0, 0, 3)
        assert "cannot be decoded" in notes[0][2]
    assert capfd.readouterr() == ("", "")


def test_a_vast_image_is_refused():
    with pytest.raises(AssayError, match="pixels"):
        decode(bitmap(2**20, 2**20, 8, 1, GREYS, b"\0\1"))


@pytest.mark.parametrize("ending", [b"\xff\x90", b"\xff\xd9"])
def test_a_missing_tile_is_damage(ending):
    file = bytes(encode(Image.new("RGB", (64, 64), "grey"), "JPEG2000", tile_size=(32, 32)))
    assert decode(file[: file.rindex(b"\xff\x90\0\x0a")] + ending).shape == (0, 0, 3)


@pytest.mark.parametrize("no_jp2", [False, True])
def test_tiles_need_not_state_their_count_of_parts_or_the_last_length(no_jp2):
    image = SOURCE.convert("RGB")
    file = bytearray(encode(image, "JPEG2000", tile_size=(16, 16), no_jp2=no_jp2))
    last = file.rindex(b"\xff\x90\0\x0a")
    file[last + 6 : last + 10] = bytes(4)
    file[last + 11] = 0
    assert_same(decode(bytes(file)), np.array(image))


def test_a_damaged_jpeg_inside_a_tiff_is_damage():
    file = bytearray(encode(SOURCE.convert("RGB"), "TIFF", compression="jpeg"))
    at = file.index(b"\xff\xda") + 60
    file[at : at + 2] = b"\xff\xd9"
    assert decode(bytes(file)).shape == (0, 0, 3)

import gmpy2
import numpy as np
import pytest
from one_node import assert_matches_onnxruntime, assert_same, bound_fault, run, run_function_body, run_with_notes
from onnx import TensorProto

from onnx_assay.errors import AssayError

WINDOWS = {"HannWindow": ("1/2", "1/2", "0"), "HammingWindow": ("25/46", "21/46", "0")}
WINDOWS["BlackmanWindow"] = ("42/100", "1/2", "8/100")


def as_complex(x):
    return x[..., 0] + 1j * (x[..., 1] if x.shape[-1] == 2 else 0)


def as_parts(z):
    return np.stack([z.real, z.imag], -1) if np.iscomplexobj(z) else z[..., None]


@pytest.mark.parametrize("length", [*range(1, 34), 49, 97, 210, 400, 1009, 1024, 20011, 44100])
def test_dft_is_accurate_at_any_length(length):
    x = np.random.default_rng(length).normal(size=(11 if length < 2000 else 1, length, 2))
    for inverse, transform in enumerate([np.fft.fft, np.fft.ifft]):
        want = as_parts(transform(as_complex(x).astype(np.clongdouble)))
        assert np.linalg.norm(run("DFT", x, inverse=inverse) - want) < 6e-16 * np.linalg.norm(want)


@pytest.mark.parametrize("seed", range(60))
def test_dft_on_any_axis_with_padding_and_one_sided(seed):
    rng = np.random.default_rng(seed)
    inverse, onesided = divmod(seed % 4, 2)
    x = rng.normal(size=(*rng.integers(2, 7, rng.integers(1, 4)), 1 + (inverse if onesided else rng.integers(2))))
    axis = rng.integers(x.ndim - 1)
    length = rng.integers(1, 14) if rng.random() < 0.7 else None
    transform = [np.fft.fft, np.fft.rfft, np.fft.ifft, np.fft.irfft][seed % 4]
    want = as_parts(
        transform(x[..., 0] if x.shape[-1] == 1 else as_complex(x), length, axis) + (0 if seed % 4 == 3 else 0j)
    )
    flags = {"inverse": inverse, "onesided": onesided}
    assert_same(run("DFT", x, length, axis - x.ndim, **flags), want, atol=1e-14)
    assert_same(run("DFT", x, length, axis=axis, opset=17, **flags), want, atol=1e-14)
    if not onesided and x.ndim > 2:  # onnxruntime takes rank 2 for a batch of real signals
        assert_matches_onnxruntime("DFT", x.astype(np.float32), length, axis, atol=1e-4, **flags)


def test_dft_default_axis_depends_on_the_version():
    x = np.random.default_rng(0).normal(size=(2, 3, 4, 1))
    assert_same(run("DFT", x, opset=17), run("DFT", x, None, 1))
    assert_same(run("DFT", x, opset=20), run("DFT", x, None, 2))


def test_dft_keeps_signals_apart_and_real_bins_real():
    x = np.random.default_rng(0).normal(size=(3, 26, 1))
    x[1, 4] = np.nan
    y = run("DFT", x)
    assert np.isnan(y[1, :, 0]).all()
    assert_same(y[2:], run("DFT", x[2:]))
    assert not y[0, [0, 13], 1].any()


def test_dft_of_nothing():
    assert run("DFT", np.zeros((0, 4, 1)), 2**40).shape == (0, 2**40, 2)
    assert_same(run("DFT", np.zeros((2, 0, 1)), 3), np.zeros((2, 3, 2)))


@pytest.mark.parametrize("seed", range(20))
def test_stft_is_a_dft_of_each_frame(seed):
    rng = np.random.default_rng(seed)
    parts, hop, length = rng.integers(1, 3), rng.integers(1, 9), rng.integers(1, 17)
    x, window = rng.normal(size=(2, 30, parts)), rng.normal(size=length)
    frames = np.lib.stride_tricks.sliding_window_view(as_complex(x), length, axis=1)[:, ::hop]
    want = as_parts(np.fft.fft(frames * window))
    assert_same(run("STFT", x, hop, window, onesided=0), want, atol=1e-14)
    assert_same(run("STFT", x, hop, None, length, onesided=0), as_parts(np.fft.fft(frames)), atol=1e-14)
    assert_matches_onnxruntime("STFT", x[..., :1].astype(np.float32), hop, window.astype(np.float32), length, atol=1e-4)


def test_stft_without_a_frame_length_takes_the_whole_signal():
    x = np.arange(6.0).reshape(1, 6, 1)
    assert_same(run("STFT", x, 1), run("DFT", x, onesided=1)[None])


@pytest.mark.parametrize("op", WINDOWS)
@pytest.mark.parametrize("periodic", [0, 1])
def test_windows_do_not_cancel_at_their_ends(op, periodic):
    size = 1001
    a0, a1, a2 = map(gmpy2.mpq, WINDOWS[op])
    with gmpy2.context(precision=200):
        angles = [2 * gmpy2.const_pi() * n / (size - 1 + periodic) for n in range(size)]
        want = np.array([float(a0 - a1 * gmpy2.cos(t) + a2 * gmpy2.cos(2 * t)) for t in angles])
    assert_same(run(op, size, periodic=periodic, output_datatype=TensorProto.DOUBLE), want, rtol=1e-15, atol=1e-50)
    assert_matches_onnxruntime(op, np.int32(12), periodic=periodic)
    assert_same(run(op, 12, periodic=periodic), run_function_body(op, 12, periodic=periodic), atol=1e-6)


@pytest.mark.parametrize("op", WINDOWS)
def test_shortest_and_integer_windows(op):
    assert run(op, 0).shape == (0,)
    one, notes = run_with_notes(op, 1, periodic=0)
    assert (one.tolist(), len(notes)) == ([1], 1)
    assert_same(run(op, 5, periodic=0, output_datatype=TensorProto.INT32), np.int32([0, 0, 1, 0, 0]))


@pytest.mark.parametrize("seed", range(20))
def test_mel_weights_agree_with_onnxruntime(seed):
    rng = np.random.default_rng(seed)
    edges = np.float32([rng.uniform(0, 500) * rng.integers(2), rng.uniform(1000, 7000)])
    assert_matches_onnxruntime("MelWeightMatrix", rng.integers(1, 40), rng.integers(8, 512), 16000, *edges)


def test_mel_bands_past_half_the_sample_rate_are_cut_off():
    weights, notes = run_with_notes("MelWeightMatrix", 4, 16, 8000, 0.0, 1e300)
    assert (weights.shape, len(notes)) == ((9, 4), 1)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("DFT", (np.zeros((1, 4, 3)),), "axis of 1"),
        ("DFT", (np.zeros((1, 4, 2)), None, -1), "imaginary parts"),
        ("DFT", (np.zeros((1, 4, 2)), -1), "positive"),
        ("DFT", (np.zeros((1, 4, 2)), 2**50), "memory"),
        ("STFT", (np.zeros((1, 4, 1)), 0), "frame_step"),
        ("STFT", (np.zeros((1, 4, 1)), 1, np.ones(2), 3), "window"),
        ("STFT", (np.zeros((1, 4, 1)), 1, None, 9), "do not fit"),
        ("HannWindow", (-1,), "negative"),
        ("MelWeightMatrix", (4, 16, 0, 0.0, 1.0), "sample_rate"),
        ("MelWeightMatrix", (4, 16, 8000, 9.0, 1.0), "edges"),
    ],
)
def test_errors(op, inputs, message):
    with pytest.raises(AssayError, match=message):
        run(op, *inputs)


@pytest.mark.parametrize("periodic", [0, 1])
@pytest.mark.parametrize("given", [{}, {"alpha": 3.0, "beta": -0.25}])
def test_hamming_takes_its_coefficients_from_opset_29(given, periodic):
    alpha, beta = (float(np.float32(value)) for value in {"alpha": 0.54, "beta": 0.46, **given}.values())
    want = alpha - beta * np.cos(2 * np.pi * np.arange(11) / (10 + periodic))
    node, settings = ("HammingWindow", np.int64(11)), {"periodic": periodic, "opset": 29, **given}
    assert_same(run(*node, output_datatype=11, **settings), want, atol=1e-15)
    assert bound_fault(run_function_body(*node, **settings), *node, **settings) is None
    assert bound_fault(run(*node, periodic=periodic, opset=28), *node, **settings)

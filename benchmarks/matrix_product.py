"""A float32 MatMul on our double-precision product, beside OpenBLAS in float64."""

import numpy as np
from common import best_seconds, print_heading, print_row
from one_node import model_of

import onnx_assay

SIZE = 1536


def openblas_rate() -> float:
    """In GFLOP/s: the machine's float64 matrix rate."""
    a = np.random.default_rng(0).normal(size=(SIZE, SIZE))
    return 2 * SIZE**3 / best_seconds(lambda: a @ a, 2) / 1e9


def our_rate() -> float:
    """In GFLOP/s."""
    a = np.random.default_rng(0).normal(size=(SIZE, SIZE)).astype(np.float32)
    proto, feeds = model_of("MatMul", a, a.T.copy())
    model = onnx_assay.Model(proto.SerializeToString())
    return 2 * SIZE**3 / best_seconds(lambda: model.run(feeds), 2) / 1e9


def main() -> None:
    ours, theirs = our_rate(), openblas_rate()
    print_heading("MatMul", "assay, GFLOP/s", "OpenBLAS float64, GFLOP/s", "Ratio")
    print_row(f"{SIZE} x {SIZE}", ours, theirs, ours / theirs)


if __name__ == "__main__":
    main()

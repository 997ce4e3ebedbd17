"""Seeded sliding windows, for the tests of convolution and pooling."""


def random_window(rng, rank, dilated=True):
    """Gives a spatial shape, and attributes under which every window meets the input."""
    kernel = rng.integers(1, 4, rank)
    dilations = rng.integers(1, 3 if dilated else 2, rank)
    attributes = {
        "kernel_shape": kernel.tolist(),
        "strides": rng.integers(1, 4, rank).tolist(),
        "pads": [int(rng.integers(0, k)) for k in [*kernel, *kernel]],
    }
    if dilated:
        attributes["dilations"] = dilations.tolist()
    return (kernel * dilations + rng.integers(0, 20 // rank, rank)).tolist(), attributes


def with_auto_pad(attributes, mode):
    """Strides are held to the kernel's size, past which runtimes pad differently."""
    strides = [min(pair) for pair in zip(attributes["strides"], attributes["kernel_shape"], strict=True)]
    return {"kernel_shape": attributes["kernel_shape"], "strides": strides, "auto_pad": mode}

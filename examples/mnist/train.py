"""Writes weights.npz and digits.npy for model.mlir.

So that nothing is downloaded, the images are seven-segment digits in MNIST's format, shifted and
noisy. The network learns MNIST itself if `images` is replaced.
"""

from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import lax

Array = Any  # Of NumPy or JAX.

RANDOM = np.random.default_rng(0)
# The top, bottom, left and right of each segment.
SEGMENTS = {
    "a": (4, 7, 8, 20),
    "b": (4, 15, 17, 20),
    "c": (13, 24, 17, 20),
    "d": (21, 24, 8, 20),
    "e": (13, 24, 8, 11),
    "f": (4, 15, 8, 11),
    "g": (13, 16, 8, 20),
}
DIGITS = ["abcdef", "bc", "abged", "abgcd", "fgbc", "afgcd", "afgecd", "abc", "abcdefg", "abcdfg"]


def images(labels: Array) -> Array:
    batch = np.zeros((len(labels), 28, 28, 1), np.float32)
    for image, label in zip(batch, labels, strict=True):
        down, across = RANDOM.integers(-2, 3, 2)
        for top, bottom, left, right in (SEGMENTS[name] for name in DIGITS[label]):
            image[top + down : bottom + down, left + across : right + across] = 1
    return batch + RANDOM.normal(0, 0.1, batch.shape).astype(np.float32)


def logits(p: dict[str, Array], x: Array) -> Array:
    layout, window = ("NHWC", "HWIO", "NHWC"), (1, 4, 4, 1)
    x = lax.conv_general_dilated(x, p["filters"], (1, 1), "SAME", dimension_numbers=layout)
    x = jax.nn.relu(x + p["filter_bias"])
    x = lax.reduce_window(x, -np.inf, lax.max, window, window, "VALID")
    return x.reshape(len(x), -1) @ p["weights"] + p["bias"]


def step(p: dict[str, Array], x: Array, labels: Array) -> dict[str, Array]:
    def loss(p: dict[str, Array]) -> Array:
        return -(jax.nn.log_softmax(logits(p, x)) * jax.nn.one_hot(labels, 10)).sum(1).mean()

    return {name: p[name] - 0.1 * slope for name, slope in jax.grad(loss)(p).items()}


def main() -> None:
    shapes = {"filters": (5, 5, 1, 8), "filter_bias": (8,), "weights": (392, 10), "bias": (10,)}
    p = {name: RANDOM.normal(0, 0.1, shape).astype(np.float32) for name, shape in shapes.items()}
    for _ in range(300):
        labels = RANDOM.integers(0, 10, 32)
        p = jax.jit(step)(p, images(labels), labels)
    sample = images([3, 1, 4, 9])
    np.savez(Path(__file__).parent / "weights.npz", **p)
    np.save(Path(__file__).parent / "digits.npy", sample)
    print(logits(p, sample).argmax(1))


if __name__ == "__main__":
    main()

"""Races hlolift against TensorFlow on full-size Keras SavedModels. Needs tensorflow-cpu.

    keras_race.py export FOLDER
    keras_race.py race FOLDER [--hlolift PATH] [--batch N] [--threads N] [--seconds S] [--rounds N]

The race exits with 1 if hlolift's results differ from TensorFlow's. Each side loads the same
SavedModel and gets the same threads, and the sides take turns, so that drift affects all of them.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from racing import hlolift_ms, make_parser, median_ms

MODELS = ["ResNet50", "MobileNetV2"]
IMAGE = (224, 224, 3)
# As a share of the largest logit.
TOLERANCE = 1e-3


def images(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).uniform(-1, 1, (count, *IMAGE)).astype(np.float32)


def export(folder: Path) -> None:
    for name in MODELS:
        keras.utils.set_random_seed(0)
        model = getattr(keras.applications, name)(weights=None, classifier_activation=None)
        # With its initial statistics a network's signal dies out, and any result would match.
        random = np.random.default_rng(0)
        for layer in model.layers:
            if isinstance(layer, keras.layers.BatchNormalization):
                layer.momentum = 0.0
                layer.gamma.assign(random.uniform(0.5, 1.0, layer.gamma.shape))
                layer.beta.assign(random.uniform(0.0, 1.0, layer.beta.shape))
        model(images(4, seed=0), training=True)
        model.export(folder / name, verbose=False)


def tensorflow_call(
    loaded: tf.Module, batch: np.ndarray, jit_compile: bool
) -> Callable[[], np.ndarray]:
    function, x = tf.function(loaded.serve, jit_compile=jit_compile), tf.constant(batch)
    return lambda: function(x).numpy()


def race(model: Path, options: argparse.Namespace, scratch: Path) -> bool:
    """Prints a line of the table, and returns whether the results match."""
    batch, loaded = images(options.batch, seed=1), tf.saved_model.load(str(model))
    plain, compiled = (tensorflow_call(loaded, batch, jit) for jit in (False, True))
    expected = plain()
    compiled()

    np.save(scratch / "input.npy", batch)
    rounds = []
    for _ in range(options.rounds):
        ours = hlolift_ms(model, scratch / "input.npy", scratch / "output.npy", options)
        theirs = [median_ms(call, options.seconds) for call in (plain, compiled)]
        rounds.append([*ours, *theirs])
    start, ours, without_jit, with_jit = np.median(rounds, axis=0)

    found = np.load(scratch / "output.npy")
    error = np.abs(found - expected).max() / np.abs(expected).max()
    matches = bool(found.shape == expected.shape and error <= TOLERANCE)
    print(
        f"{model.name:12} {ours:8.2f} {without_jit:11.2f} {with_jit:12.2f}"
        f" {min(without_jit, with_jit) / ours:8.2f}x {start:10.0f}"
        f" {error:8.1e} {'' if matches else 'DIFFERS'}",
        flush=True,
    )
    return matches


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--batch", type=int, default=1)
    options = parser.parse_args()
    if options.step == "export":
        export(options.folder)
        return 0

    tf.config.threading.set_intra_op_parallelism_threads(options.threads)
    print(f"TensorFlow {tf.__version__}, batch {options.batch}, {options.threads} threads; in ms")
    print("model         hlolift  TensorFlow  jit_compile  speed-up  our start    error")
    with tempfile.TemporaryDirectory() as scratch:
        matches = [race(options.folder / name, options, Path(scratch)) for name in MODELS]
    return 0 if all(matches) else 1


if __name__ == "__main__":
    sys.exit(main())

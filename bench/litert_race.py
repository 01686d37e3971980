"""Races hlolift against LiteRT with XNNPACK on full-size MobileNetV2, in float and in int8.

    litert_race.py export FOLDER
    litert_race.py race FOLDER [--hlolift PATH] [--threads N] [--seconds S] [--rounds N]

The export needs tensorflow-cpu, and the race ai-edge-litert. The race exits with 1 if hlolift's
results differ from LiteRT's. Each side loads the same file and gets the same threads, and the sides
take turns, so that drift affects both.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from racing import hlolift_ms, make_parser, median_ms

MODELS = ["float", "int8"]
IMAGE = (224, 224, 3)
# As a share of the largest logit.
FLOAT_TOLERANCE = 1e-3
# LiteRT's own kernels round in several ways, and a layer's last bit spreads through the next ones.
# So in int8 hlolift may differ from XNNPACK by this many times what the reference kernels do.
INT8_TOLERANCE = 2


def images(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).uniform(-1, 1, (count, *IMAGE)).astype(np.float32)


def export(folder: Path) -> None:
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    model = keras.applications.MobileNetV2(weights=None, classifier_activation=None)
    # With its initial statistics a network's signal dies out, and any result would match.
    random = np.random.default_rng(0)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.gamma.assign(random.uniform(0.5, 1.0, layer.gamma.shape))
            layer.beta.assign(random.uniform(0.0, 1.0, layer.beta.shape))
    model(images(4, seed=0), training=True)
    image = keras.Input(IMAGE, batch_size=1)
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(image, model(image)))

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "float.tflite").write_bytes(converter.convert())
    np.save(folder / "float.npy", images(1, seed=1))

    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([images(1, seed)] for seed in range(2, 6))
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    quantized = converter.convert()
    (folder / "int8.tflite").write_bytes(quantized)
    scale, zero = tf.lite.Interpreter(model_content=quantized).get_input_details()[0][
        "quantization"
    ]
    steps = np.round(images(1, seed=1) / scale) + zero
    np.save(folder / "int8.npy", np.clip(steps, -128, 127).astype(np.int8))


def litert(
    model: Path, image: np.ndarray, threads: int, kernels: str
) -> tuple[Callable[[], object], np.ndarray]:
    """A call that leaves out all copying, and its result."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(
        str(model), num_threads=threads, experimental_op_resolver_type=OpResolverType[kernels]
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], image)
    interpreter.invoke()
    result = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    return interpreter.invoke, result.astype(np.float64)


def race(name: str, options: argparse.Namespace, scratch: Path) -> bool:
    """Prints a line of the table, and returns whether the results match."""
    model, input_file = options.folder / f"{name}.tflite", options.folder / f"{name}.npy"
    image = np.load(input_file)
    _, reference = litert(model, image, 1, "BUILTIN_REF")

    rounds = []
    for _ in range(options.rounds):
        ours = hlolift_ms(model, input_file, scratch / "output.npy", options)
        call, expected = litert(model, image, options.threads, "AUTO")
        theirs = median_ms(call, options.seconds)
        # Its threads spin for a while, and must not run beside ours.
        del call
        rounds.append([*ours, theirs])
    start, ours, theirs = np.median(rounds, axis=0)

    found = np.load(scratch / "output.npy")
    error, their_error = (np.abs(x - expected).max() for x in (found, reference))
    if name == "int8":
        allowed = INT8_TOLERANCE * max(their_error, 1)
    else:
        allowed = FLOAT_TOLERANCE * np.abs(expected).max()
    matches = bool(found.shape == expected.shape and error <= allowed)
    print(
        f"{name:6} {ours:8.2f} {theirs:8.2f} {theirs / ours:8.2f}x {start:10.0f}"
        f" {error:10.2g} {their_error:18.2g} {'' if matches else 'DIFFERS'}",
        flush=True,
    )
    return matches


def main() -> int:
    parser = make_parser(__doc__)
    options = parser.parse_args()
    if options.step == "export":
        export(options.folder)
        return 0

    print(f"MobileNetV2, batch 1, {options.threads} threads; times in ms, errors from XNNPACK")
    print("model   hlolift   LiteRT  speed-up  our start  our error  reference kernels'")
    with tempfile.TemporaryDirectory() as scratch:
        matches = [race(name, options, Path(scratch)) for name in MODELS]
    return 0 if all(matches) else 1


if __name__ == "__main__":
    sys.exit(main())

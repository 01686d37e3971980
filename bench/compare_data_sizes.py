"""Races hlolift against TensorFlow and LiteRT on models whose sizes depend on the data.

    compare_data_sizes.py export FOLDER
    compare_data_sizes.py race FOLDER [--hlolift PATH] [--threads N] [--seconds S] [--rounds N]

The models are SSD detectors with zero, one and many detections, and decoders that stop at an end
token. Each is a SavedModel, a .tflite file or both. It needs tensorflow-cpu and ai-edge-litert. A
case whose results differ is not timed, and makes the race exit with 1. `--rounds 0` only checks.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from data_size_models import Decoder, Detector, to_tflite
from racing import hlolift_ms, make_parser, median_ms

TOLERANCE = 1e-3
# MobileNet's.
WIDTHS = [32, 32, 128, 128, 256, 256, 512, 512, 512, 512, 1024, 1024]

Runner = tuple[Callable[[], object], Sequence[np.ndarray]]


def export(folder: Path) -> None:
    detector, decoder = Detector(300, WIDTHS, 90), Decoder(8000, 256, 4, 128)
    for model in *detector.models(), *decoder.models():
        own, traced = folder / model.name, model.traced()
        own.mkdir(parents=True, exist_ok=True)
        if "saved" in model.formats:
            tf.saved_model.save(tf.Module(), str(own / "model.saved"), traced)
        if "tflite" in model.formats:
            (own / "model.tflite").write_bytes(to_tflite(traced))
        for number, (name, arguments) in enumerate(model.calls.items()):
            named: dict[str, Any] = {f"input_{i}": x for i, x in enumerate(arguments)}
            np.savez(own / f"{number}_{name}.npz", **named)


def tensorflow(model: Path, arguments: Sequence[np.ndarray], _threads: int) -> Runner:
    loaded = tf.saved_model.load(str(model))
    inputs = {f"input_{number}": tf.constant(x) for number, x in enumerate(arguments)}
    results = loaded.signatures["serving_default"](**inputs)
    expected = [results[name].numpy() for name in sorted(results)]
    return lambda: loaded.signatures["serving_default"](**inputs), expected


def litert(model: Path, arguments: Sequence[np.ndarray], threads: int) -> Runner:
    interpreter = Interpreter(str(model), num_threads=threads)
    interpreter.allocate_tensors()
    details = sorted(interpreter.get_input_details(), key=lambda detail: detail["name"])
    inputs = list(zip(details, arguments, strict=True))

    def call() -> None:
        # A call may reuse the memory of its inputs.
        for detail, x in inputs:
            interpreter.set_tensor(detail["index"], x)
        interpreter.invoke()

    call()
    # LiteRT does not give out an empty tensor.
    return call, [
        np.zeros(x["shape"]) if 0 in x["shape"] else interpreter.get_tensor(x["index"])
        for x in interpreter.get_output_details()
    ]


def agrees(found: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> bool:
    return [x.shape for x in found] == [x.shape for x in expected] and all(
        np.allclose(a, b, 0, TOLERANCE) for a, b in zip(found, expected, strict=True)
    )


def race(model: Path, inputs: Path, output: Path, options: argparse.Namespace) -> bool:
    """Prints a line of the table, and returns whether the results match."""
    rival, load = ("LiteRT", litert) if model.suffix == ".tflite" else ("TensorFlow", tensorflow)
    arguments = list(np.load(inputs).values())
    expected = load(model, arguments, options.threads)[1]
    subprocess.run([options.hlolift, "run", model, "-i", inputs, "-o", output], check=True)
    matches = agrees(list(np.load(output).values()), expected)
    shape = "x".join(map(str, expected[0].shape))
    line = f"{model.parent.name:14} {inputs.stem[2:]:6} {shape:>8} {rival:>11}"
    if matches and options.rounds:
        rounds = [
            [
                hlolift_ms(model, inputs, output, options)[1],
                median_ms(load(model, arguments, options.threads)[0], options.seconds),
            ]
            for _ in range(options.rounds)
        ]
        ours, theirs = np.median(rounds, axis=0)
        line += f" {ours:9.3f} {theirs:9.3f} {theirs / ours:8.2f}x"
    print(line if matches else f"{line} DIFFERS", flush=True)
    return matches


def main() -> int:
    options = make_parser(__doc__).parse_args()
    if options.step == "export":
        export(options.folder)
        return 0

    tf.config.threading.set_intra_op_parallelism_threads(options.threads)
    tf.config.threading.set_inter_op_parallelism_threads(options.threads)
    print(f"{options.threads} threads; times in ms")
    print("model          call     result       rival   hlolift     rival  speed-up")
    with tempfile.TemporaryDirectory() as scratch:
        matches = [
            race(model, inputs, Path(scratch) / "results.npz", options)
            for model in sorted(options.folder.glob("*/model.*"))
            for inputs in sorted(model.parent.glob("*.npz"))
        ]
    return 0 if matches and all(matches) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Quantizes cases with `hlolift quantize`, and compares each with its float model.

    python bench/quantize_check.py CASES/resnet50 [--hlolift target/release/hlolift]

A case is calibrated on its own input, and judged on other photographs or texts. It passes if
on each of them the first result has float's top class and a correlation of 0.95 or more, and if it
comes at least 1.15 times as fast.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from workloads import minilm, samples

LEAST_CORRELATION = 0.95
LEAST_SPEEDUP = 1.15
ROUNDS = 3


def photos() -> list[tuple[np.ndarray, ...]]:
    return [(samples.photo(name),) for name in samples.OTHER_PHOTOS]


def texts() -> list[tuple[np.ndarray, ...]]:
    return [minilm.tokenize([text], 128) for text in samples.OTHER_TEXTS]


HELD_OUT = {"resnet18": photos, "resnet50": photos, "minilm": texts}


def check(hlolift: Path, case: Path, mode: str, seconds: float, scratch: Path) -> bool:
    def run(*words: object) -> str:
        command = [str(word) for word in (hlolift, *words)]
        return subprocess.run(command, cwd=case, check=True, stdout=subprocess.PIPE).stdout.decode()

    described = json.loads((case / "case.json").read_text())
    models = [[described["model"], *described.get("args", [])], [scratch / "quantized.mlir"]]
    inputs = "inputs.safetensors"
    report = run("quantize", *models[0], "--calibrate", inputs, "--mode", mode, "-o", *models[1])
    print(report.splitlines()[-1])

    def first_result(model: list[object], arguments: tuple[np.ndarray, ...]) -> np.ndarray:
        np.savez(scratch / "inputs.npz", *arguments)
        run("run", *model, "--input", scratch / "inputs.npz", "--output", scratch / "results.npz")
        return np.load(scratch / "results.npz")["out0"].ravel()

    held_out = HELD_OUT[case.name]
    pairs = [[first_result(model, arguments) for model in models] for arguments in held_out()]
    correlations = [np.corrcoef(*pair)[0, 1] for pair in pairs]
    line = f"{case.name}: on {len(pairs)} other inputs, mean correlation"
    line += f" {np.mean(correlations):.4f}, least {min(correlations):.4f}"
    passes = bool(min(correlations) >= LEAST_CORRELATION)
    if held_out is photos:
        same = [a.argmax() == b.argmax() for a, b in pairs]
        line += f", {sum(same)} with the same top class"
        passes = passes and all(same)

    if seconds > 0:
        flags = ["--input", inputs, "--json", "--seconds", seconds]
        rounds = [
            [json.loads(run("bench", *model, *flags))["median_ms"] for model in models]
            for _ in range(ROUNDS)
        ]
        before, after = np.median(rounds, axis=0)
        line += f", {before:.3f} ms -> {after:.3f} ms, {before / after:.2f} times as fast"
        passes = passes and before / after >= LEAST_SPEEDUP
    print(line)
    return passes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="+", type=Path, help="folders that export.py wrote")
    parser.add_argument("--hlolift", type=Path, default=Path("target/release/hlolift"))
    parser.add_argument("--mode", default="int8", choices=["int8", "dynamic-range", "weight-only"])
    parser.add_argument("--seconds", type=float, default=2, help="of each timing; 0 skips them")
    flags = parser.parse_args()
    if unknown := [case.name for case in flags.cases if case.name not in HELD_OUT]:
        parser.error(f"no other inputs for {' '.join(unknown)}: only for {' '.join(HELD_OUT)}")
    with tempfile.TemporaryDirectory() as scratch:
        passed = [
            check(flags.hlolift.resolve(), case, flags.mode, flags.seconds, Path(scratch))
            for case in flags.cases
        ]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()

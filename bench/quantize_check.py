"""Quantizes cases with `hlolift quantize`, and compares each with its float model.

    python bench/quantize_check.py CASES/resnet50 [--hlolift target/release/hlolift]

A case is calibrated on its own inputs. It passes if the first result has the same top classes,
correlates with float's at 0.95 or more, and comes at least 1.15 times as fast. Needs numpy.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

LEAST_CORRELATION = 0.95
LEAST_SPEEDUP = 1.15
ROUNDS = 3


def check(hlolift: Path, case: Path, mode: str, seconds: float, scratch: Path) -> bool:
    def run(*words: object) -> str:
        command = [str(word) for word in (hlolift, *words)]
        return subprocess.run(command, cwd=case, check=True, stdout=subprocess.PIPE).stdout.decode()

    described = json.loads((case / "case.json").read_text())
    models = [[described["model"], *described.get("args", [])], [scratch / "quantized.mlir"]]
    inputs = "inputs.safetensors"
    run("quantize", *models[0], "--calibrate", inputs, "--mode", mode, "-o", *models[1])

    results = []
    for model in models:
        run("run", *model, "--input", inputs, "--output", scratch / "results.npz")
        results.append(np.load(scratch / "results.npz")["out0"])
    same_class = bool(np.array_equal(results[0].argmax(-1), results[1].argmax(-1)))
    correlation = np.corrcoef(results[0].ravel(), results[1].ravel())[0, 1]
    line = f"{case.name}: {'same' if same_class else 'other'} top class"
    line += f", correlation {correlation:.4f}"
    passes = same_class and correlation >= LEAST_CORRELATION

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
    with tempfile.TemporaryDirectory() as scratch:
        passed = [
            check(flags.hlolift.resolve(), case, flags.mode, flags.seconds, Path(scratch))
            for case in flags.cases
        ]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()

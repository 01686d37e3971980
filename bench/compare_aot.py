"""Compares each case from a shared library with the JIT: the same bits, at the same speed."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

SLOWEST = 1.05


def hlolift(program: Path, folder: Path, *words: str | Path) -> str:
    done = subprocess.run([program, *words], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(" ".join(done.stderr.split()) or f"exit status {done.returncode}")
    return done.stdout


def compare(folder: Path, options: argparse.Namespace) -> tuple[float, float, bool]:
    """The median times of the JIT and of the library, and whether their results are identical."""
    case = json.loads((folder / "case.json").read_text())
    model, inputs = [case["model"], *case["args"]], ["--input", "inputs.safetensors"]
    flags = [*inputs, "--seconds", str(options.seconds), "--json"]
    if options.threads:
        flags += ["--threads", str(options.threads)]
    with tempfile.TemporaryDirectory() as scratch:
        library, output = Path(scratch, "model.so"), Path(scratch, "out.safetensors")
        hlolift(options.hlolift, folder, "compile", *model, *inputs, "-o", library)
        sides: list[tuple[list[str], list[float]]] = [(model, []), ([str(library)], [])]
        results = set()
        for _ in range(options.rounds):
            for words, times in sides:
                figures = hlolift(options.hlolift, folder, "bench", *words, *flags, "-o", output)
                times.append(json.loads(figures)["median_ms"])
                results.add(output.read_bytes())
    jit, aot = (statistics.median(times) for _, times in sides)
    return jit, aot, len(results) == 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", type=Path, metavar="CASES", help="a folder written by export.py")
    add("names", nargs="*", metavar="NAME", help="default: all")
    add("--hlolift", type=lambda text: Path(text).absolute(), required=True, metavar="PATH")
    add("--threads", type=int, help="default: the usable cores")
    add("--rounds", type=int, default=3, help="turns that each side takes (default: 3)")
    add("--seconds", type=float, default=0.3, help="length of a turn (default: 0.3)")
    options = parser.parse_intermixed_args()
    known = sorted(file.parent.name for file in options.cases.glob("*/case.json"))
    if not known or not set(options.names) <= set(known):
        parser.error(f"no such cases in {options.cases}")

    print(f"{'case':20} {'JIT ms':>12} {'.so ms':>12} {'ratio':>6}  results")
    ratios, wrong = {}, []
    for name in options.names or known:
        try:
            jit, aot, is_identical = compare(options.cases / name, options)
        except RuntimeError as error:
            print(f"{name:20} FAIL: {error}")
            wrong.append(name)
            continue
        ratios[name] = aot / jit
        wrong += [] if is_identical else [name]
        verdict = "identical" if is_identical else "DIFFERENT"
        print(f"{name:20} {jit:12.6f} {aot:12.6f} {ratios[name]:6.3f}  {verdict}", flush=True)

    slow = [name for name, ratio in ratios.items() if ratio > SLOWEST]
    if ratios:
        print(f"\ngeometric mean of the ratios: {statistics.geometric_mean(ratios.values()):.3f}")
    print(f"failed or different: {' '.join(wrong) or 'none'}")
    print(f"over {SLOWEST} times the JIT's time: {' '.join(slow) or 'none'}")
    return int(bool(wrong or slow))


if __name__ == "__main__":
    sys.exit(main())

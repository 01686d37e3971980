"""Estimates how evenly a case would load many threads, from its tasks and their times here.

A figure is the share of their time that has work, if tasks are alike and memory is no limit.
"""

import argparse
import math
import re
import subprocess
from pathlib import Path

THREADS = (16, 64)


def kernels(hlolift: str, case: Path) -> list[tuple[float, int]]:
    """The time of each kernel on one thread, and its tasks."""

    def printed(*words: str) -> str:
        files = ["model.mlir", "--input", "inputs.safetensors", "--weights", "weights.safetensors"]
        return subprocess.check_output([hlolift, *words, *files], cwd=case, text=True)

    schedule = printed("lower", "--to", "schedule")
    tasks = dict(re.findall(r"^kernel (\d+):.*\n  emitter.*tasks: (\d+)", schedule, re.MULTILINE))
    profile = printed("bench", "--profile", "--threads", "1", "--seconds", "0.2")
    rows = re.findall(r"^ *([\d.]+) .*% .* kernel (\d+) ", profile, re.MULTILINE)
    return [(float(time), int(tasks.get(number, 1))) for time, number in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+", help="folders from export.py")
    parser.add_argument("--hlolift", default="hlolift", help="on the PATH, or an absolute path")
    options = parser.parse_args()
    print(f"{'threads':20}" + "".join(f"{count:8}" for count in THREADS))
    for case in options.cases:
        found = kernels(options.hlolift, case)
        work = sum(time for time, _ in found)
        spans = [sum(time * math.ceil(n / count) / n for time, n in found) for count in THREADS]
        shares = (work / (span * count) for span, count in zip(spans, THREADS, strict=True))
        print(f"{case.name:20}" + "".join(f"{share:8.2f}" for share in shares))


if __name__ == "__main__":
    main()

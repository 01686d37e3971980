"""What the races against a framework's own runtime have in common."""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=["export", "race"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--hlolift", default="target/release/hlolift")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=2.0, help="for one side in one round")
    parser.add_argument("--rounds", type=int, default=3)
    return parser


def median_ms(call: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times)


def hlolift_ms(model: Path, source: Path, output: Path, options: argparse.Namespace) -> list[float]:
    """The time until the model is callable, and that of a call."""
    command = [options.hlolift, "bench", model, "--json", "--input", source, "--output", output]
    command += ["--threads", str(options.threads), "--seconds", str(options.seconds)]
    figures = json.loads(subprocess.check_output(command))
    return [figures["compile_ms"] + figures["load_ms"], figures["median_ms"]]

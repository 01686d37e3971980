"""Several threads call one ONNX model at once, on hlolift and on ONNX Runtime, which take turns."""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import hlolift
import numpy as np
import onnxruntime
from safetensors.numpy import load_file


def turn(session: Any, inputs: dict[str, Any], callers: int, seconds: float) -> list[float]:  # noqa: ANN401
    """The latencies of all the calls."""

    def call_until(end: float) -> list[float]:
        moments = [time.perf_counter()]
        while moments[-1] < end:
            session.run(None, inputs)
            moments.append(time.perf_counter())
        return list(np.diff(moments))

    with ThreadPoolExecutor(callers) as pool:
        ends = [time.perf_counter() + seconds] * callers
        return [latency for own in pool.map(call_until, ends) for latency in own]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("inputs", type=Path, help="a .safetensors file")
    parser.add_argument("--callers", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    inputs = load_file(options.inputs)
    sessions = {x.__name__: x.InferenceSession(options.model) for x in (hlolift, onnxruntime)}
    latencies: dict[str, list[float]] = {name: [] for name in sessions}
    for session in sessions.values():
        turn(session, inputs, options.callers, 0.3)
    for name in list(sessions) * options.rounds:
        latencies[name] += turn(sessions[name], inputs, options.callers, 2.0)
        time.sleep(0.2)  # Its threads stop spinning.
    for name, own in latencies.items():
        rate, tail = options.callers / np.mean(own), 1e3 * np.percentile(own, 99)
        print(f"{name:12}{rate:8.1f} calls/s, p99 {tail:.1f} ms")


if __name__ == "__main__":
    main()

"""Races the PJRT plugin against JAX's CPU back end, through JAX. Needs `pip install ./pjrt[jax]`.

    python bench/jax_race.py            times the `loops` workloads and a trivial call
    python bench/jax_race.py --growth   compiles, runs and drops 20,000 different programs

Each back end has a process of its own, and they take turns.
"""

import argparse
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import jax
import jax.extend
import numpy as np

from workloads.loops import BUILDERS
from workloads.spec import Workload

TRIVIAL = "trivial call"
BATCH_SECONDS = 0.01


class Outcome(NamedTuple):
    compile_seconds: float
    call_seconds: float
    results: list[np.ndarray]


def trivial() -> Workload:
    return Workload("one addition", lambda x: x + 1, (np.ones((), np.float32),))


def median_seconds(call: Callable[[], object], seconds: float) -> float:
    def batch(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        return (time.perf_counter() - start) / count

    count = max(1, int(BATCH_SECONDS / batch(10)))
    end, times = time.perf_counter() + seconds, [batch(count)]
    while time.perf_counter() < end:
        times.append(batch(count))
    return statistics.median(times)


def measure(platform: str, build: Callable[[], Workload], seconds: float) -> Outcome:
    workload = build()
    arguments = (*workload.inputs, *workload.weights)
    jax.config.update("jax_platforms", platform)
    jax.config.update("jax_enable_x64", any(x.dtype == np.float64 for x in arguments))
    arguments, function = jax.device_put(arguments), jax.jit(workload.function)
    lowered, start = function.lower(*arguments), time.perf_counter()
    lowered.compile()
    compile_seconds = time.perf_counter() - start
    results = jax.tree.leaves(function(*arguments))
    assert results[0].device.platform == platform
    # `jax.block_until_ready` walks a tree, which would hide the cost of a trivial call.
    wait = type(results[0]).block_until_ready if build is trivial else jax.block_until_ready
    call_seconds = median_seconds(lambda: wait(function(*arguments)), seconds)
    return Outcome(compile_seconds, call_seconds, [np.array(result) for result in results])


def race(seconds: float, rounds: int) -> None:
    print(f"{'':16}{'CPU, us':>12}{'hlolift, us':>13}{'speed':>8}{'compiling, ms':>20}")
    speeds, spawn = {}, multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        for name, build in [*BUILDERS.items(), (TRIVIAL, trivial)]:
            runs = [
                pool.submit(measure, platform, build, seconds).result()
                for platform in rounds * ["cpu", "hlolift"]
            ]
            workload = build()
            for theirs, ours in zip(runs[0].results, runs[1].results, strict=True):
                np.testing.assert_allclose(ours, theirs, workload.rtol, workload.atol, err_msg=name)
            sides = runs[::2], runs[1::2]
            calls = [1e6 * statistics.median(run.call_seconds for run in side) for side in sides]
            compiles = [
                1e3 * statistics.median(run.compile_seconds for run in side) for side in sides
            ]
            speeds[name] = calls[0] / calls[1]
            print(
                f"{name:16}{calls[0]:12.2f}{calls[1]:13.2f}{speeds[name]:8.2f}"
                f"{compiles[0]:12.1f}{compiles[1]:8.1f}"
            )
    print(f"a trivial call costs {1 / speeds.pop(TRIVIAL):.2f} times the CPU's")
    print(f"loops: {statistics.geometric_mean(speeds.values()):.2f} times as fast (geometric mean)")


def growth(programs: int) -> None:
    """Goes below `jax.jit`, whose own caches would keep some of the programs."""
    jax.config.update("jax_platforms", "hlolift")
    (device,), x = jax.devices(), jax.device_put(np.ones(64, np.int32))
    template = jax.jit(lambda x: x * 123456).lower(x).as_text()
    options = jax.extend.backend.get_compile_options(num_replicas=1, num_partitions=1)
    for number in range(1, programs + 1):
        text = template.replace("123456", str(number))
        (result,) = device.client.compile_and_load(text, [device], options).execute([x])
        assert np.asarray(result)[0] == number
        if number % (programs // 10) == 0:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            mappings = len(Path("/proc/self/maps").read_text().splitlines())
            resident = pages * os.sysconf("SC_PAGE_SIZE") / 1e6
            print(
                f"{number:6} programs: {resident:.1f} MB resident, {mappings} mappings", flush=True
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=0.5, help="of each timing")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--growth", type=int, nargs="?", const=20_000, metavar="PROGRAMS")
    flags = parser.parse_args()
    if flags.growth:
        growth(flags.growth)
    else:
        race(flags.seconds, flags.rounds)


if __name__ == "__main__":
    main()

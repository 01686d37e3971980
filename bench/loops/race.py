"""Races the loops of programs.py on hlolift against XLA and against their twins in C.

The three take turns, and a time is the least of its calls, in milliseconds. Needs JAX and `cc`.
"""

import argparse
import ctypes
import json
import subprocess
import tempfile
import timeit
from pathlib import Path

import jax
import numpy as np
from programs import PROGRAMS


def race(name: str, twins: ctypes.CDLL, folder: Path, hlolift: str, rounds: int) -> list[float]:
    function, arguments = PROGRAMS[name]
    lowered = jax.jit(function).lower(*arguments)
    compiled, placed = lowered.compile(), jax.device_put(arguments)
    expected = np.asarray(compiled(*placed))
    found = np.zeros_like(expected)
    pointers = [ctypes.c_long(len(arguments[0])), *(x.ctypes for x in [*arguments, found])]
    (folder / f"{name}.mlir").write_text(lowered.as_text())
    np.savez(folder / f"{name}.npz", *arguments)
    bench = f"bench {name}.mlir --input {name}.npz --output out.npy --seconds 0.05 --json".split()

    def turn() -> list[float]:
        calls = [lambda: twins[name](*pointers), lambda: compiled(*placed).block_until_ready()]
        peers = [1e3 * min(timeit.repeat(call, number=1, repeat=15)) for call in calls]
        return [
            json.loads(subprocess.check_output([hlolift, *bench], cwd=folder))["min_ms"],
            *peers,
        ]

    times = np.min([turn() for _ in range(rounds)], 0)
    for result in found, np.load(folder / "out.npy"):
        np.testing.assert_allclose(result, expected, 1e-4, 1e-4 * np.abs(expected).max())
    return list(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PROGRAMS))
    parser.add_argument("--hlolift", default="hlolift", help="on the PATH, or an absolute path")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder for the models and their inputs")
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    with tempfile.TemporaryDirectory() as temporary:
        library, source = Path(temporary, "twins.so"), Path(__file__).with_name("twins.c")
        flags = ["-O3", "-march=native", "-shared", "-fPIC"]
        subprocess.check_call(["cc", *flags, source, "-lm", "-o", library])
        print(f"{'':22}{'hlolift':>9}{'C':>9}{'XLA':>9}{'over C':>9}{'XLA over':>9}")
        for name in options.names:
            folder = options.keep or Path(temporary)
            own, c, xla = race(name, ctypes.CDLL(library), folder, options.hlolift, options.rounds)
            print(f"{name:22}{own:9.3f}{c:9.3f}{xla:9.3f}{own / c:9.2f}{xla / own:9.2f}")


if __name__ == "__main__":
    main()

"""Races the gradient that hlolift derives against JAX's gradient of the same program.

hlolift compiles both. Needs the packages of requirements.txt.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
import optax
from safetensors.numpy import save_file

from workloads import loops, minilm, mnist
from workloads.draw import Draw
from workloads.spec import Array, Tree

# A loss, what it is differentiated by, and its other arguments.
Problem = tuple[Callable[..., Array], Tree, tuple[Tree, ...]]


def mnist_train_step() -> Problem:
    def loss(p: Tree, images: Array, labels: Array) -> Array:
        return optax.softmax_cross_entropy_with_integer_labels(
            mnist.classify(images, p), labels
        ).mean()

    data, p, _ = mnist.train_step().inputs
    return loss, p, data


def minilm_fine_tuning() -> Problem:
    def loss(p: Tree, ids: Array, mask: Array, target: Array) -> Array:
        return (minilm.embed(ids, mask, p) * target).sum()

    workload = minilm.single()
    return loss, workload.weights[0], (*workload.inputs, Draw().normal(1, 384))


def tanks_gradient() -> Problem:
    workload = loops.tanks_gradient()
    return workload.function.__wrapped__, workload.inputs[0], workload.inputs[1:]


def race(problem: Problem, folder: Path, options: argparse.Namespace) -> str:
    loss, varied, others = problem
    leaves = jax.tree.leaves((varied, others))
    save_file(
        {f"arg{n}": np.ascontiguousarray(x) for n, x in enumerate(leaves)},
        folder / "inputs.safetensors",
    )
    for name, function in [("forward", loss), ("by_jax", jax.value_and_grad(loss))]:
        (folder / f"{name}.mlir").write_text(
            jax.jit(function, keep_unused=True).lower(varied, *others).as_text()
        )
    names = ",".join(f"arg{n}" for n in range(len(jax.tree.leaves(varied))))
    sides = [["by_jax.mlir"], ["forward.mlir", "--grad", names]]

    def hlolift(*words: str) -> bytes:
        return subprocess.check_output(
            [options.hlolift.resolve(), *words, "-i", "inputs.safetensors"], cwd=folder
        )

    hlolift("run", *sides[0], "-o", "expected.safetensors")
    hlolift(
        "run", *sides[1], "--expect", "expected.safetensors", "--rtol", "1e-3", "--atol", "1e-5"
    )
    timing = ["--json", "--seconds", str(options.seconds)]
    rounds = [
        [json.loads(hlolift("bench", *side, *timing)) for side in sides]
        for _ in range(options.rounds)
    ]
    theirs, ours = (
        statistics.median(own[side]["median_ms"] for own in rounds) for side in range(2)
    )
    scratch = [
        json.loads(hlolift("inspect", *side, "--json"))["scratch_bytes"] / 1e6 for side in sides
    ]
    return f"{theirs:10.3f}{ours:10.3f}{ours / theirs:7.2f}{scratch[0]:10.3f}{scratch[1]:10.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hlolift", type=Path, default=Path("../target/release/hlolift"))
    parser.add_argument("--seconds", type=float, default=0.5, help="for one side in one round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="a folder for the programs")
    options = parser.parse_args()
    print(f"{'':20}{'JAX ms':>10}{'ours':>10}{'ratio':>7}{'JAX MB':>10}{'ours':>10}")
    with tempfile.TemporaryDirectory() as temporary:
        for make in [mnist_train_step, minilm_fine_tuning, tanks_gradient]:
            (folder := Path(options.keep or temporary, make.__name__)).mkdir(
                parents=True, exist_ok=True
            )
            print(f"{make.__name__:20}{race(make(), folder, options)}", flush=True)


if __name__ == "__main__":
    main()

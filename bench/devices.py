"""Races hlolift against XLA's CPU back end on programs for several devices.

    JAX_NUM_CPU_DEVICES=4 python devices.py
    mpirun -n 2 python devices.py --coordinator 127.0.0.1:12355

Both run in the same processes and take turns. Across processes XLA uses Gloo, its default.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

os.environ["JAX_PLATFORMS"] = "cpu,hlolift"

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, P, lax
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

Program = tuple[Callable[..., Any], list[Any]]


def drawn(mesh: Mesh, split: PartitionSpec, *shape: int) -> Array:
    whole = np.random.default_rng(0).normal(size=shape).astype(np.float32) / shape[-1] ** 0.5
    return jax.make_array_from_callback(shape, NamedSharding(mesh, split), whole.__getitem__)


def by_hand(mesh: Mesh, function: Callable[..., Any], ins: object, outs: object) -> Any:  # noqa: ANN401
    return jax.jit(
        jax.shard_map(function, mesh=mesh, in_specs=ins, out_specs=outs, check_vma=False)
    )


def loss(weights: list[Array], x: Array) -> Array:
    for w in weights:
        x = jnp.tanh(x @ w)
    return (x * x).mean()


def data_parallel_jit(mesh: Mesh) -> Program:
    weights = [drawn(mesh, P(), 256, 256)] * 3
    return jax.jit(jax.grad(loss)), [weights, drawn(mesh, P("i"), 1024, 256)]


def data_parallel_by_hand(mesh: Mesh) -> Program:
    step = by_hand(mesh, lambda w, x: lax.pmean(jax.grad(loss)(w, x), "i"), (P(), P("i")), P())
    return step, data_parallel_jit(mesh)[1]


def tensor_parallel_jit(mesh: Mesh) -> Program:
    weights = [drawn(mesh, P(None, "i"), 512, 2048), drawn(mesh, P("i"), 2048, 512)]
    return jax.jit(loss), [weights, drawn(mesh, P(), 128, 512)]


def sharded_weights_jit(mesh: Mesh) -> Program:
    weights = [drawn(mesh, P("i"), 512, 512)] * 2
    step = jax.jit(jax.grad(loss), out_shardings=NamedSharding(mesh, P("i")))
    return step, [weights, drawn(mesh, P("i"), 256, 512)]


def small_sum(mesh: Mesh) -> Program:
    return by_hand(mesh, lambda x: lax.psum(x, "i"), P("i"), P()), [drawn(mesh, P("i"), 4, 16)]


def large_sum(mesh: Mesh) -> Program:
    return small_sum(mesh)[0], [drawn(mesh, P("i"), mesh.size, 1 << 20)]


def transposition(mesh: Mesh) -> Program:
    swap = by_hand(mesh, lambda x: lax.all_to_all(x, "i", 1, 0, tiled=True), P("i"), P(None, "i"))
    return swap, [drawn(mesh, P("i"), 1024, 1024)]


def halo_stencil(mesh: Mesh) -> Program:
    ring = [(n, (n + 1) % mesh.size) for n in range(mesh.size)]

    def step(_: int, x: Array) -> Array:
        above, below = (
            lax.ppermute(x[-1:], "i", ring),
            lax.ppermute(x[:1], "i", [pair[::-1] for pair in ring]),
        )
        padded = jnp.concatenate([above, x, below])
        return (padded[2:] + padded[:-2] + jnp.roll(x, 1, 1) + jnp.roll(x, -1, 1)) / 4

    steps = by_hand(mesh, lambda x: lax.fori_loop(0, 50, step, x), P("i"), P("i"))
    return steps, [drawn(mesh, P("i"), 512, 512)]


def independent_chains(mesh: Mesh) -> Program:
    def chain(x: Array) -> Array:
        return lax.fori_loop(0, 2000, lambda _, x: x - 0.01 * jnp.tanh(x * x.sum() + 1), x)

    return by_hand(mesh, chain, P("i"), P("i")), [drawn(mesh, P("i"), mesh.size, 32)]


PROGRAMS = [
    data_parallel_jit,
    data_parallel_by_hand,
    tensor_parallel_jit,
    sharded_weights_jit,
    small_sum,
    large_sum,
    transposition,
    halo_stencil,
    independent_chains,
]


def median_ms(program: Program, calls: int) -> float:
    times = []
    for _ in range(calls):
        start = time.perf_counter()
        jax.block_until_ready(program[0](*program[1]))
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--coordinator", help="HOST:PORT, under MPICH's launcher")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--calls", type=int, default=15, help="for one side in one round")
    options = parser.parse_args()
    if address := options.coordinator:
        count, number = int(os.environ["PMI_SIZE"]), int(os.environ["PMI_RANK"])
        jax.distributed.initialize(address, count, number, coordinator_bind_address=address)
    show = print if jax.process_index() == 0 else lambda _: None
    show(f"{'':24}{'XLA ms':>9}{'hlolift ms':>12}{'ratio':>7}")
    ratios = []
    for make in PROGRAMS:
        sides = [make(Mesh(jax.devices(name), ("i",))) for name in ["cpu", "hlolift"]]
        results = (jax.tree.leaves(function(*arguments)) for function, arguments in sides)
        for pair in zip(*results, strict=True):
            expected, found = (multihost_utils.process_allgather(x, tiled=True) for x in pair)
            np.testing.assert_allclose(found, expected, atol=1e-4 * abs(expected).max())
        rounds = [[median_ms(side, options.calls) for side in sides] for _ in range(options.rounds)]
        theirs, ours = np.median(rounds, axis=0)
        ratios.append(theirs / ours)
        show(f"{make.__name__:24}{theirs:9.3f}{ours:12.3f}{ratios[-1]:7.2f}")
    show(f"geometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")


if __name__ == "__main__":
    main()

"""Trains a small classifier on all the devices of a job, each with its share of every batch.

JAX_PLATFORMS=hlolift python data_parallel.py
JAX_PLATFORMS=hlolift mpirun -n 2 python data_parallel.py --coordinator 127.0.0.1:12355
JAX_PLATFORMS=hlolift srun --nodes 2 python data_parallel.py
"""

import argparse
import os

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, NamedSharding, P
from numpy.typing import NDArray

FEATURES, HIDDEN, CLASSES, BATCH = 64, 256, 10, 512
RATE = 0.5

Layers = list[tuple[Array, Array]]


def join_job(coordinator: str | None) -> None:
    """JAX knows Slurm and Open MPI by itself. MPICH's launcher only says which process this is."""
    if "SLURM_NTASKS" in os.environ or "OMPI_COMM_WORLD_SIZE" in os.environ:
        jax.distributed.initialize(coordinator)
    elif "PMI_SIZE" in os.environ:
        count, number = int(os.environ["PMI_SIZE"]), int(os.environ["PMI_RANK"])
        jax.distributed.initialize(coordinator, count, number, coordinator_bind_address=coordinator)


def batch(step: int) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Noisy points around a centre for each class."""
    centres = np.random.default_rng(0).normal(size=(CLASSES, FEATURES))
    random = np.random.default_rng(1 + step)
    labels = random.integers(CLASSES, size=BATCH, dtype=np.int32)
    points = centres[labels] + random.normal(scale=3, size=(BATCH, FEATURES))
    return points.astype(np.float32) / 3, labels


def initial_layers() -> Layers:
    shapes = [(FEATURES, HIDDEN), (HIDDEN, CLASSES)]
    keys = jax.random.split(jax.random.key(0), len(shapes))
    draw = jax.nn.initializers.lecun_normal()
    return [
        (draw(key, shape), jnp.zeros(shape[1])) for key, shape in zip(keys, shapes, strict=True)
    ]


def loss(layers: Layers, points: Array, labels: Array) -> Array:
    (first, first_bias), (second, second_bias) = layers
    scores = jax.nn.log_softmax(jax.nn.relu(points @ first + first_bias) @ second + second_bias)
    return -(scores * jax.nn.one_hot(labels, CLASSES)).sum(axis=1).mean()


def train_step(layers: Layers, points: Array, labels: Array) -> tuple[Layers, Array]:
    value, slopes = jax.value_and_grad(loss)(layers, points, labels)
    return jax.tree.map(lambda weight, slope: weight - RATE * slope, layers, slopes), value


def main() -> None:
    parser = argparse.ArgumentParser(description="Data-parallel training.")
    parser.add_argument("--coordinator", help="HOST:PORT where the first process listens")
    parser.add_argument("--steps", type=int, default=100)
    options = parser.parse_args()
    join_job(options.coordinator)

    mesh = jax.sharding.Mesh(jax.devices(), ("data",))
    everywhere, by_rows = NamedSharding(mesh, P()), NamedSharding(mesh, P("data"))
    layers = jax.jit(initial_layers, out_shardings=everywhere)()
    step = jax.jit(train_step, out_shardings=everywhere, donate_argnums=0)
    for number in range(1, options.steps + 1):
        shares = (
            jax.make_array_from_callback(x.shape, by_rows, x.__getitem__) for x in batch(number)
        )
        layers, value = step(layers, *shares)
        if jax.process_index() == 0 and (number % 20 == 0 or number == options.steps):
            print(f"step {number}: loss {float(value):.6f}")


if __name__ == "__main__":
    main()

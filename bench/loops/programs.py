"""Loops of small steps. twins.c has each in plain C, as `NAME(length, arguments..., result)`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

type Program = tuple[Callable[..., Array], list[NDArray[Any]]]

PROGRAMS: dict[str, Program] = {}
RANDOM = np.random.default_rng(0)


def program(*arguments: NDArray[Any]) -> Callable[[Callable[..., Array]], None]:
    """The first argument has an entry for each step."""
    return lambda function: PROGRAMS.update({function.__name__: (function, list(arguments))})


def normal(*shape: int, dtype: type = np.float32) -> NDArray[Any]:
    return RANDOM.standard_normal(shape).astype(dtype)


@program(normal(20_000, 8), normal(8, 8))
def viterbi(emissions: Array, transitions: Array) -> Array:
    def step(best: Array, emitted: Array) -> tuple[Array, Array]:
        paths = best[:, None] + transitions
        return paths.max(0) + emitted, paths.argmax(0).astype(jnp.int32)

    return lax.scan(step, jnp.zeros(8, jnp.float32), emissions)[1]


@program(RANDOM.integers(4, size=600, dtype=np.int32), RANDOM.integers(4, size=600, dtype=np.int32))
def common_subsequence(a: Array, b: Array) -> Array:
    def row(above: Array, letter: Array) -> tuple[Array, None]:
        def cell(state: tuple[Array, Array], x: tuple[Array, Array]) -> tuple[Any, Array]:
            (left, corner), (up, other) = state, x
            best = jnp.where(letter == other, corner + 1, jnp.maximum(left, up))
            return (best, up), best

        return lax.scan(cell, (jnp.int32(0), jnp.int32(0)), (above, b))[1], None

    return lax.scan(row, jnp.zeros_like(b), a)[0]


@program(normal(500), normal(500))
def time_warping(a: Array, b: Array) -> Array:
    def row(above: Array, x: Array) -> tuple[Array, None]:
        def cell(state: tuple[Array, Array], y: tuple[Array, Array]) -> tuple[Any, Array]:
            best = jnp.abs(x - y[1]) + jnp.minimum(state[0], jnp.minimum(state[1], y[0]))
            return (best, y[0]), best

        return lax.scan(cell, (jnp.float32(1e9), above[0]), (above, b))[1], None

    return lax.scan(row, jnp.zeros_like(b), a)[0]


@program(normal(30_000, dtype=np.float64))
def forced_lorenz(forces: Array) -> Array:
    def step(y: Array, force: Array) -> tuple[Array, Array]:
        def slope(y: Array) -> Array:
            return jnp.array(
                [10 * (y[1] - y[0]) + force, y[0] * (9 - y[2]) - y[1], y[0] * y[1] - 2.5 * y[2]]
            )

        a = slope(y)
        b = slope(y + 0.005 * a)
        c = slope(y + 0.005 * b)
        y += 0.01 / 6 * (a + 2 * b + 2 * c + slope(y + 0.01 * c))
        return y, y

    return lax.scan(step, jnp.ones(3), forces)[1]


@program(normal(20_000, dtype=np.float64))
def pendulum_gradient(torques: Array) -> Array:
    def cost(torques: Array) -> Array:
        def step(state: tuple[Array, Array], torque: Array) -> tuple[Any, Array]:
            speed = 0.99 * state[1] + 0.01 * (torque - 9.8 * jnp.sin(state[0]))
            angle = state[0] + 0.01 * speed
            return (angle, speed), angle * angle

        return lax.scan(step, (jnp.float64(1), jnp.float64(0)), torques)[1].sum()

    return jax.grad(cost)(torques)


@program(normal(100_000), 0.2 * normal(4, 5))
def biquads(signal: Array, sections: Array) -> Array:
    def step(delays: Array, x: Array) -> tuple[Array, Array]:
        for i, (b0, b1, b2, a1, a2) in enumerate(sections):
            y = b0 * x + delays[i, 0]
            delays = delays.at[i].set([b1 * x - a1 * y + delays[i, 1], b2 * x - a2 * y])
            x = y
        return delays, x

    return lax.scan(step, jnp.zeros((4, 2), jnp.float32), signal)[1]


@program(normal(30_000), normal(30_000, 16))
def least_mean_squares(wanted: Array, inputs: Array) -> Array:
    def step(taps: Array, x: tuple[Array, Array]) -> tuple[Array, Array]:
        error = x[0] - taps @ x[1]
        return taps + 0.01 * error * x[1], error

    return lax.scan(step, jnp.zeros(16, jnp.float32), (wanted, inputs))[1]


@program(normal(50_000))
def tracking_filter(positions: Array) -> Array:
    motion = jnp.float32([[1, 0.1], [0, 1]])

    def step(state: tuple[Array, Array], seen: Array) -> tuple[Any, Array]:
        x, p = (
            motion @ state[0],
            motion @ state[1] @ motion.T + 0.01 * jnp.eye(2, dtype=jnp.float32),
        )
        gain = p[:, 0] / (p[0, 0] + 0.5)
        x += gain * (seen - x[0])
        return (x, p - jnp.outer(gain, p[0])), x

    return lax.scan(step, (jnp.zeros(2, jnp.float32), jnp.eye(2, dtype=jnp.float32)), positions)[1]


@program(np.log(RANDOM.random(50_000, np.float32) + 1e-9), normal(50_000, 2))
def metropolis(thresholds: Array, moves: Array) -> Array:
    def step(state: tuple[Array, Array], x: tuple[Array, Array]) -> tuple[Any, Array]:
        proposal = state[0] + x[1]
        bend = proposal[1] - 0.5 * proposal[0] * proposal[0]
        density = -0.5 * (proposal[0] * proposal[0] + bend * bend)
        accepts = x[0] < density - state[1]
        place = jnp.where(accepts, proposal, state[0])
        return (place, jnp.where(accepts, density, state[1])), place

    return lax.scan(step, (jnp.zeros(2, jnp.float32), jnp.float32(0)), (thresholds, moves))[1]


@program(normal(50_000, dtype=np.float64))
def garch_likelihood(returns: Array) -> Array:
    def step(state: tuple[Array, Array], x: Array) -> tuple[Any, None]:
        variance, total = state
        return (
            0.1 + 0.1 * x * x + 0.8 * variance,
            total + jnp.log(variance) + x * x / variance,
        ), None

    return lax.scan(step, (jnp.float64(1), jnp.float64(0)), returns)[0][1]


@program(RANDOM.integers(256, size=50_000, dtype=np.uint8))
def checksum(message: Array) -> Array:
    def shift(_: Array, crc: Array) -> Array:
        return jnp.where(crc & 1, crc >> 1 ^ jnp.uint32(0xEDB88320), crc >> 1)

    def step(crc: Array, byte: Array) -> tuple[Array, None]:
        return lax.fori_loop(0, 8, shift, crc ^ byte), None

    return lax.scan(step, jnp.uint32(0xFFFFFFFF), message)[0]


@program(RANDOM.random((30_000, 4)), RANDOM.random((4, 4)))
def hidden_markov_filter(likelihoods: Array, transitions: Array) -> Array:
    def step(belief: Array, likelihood: Array) -> tuple[Array, Array]:
        joint = belief @ transitions * likelihood
        return joint / joint.sum(), joint / joint.sum()

    return lax.scan(step, jnp.full(4, 0.25), likelihoods)[1]

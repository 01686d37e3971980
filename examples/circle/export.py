"""Trains a small network to tell whether points lie in the unit circle, and exports it here.

Needs jax and numpy.
"""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

HERE = Path(__file__).parent
Weights = list[jax.Array]


def inside(weights: Weights, points: jax.Array) -> jax.Array:
    """For each point, the probability that it lies inside."""
    w1, b1, w2, b2 = weights
    return jax.nn.sigmoid(jnp.tanh(points @ w1 + b1) @ w2 + b2)


def train() -> Weights:
    random = np.random.default_rng(0)
    points = random.uniform(-2, 2, (1024, 2)).astype(np.float32)
    labels = (points**2).sum(1) < 1
    gradient = jax.jit(jax.grad(lambda weights: ((inside(weights, points) - labels) ** 2).mean()))
    weights = [jnp.asarray(random.normal(size=shape)) for shape in [(2, 16), (16,), (16,), ()]]
    for _ in range(5000):
        weights = [w - 2 * g for w, g in zip(weights, gradient(weights), strict=True)]
    return weights


def main() -> None:
    weights = train()
    points = np.array([[0, 0], [0.5, -0.5], [1, 1], [-1.5, 0]], np.float32)
    (HERE / "model.mlir").write_text(jax.jit(inside).lower(weights, points).as_text())
    np.savez(HERE / "weights.npz", **{f"arg{i}": w for i, w in enumerate(weights)})
    np.save(HERE / "points.npy", points)
    print(inside(weights, points))


if __name__ == "__main__":
    main()

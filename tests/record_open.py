"""Writes tests/data/open: JAX's exports with symbolic shapes, and its results at several sizes.

`NAME.npz` holds the arguments of call K as `K_in_N`, and its results as `K_out_N`.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import export, lax

Tree = Any  # Arrays of NumPy or JAX, perhaps in tuples.

FOLDER = Path(__file__).parent / "data" / "open"
RANDOM = np.random.default_rng(5)
CALLS = [
    {"b": 1, "n": 1, "k": 1, "h": 9, "w": 9},
    {"b": 3, "n": 7, "k": 4, "h": 12, "w": 15},
    {"b": 2, "n": 16, "k": 3, "h": 17, "w": 10},
]


def weights(*shape: int) -> Tree:
    return (RANDOM.standard_normal(shape) / np.sqrt(np.prod(shape[:-1]))).astype(np.float32)


KERNEL, TABLE, PLACES, SQUARE = weights(3, 3, 2, 2), weights(9, 4), weights(17, 4), weights(4, 4)


def pool(x: Tree, padding: str) -> Tree:
    return lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), padding)


def image_layers(x: Tree, padding: str) -> Tree:
    x = lax.conv_general_dilated(
        x, KERNEL, (2, 2), padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )
    return pool(x, padding)


def images(x: Tree) -> Tree:
    gradient = jax.grad(lambda x: pool(x, "SAME").sum())(x)
    return image_layers(x, "SAME"), image_layers(x, "VALID").mean((1, 2)), gradient


def attend(queries: Tree, keys: Tree, mask: Tree) -> Tree:
    scores = jnp.where(mask, jnp.einsum("bqd,bkd->bqk", queries, keys), -1e9)
    return jax.nn.softmax(scores) @ keys @ SQUARE


def prompt(tokens: Tree) -> Tree:
    length = tokens.shape[1]
    x = jnp.asarray(TABLE)[tokens] + jnp.asarray(PLACES)[:length]
    return attend(x, x, jnp.tril(jnp.ones((length, length), bool)))[:, -1], x


def step(token: Tree, cache: Tree) -> Tree:
    x = jnp.asarray(TABLE)[token] + jnp.asarray(PLACES)[jnp.asarray(cache.shape[1])]
    cache = jnp.concatenate([cache, x], 1)
    return attend(x, cache, True), cache


def loops(x: Tree) -> Tree:
    last, all_steps = lax.scan(lambda c, t: (jnp.tanh(c + t), c), jnp.zeros(x.shape[1]), x)
    chosen = lax.cond(x.sum() > 0, lambda: x * x.shape[0], lambda: jnp.ones_like(x))
    return last, all_steps, chosen, jnp.cumsum(x, 1), lax.cummax(x, 0, reverse=True)


def ordering(x: Tree, y: Tree) -> Tree:
    k = y.shape[0]
    return jnp.sort(x), x.argmax(1), *lax.top_k(x, k), *lax.approx_max_k(x, k)


def indexing(x: Tree, rows: Tree) -> Tree:
    rows %= x.shape[0]
    window = lax.dynamic_slice(x, (rows[0], 0), (1, x.shape[1]))
    return x[rows], x.at[rows].add(1.0), x.at[:, 1:].set(2.0), window


def movement(x: Tree) -> Tree:
    padded = jnp.pad(x, ((1, 2), (0, -x.shape[1] % 4)))
    return x[1:], x[:, ::2], x[::-1], x[-2:], padded, jnp.arange(x.size), jnp.tile(x, (2, 1))


def related(x: Tree, y: Tree) -> Tree:
    return x.reshape(-1, 2).sum(1) * y[1:]


def random_bits(x: Tree) -> Tree:
    bits = lax.rng_bit_generator(jnp.arange(4, dtype=np.uint32), x.shape)[1]
    return x + jax.random.uniform(jax.random.key(1), x.shape), bits % 1000


def record(function: Callable[..., Tree], shapes: list[str], *constraints: str) -> None:
    """A shape that starts with `#` is that of small integers."""
    scope = export.SymbolicScope(constraints)
    specs = [
        jax.ShapeDtypeStruct(
            export.symbolic_shape(shape.lstrip("#"), scope=scope),
            np.int32 if shape.startswith("#") else np.float32,
        )
        for shape in shapes
    ]
    path = FOLDER / function.__name__
    exported = export.export(jax.jit(function))(*specs)
    path.with_suffix(".jaxexport").write_bytes(exported.serialize())
    arrays: dict[str, Tree] = {}
    for call, sizes in enumerate(CALLS):
        arguments = []
        for spec in specs:
            shape = [eval(str(size), dict(sizes)) for size in spec.shape]
            is_float = spec.dtype == np.float32
            drawn = RANDOM.standard_normal(shape) if is_float else RANDOM.integers(0, 9, shape)
            arguments.append(drawn.astype(spec.dtype))
        results = jax.tree.leaves(exported.call(*arguments))
        arrays |= {f"{call}_in_{n}": x for n, x in enumerate(arguments)}
        arrays |= {f"{call}_out_{n}": x for n, x in enumerate(results)}
    np.savez_compressed(path.with_suffix(".npz"), **arrays)


def main() -> None:
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    jax.config.update("jax_traceback_in_locations_limit", 0)
    FOLDER.mkdir(parents=True, exist_ok=True)
    record(images, ["b, h, w, 2"], "h >= 9", "w >= 9")
    record(prompt, ["#b, n"], "n <= 17")
    record(step, ["#b, 1", "b, n, 4"], "n <= 16")
    record(loops, ["n, b"])
    record(ordering, ["b, n", "k"], "n >= k")
    record(indexing, ["n, b", "#k"])
    record(movement, ["b, n"])
    record(related, ["2*n", "n + 1"])
    record(random_bits, ["b, n"])


if __name__ == "__main__":
    main()

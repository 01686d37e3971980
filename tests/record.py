"""Writes cases/recorded/: programs with the results of XLA or mpmath, as `hlolift check` files.

Needs jax, mpmath and numpy.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import jax
import jax.extend.backend
import jax.numpy as jnp
import mpmath as mp
import numpy as np
from jax import lax

jax.config.update("jax_enable_x64", True)
mp.mp.dps = 700
RANDOM = np.random.default_rng(0)
PARTS = {"complex64": "complex<f32>", "complex128": "complex<f64>", "bool": "i1"}


def mlir_type(x: np.ndarray) -> str:
    name = x.dtype.name
    element = PARTS.get(name, name.replace("float", "f").replace("int", "i"))
    return f"tensor<{''.join(f'{size}x' for size in x.shape)}{element}>"


def constant(name: str, x: np.ndarray) -> str:
    return f'  {name} = stablehlo.constant dense<"0x{x.tobytes().hex()}"> : {mlir_type(x)}\n'


def case(
    name: str, op: str, inputs: Sequence[np.ndarray], results: Sequence[np.ndarray], check: str
) -> str:
    """A function that applies `op`, which is in generic syntax with `$` for its operands."""
    text = f"func.func @{name}() {{\n" + "".join(
        constant(f"%x{i}", x) for i, x in enumerate(inputs)
    )
    text += f"  %y:{len(results)} = {applied(op, inputs, results)}\n"
    for i, result in enumerate(results):
        kind = check if result.dtype.kind in "fc" else "eq $"
        types = ", ".join([mlir_type(result)] * (2 if "close" in kind else 1))
        text += constant(f"%z{i}", result)
        text += f"  check.expect_{kind.replace('$', f'%y#{i}, %z{i}')} : {types}\n"
    return text + "  return\n}\n"


def applied(op: str, inputs: Sequence[np.ndarray], results: Sequence[np.ndarray]) -> str:
    operands = ", ".join(f"%x{i}" for i in range(len(inputs)))
    before, after = (", ".join(map(mlir_type, values)) for values in (inputs, results))
    return f"{op.replace('$', operands)} : ({before}) -> ({after})"


def from_jax(
    name: str, function: Callable[..., object], *inputs: np.ndarray, check: str = "almost_eq $"
) -> str:
    results = [np.asarray(result) for result in jax.tree.leaves(jax.jit(function)(*inputs))]
    module: str = jax.jit(function).lower(*inputs).as_text()
    return module + case(name, "call @main($)", inputs, results, check)


def from_xla(name: str, op: str, inputs: Sequence[np.ndarray], like: Sequence[np.ndarray]) -> str:
    """For ops that JAX does not emit. `like` gives the types of the results."""
    parameters = ", ".join(f"%x{i}: {mlir_type(x)}" for i, x in enumerate(inputs))
    types = ", ".join(map(mlir_type, like))
    values = ", ".join(f"%y#{i}" for i in range(len(like)))
    text = f"""func.func @main({parameters}) -> ({types}) {{
      %y:{len(like)} = {applied(op, inputs, like)}
      return {values} : {types} }}"""
    backend = jax.extend.backend.get_backend()
    results = backend.compile_and_load(text, backend.devices()[:1]).execute(
        [jnp.asarray(x) for x in inputs]
    )
    return case(name, op, inputs, [np.asarray(result) for result in results], "almost_eq $")


def normal(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape).astype(np.float32)


def integers(high: int, *shape: int) -> np.ndarray:
    return RANDOM.integers(0, high, shape, dtype=np.int32)


def programs() -> list[str]:
    def recurrent(w: jax.Array, xs: jax.Array) -> object:
        def step(h: jax.Array, x: jax.Array) -> object:
            return lax.cond(x[0] > 0, jnp.tanh, jnp.sin, w @ h + x), h.sum()

        return lax.scan(step, jnp.zeros(3, jnp.float32), xs)

    convolve = partial(
        lax.conv_general_dilated,
        window_strides=(2, 1),
        padding=((1, 0), (-1, 2)),
        lhs_dilation=(1, 2),
        feature_group_count=2,
    )

    def pool(x: jax.Array) -> jax.Array:
        return (lax.reduce_window(x, -np.inf, lax.max, (2, 3), (2, 2), "SAME") ** 2).sum()

    edges = np.array(
        [0, -0.0, 1, -1e-3, 65519, 65520, 3e-5, 6.2e-5, np.inf, np.nan, 1.00048828125], np.float32
    )
    return [
        from_jax("recurrent", recurrent, normal(3, 3), normal(5, 3)),
        from_jax("convolution", convolve, normal(1, 4, 4, 3), normal(4, 2, 2, 2)),
        from_jax("pooling_gradient", jax.grad(pool), normal(5, 6)),
        from_jax("indexing", lambda x, i: (x[i], x.at[i].add(1.0)), normal(4, 3), integers(6, 5)),
        from_jax(
            "ordering", lambda x: (jnp.argsort(x, 0), lax.top_k(x, 2), x.argmax(1)), normal(4, 5)
        ),
        from_jax("half_precision", lambda x: lax.reduce_precision(x, 5, 10), edges, check="eq $"),
        from_jax("neighbours", jnp.nextafter, edges, edges[::-1].copy(), check="eq $"),
    ]


def rare_ops() -> list[str]:
    x, vectors = normal(2, 3, 4), [normal(3), normal(3), np.abs(normal(3))]
    norm = '"stablehlo.batch_norm_%s"($) {epsilon = 0.01 : f32, feature_index = 1 : i64}'
    ragged = """"chlo.ragged_dot"($) {ragged_dot_dimension_numbers = #chlo.ragged_dot<
    lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [%d],
    lhs_ragged_dimensions = [%d], rhs_group_dimensions = %s>}"""
    sizes = np.array([2, 0, 3], np.int32)
    rows, sums = [normal(5, 3), normal(3, 3, 2), sizes], [normal(2, 5), normal(5, 4), sizes]
    summed = lax.RaggedDotDimensionNumbers((([1], [0]), ([], [])), [1], [])
    return [
        from_xla("inference", norm % "inference", [x, normal(3), *vectors], [x]),
        from_xla("training", norm % "training", [x, *vectors[:2]], [x, *vectors[:2]]),
        from_xla("gradients", norm % "grad", [x, *vectors, normal(2, 3, 4)], [x, *vectors[:2]]),
        from_xla(
            "einsum",
            '"stablehlo.einsum"($) {einsum_config = "abc,adb->dca"}',
            [x, normal(2, 5, 3)],
            [normal(5, 4, 2)],
        ),
        from_xla(
            "index_select",
            '"stablehlo.torch_index_select"($) {dim = 1 : i64, batch_dims = 1 : i64}',
            [x, integers(3, 2, 5)],
            [normal(2, 5, 4)],
        ),
        case(
            "ragged_rows",
            ragged % (1, 0, "[0]"),
            rows,
            [np.asarray(lax.ragged_dot(*rows))],
            "almost_eq $",
        ),
        case(
            "ragged_sums",
            ragged % (0, 1, "[]"),
            sums,
            [np.asarray(lax.ragged_dot_general(*sums, summed))],
            "almost_eq $",
        ),
    ]


def random_bits() -> list[str]:
    cases: list[str] = []
    for algorithm, words in ("THREE_FRY", 2), ("PHILOX", 2), ("PHILOX", 3), ("DEFAULT", 2):
        state = np.array([0x0123456789ABCDEF, 2**64 - 2, 7][:words], np.uint64)
        choice = f"#stablehlo<rng_algorithm {algorithm}>"
        op = f'"stablehlo.rng_bit_generator"($) {{rng_algorithm = {choice}}}'
        for shape, dtype in (
            ((), "u4"),
            ((3, 5), "u4"),
            ((3, 2, 3), "u4"),
            ((5,), "u8"),
            ((3, 3), "u2"),
            ((11,), "u1"),
        ):
            cases.append(
                from_xla(f"bits_{len(cases)}", op, [state], [state, np.zeros(shape, dtype)])
            )
    return cases


def spread(low: float, high: float, count: int = 24) -> np.ndarray:
    return np.exp(RANDOM.uniform(np.log(low), np.log(high), count))


def exact(
    name: str, function: Callable[..., complex], ulps: int, *columns: np.ndarray
) -> list[str]:
    cases = []
    for dtype in (
        (np.complex64, np.complex128) if columns[0].dtype.kind == "c" else (np.float32, np.float64)
    ):
        inputs = [column.astype(dtype) for column in columns]
        with np.errstate(over="ignore"):
            values = np.array(
                [complex(function(*(x.item() for x in row))) for row in zip(*inputs, strict=True)]
            )
            result = (values if dtype().dtype.kind == "c" else values.real).astype(dtype)
        check = f"close $, max_ulp_difference = {ulps}"
        cases.append(case(f"{name}_{dtype.__name__}", f'"chlo.{name}"($)', inputs, [result], check))
    return cases


def either_sign(x: np.ndarray) -> np.ndarray:
    return x * RANDOM.choice([-1, 1], len(x))


def wide() -> np.ndarray:
    return either_sign(np.r_[spread(1e-30, 1e30, 8), spread(0.1, 10)])


def special_functions() -> list[str]:
    unit = either_sign(np.r_[spread(1e-30, 1, 8), 1 - spread(1e-7, 1)])
    plane = wide() + 1j * RANDOM.permutation(wide())
    positive = np.r_[spread(1e-30, 1e30, 8), spread(0.2, 12), 1, 2]
    return [
        *(
            text
            for name in ("asin", "acos", "atanh")
            for text in exact(name, getattr(mp, name), 4, unit)
        ),
        *(text for name in ("atan", "asinh") for text in exact(name, getattr(mp, name), 4, wide())),
        *exact("acosh", mp.acosh, 4, 1 + np.abs(wide())),
        *(
            text
            for name in ("sinh", "cosh")
            for text in exact(
                name, getattr(mp, name), 5, either_sign(np.r_[spread(1e-9, 90), 89.2, 710.2])
            )
        ),
        *(
            text
            for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")
            for text in exact(name, getattr(mp, name), 8, plane)
        ),
        *exact("erfc", mp.erfc, 6, np.r_[either_sign(spread(1e-3, 9)), 12, 26, np.inf, -np.inf]),
        *exact("erf_inv", lambda x: mp.workdps(50)(mp.erfinv)(x), 6, np.r_[unit, 1, -1]),
        *exact("lgamma", mp.loggamma, 10, np.r_[positive, -0.3, -7.5, -1e-20, -30.25]),
        *exact("digamma", mp.digamma, 10, np.r_[positive, -0.1, -7.25, -30.75]),
        *exact("bessel_i1e", lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), 6, wide()),
        *exact(
            "zeta",
            mp.workdps(200)(mp.zeta),
            10,
            np.r_[1 + spread(0.01, 20), 2, 3, 4],
            np.r_[spread(0.01, 100), -0.3, -20.2, -300.5],
        ),
        *exact(
            "polygamma",
            mp.workdps(200)(lambda n, x: mp.psi(int(n), x)),
            10,
            np.arange(24) % 7.0,
            spread(0.05, 100),
        ),
    ]


def main() -> None:
    for cases in programs, rare_ops, random_bits, special_functions:
        text = "// Written by tests/record.py.\n\n" + "\n// -----\n\n".join(cases())
        (Path(__file__).parent / "cases" / "recorded" / f"{cases.__name__}.mlir").write_text(text)


if __name__ == "__main__":
    main()

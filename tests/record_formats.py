"""Writes tests/data/formats: programs in each format that JAX saves, with JAX's results.

Each folder has one program. Its models all take `inputs.npz` and give `expected.npz`.
"""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import export, lax
from jax._src.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

Tree = Any  # Arrays of NumPy or JAX, perhaps in tuples and dicts.

FOLDER = Path(__file__).parent / "data" / "formats"
RANDOM = np.random.default_rng(4)
# One release for each version of the container that portable artifacts have had.
RELEASES = ["0.9.0", "0.10.0", "0.12.0", "0.14.0", "0.15.0", "1.9.0"]


def normal(*shape: int) -> Tree:
    return RANDOM.standard_normal(shape).astype(np.float32)


KERNEL, MASK = normal(2, 2, 1, 3), RANDOM.random(12) < 0.5


def network(image: Tree, rows: Tree) -> Tree:
    layout = ("NHWC", "HWIO", "NHWC")
    x = lax.conv_general_dilated(image, KERNEL, (1, 1), "SAME", dimension_numbers=layout)
    x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    x = jnp.where(MASK, x.reshape(-1, 12), -1.0)
    x = lax.fori_loop(0, 3, lambda i, x: lax.cond(i > 0, jnp.tanh, jnp.negative, x), x)
    return x @ x.T, x.T[rows], x.T.at[rows].add(1.0), x.argmax(1)


def library(a: Tree, key: Tree) -> Tree:
    padded = lax.pad(a, 0.5, [(1, -1, 1), (0, 2, 0)])
    factor = jnp.linalg.cholesky(a @ a.T + jnp.eye(4))
    bits = lax.rng_bit_generator(key, (3,))[1]
    return padded[::2, 1:], factor, *lax.top_k(a, 2), jnp.fft.rfft(a).imag, jnp.sort(a, 0), bits


def trees(pair: dict[str, Tree], unused: Tree, x: Tree) -> Tree:
    del unused
    scale = lax.platform_dependent(cpu=lambda: 2.0, default=lambda: 3.0)
    return {"sum": pair["a"] + x, "scaled": pair["b"] * scale}


def halves(x: Tree) -> Tree:
    return x.reshape(2, -1).sum(0) / x.shape[0]


def record(name: str, function: Callable[..., Tree], *arguments: Tree) -> Path:
    folder = FOLDER / name
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "inputs.npz", *jax.tree.leaves(arguments))
    np.savez(folder / "expected.npz", *jax.tree.leaves(jax.jit(function)(*arguments)))
    return folder


def plain_bytecode(text: str, version: int) -> bytes:
    with mlir.make_ir_context():
        file = io.BytesIO()
        ir.Module.parse(text).operation.write_bytecode(file, desired_version=version)
        return file.getvalue()


def elements(x: Tree) -> Tree:
    """A constant of each kind that a protocol buffer stores in a way of its own."""
    types = [bool, np.int8, np.uint16, np.int32, np.uint32, np.float16, jnp.bfloat16, np.complex64]
    table = np.array([[1, 0, -3], [0, 70, 5]])
    sums = [jnp.abs(x.astype(ty) + table.astype(ty)).astype(float) for ty in types]
    steps = lax.composite(lambda x, steps: x + steps, name="own.add")(x, steps=2)
    lower = lax.linalg.triangular_solve(x.T @ x + 9, x, lower=True, transpose_a=True)
    pooled = jax.grad(
        lambda x: lax.reduce_window(x, -np.inf, lax.max, (2, 2), (1, 1), "SAME").sum()
    )
    return sum(sums), steps, lower, pooled(x), lax.reduce_precision(x[::-1], 5, 2), jnp.sinh(x)


def write_protos(folder: Path, lowered: jax.stages.Lowered) -> None:
    """An HloModuleProto, and the HloProto around it."""
    module = lowered.compiler_ir("hlo").as_serialized_hlo_module_proto()
    (folder / "module.hlo.pb").write_bytes(module)
    # The module is the first field. Its length is written seven bits to a byte.
    length = [len(module) >> shift & 127 | 128 * (shift < 14) for shift in (0, 7, 14)]
    (folder / "dump.hlo.pb").write_bytes(bytes([10, *length]) + module)


def main() -> None:
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    jax.config.update("jax_traceback_in_locations_limit", 1)

    arguments: Tree = normal(2, 4, 4, 1), np.array([7, 0, 7], np.int32)
    folder, lowered = record("network", network, *arguments), jax.jit(network).lower(*arguments)
    text = lowered.as_text()
    for release in RELEASES:
        artifact = stablehlo.serialize_portable_artifact_str(text, release)
        (folder / f"{release}.mlirbc").write_bytes(artifact)
    for version in (2, 6):
        (folder / f"plain_{version}.mlirbc").write_bytes(plain_bytecode(text, version))
    shapes = export.symbolic_args_specs(arguments, ("batch, ...", "rows"))
    (folder / "open.jaxexport").write_bytes(export.export(jax.jit(network))(*shapes).serialize())
    (folder / "lowered.hlo").write_text(lowered.as_text(dialect="hlo"))
    write_protos(folder, lowered)

    arguments = normal(4, 4), np.arange(4, dtype=np.uint32)
    folder, lowered = record("library", library, *arguments), jax.jit(library).lower(*arguments)
    exported = export.export(jax.jit(library))(*arguments)
    (folder / "model.jaxexport").write_bytes(exported.serialize())
    (folder / "plain.mlirbc").write_bytes(plain_bytecode(lowered.as_text(), 6))
    (folder / "lowered.hlo").write_text(lowered.as_text(dialect="hlo"))
    (folder / "optimized.hlo").write_text(lowered.compile().as_text())
    (optimized,) = lowered.compile().runtime_executable().hlo_modules()
    (folder / "optimized.hlo.pb").write_bytes(optimized.as_serialized_hlo_module_proto())

    arguments = {"b": normal(2), "a": normal(3)}, np.zeros((2, 5), np.int8), normal(3)
    exported = export.export(jax.jit(trees), platforms=("tpu", "cpu", "cuda"))(*arguments)
    (record("trees", trees, *arguments) / "model.jaxexport").write_bytes(exported.serialize())

    even = jax.ShapeDtypeStruct(export.symbolic_shape("2*n"), np.float32)
    exported = export.export(jax.jit(halves))(even)
    (record("halves", halves, normal(6)) / "model.jaxexport").write_bytes(exported.serialize())

    # JAX has no quantized types or resources, so these programs are written by hand.
    quantized = "tensor<2x!quant.uniform<u8:f32:0, {0.5:200, 0.25:3}>>"
    text = f"""
      func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {{
        %q = stablehlo.uniform_quantize %x : (tensor<2xf32>) -> {quantized}
        %y = stablehlo.uniform_dequantize %q : ({quantized}) -> tensor<2xf32>
        return %y : tensor<2xf32>
      }}
    """
    x, steps = np.array([-1.3, 0.9], np.float32), np.array([0.5, 0.25], np.float32)
    folder = record("quantized", lambda x: jnp.round(x / steps) * steps, x)
    artifact = stablehlo.serialize_portable_artifact_str(text, "1.0.0")
    (folder / "portable.mlirbc").write_bytes(artifact)
    (folder / "plain.mlirbc").write_bytes(stablehlo.deserialize_portable_artifact_str(artifact))

    text = """
      func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
        %w = stablehlo.constant dense_resource<w> : tensor<2xf32>
        %y = stablehlo.add %x, %w : tensor<2xf32>
        return %y : tensor<2xf32>
      }
      {-# dialect_resources: { builtin: { w: "0x400000000000803F00000040" } } #-}
    """
    folder = record("resource", lambda x: x + jnp.arange(1, 3), x)
    (folder / "plain.mlirbc").write_bytes(plain_bytecode(text, 6))

    x = np.abs(normal(2, 3)) * 4
    folder, lowered = record("elements", elements, x), jax.jit(elements).lower(x)
    (folder / "lowered.hlo").write_text(lowered.as_text(dialect="hlo"))
    write_protos(folder, lowered)


if __name__ == "__main__":
    main()

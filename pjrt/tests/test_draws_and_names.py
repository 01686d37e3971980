"""Random ops without seeds, the names of results, and the CHLO functions that JAX sends."""

import math
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import hlolift
import jax
import numpy as np
import pytest
from jax import Array, export, lax

DATA = Path(__file__).parents[2] / "tests" / "data"

UNIFORM = """func.func @main() -> tensor<4xf32> {
  %n = "tf.Const"() {value = dense<4> : tensor<1xi32>} : () -> tensor<1xi32>
  %y = "tf.RandomUniform"(%n) : (tensor<1xi32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}"""


def test_a_seed_repeats_a_model(tmp_path: Path) -> None:
    (path := tmp_path / "model.mlir").write_text(UNIFORM)

    def series(seed: int | None) -> list[float]:
        model = hlolift.load(path, seed=seed)
        return [value for _ in range(2) for value in model()[0].tolist()]

    assert series(2**64 - 1) == series(2**64 - 1)
    assert len({*series(None), *series(None), *series(0), *series(1)}) > 28
    with pytest.raises(hlolift.Error, match="seed"):
        hlolift.load(path, seed=-1)


def test_rng_uniform_draws_anew() -> None:
    def step(_: None, __: None) -> tuple[None, Array]:
        return None, lax.rng_uniform(2.0, 3.0, (4,))

    steps = jax.jit(lambda: lax.scan(step, None, length=5)[1])
    draws = np.array([steps(), steps()])
    assert len(np.unique(draws)) > 36
    assert 2 <= draws.min() <= draws.max() < 3


def test_a_seed_repeats_a_jax_program() -> None:
    def printed(seed: str) -> list[str]:
        program = "import jax\nfor n in 2, 2, 3: print(*jax.lax.rng_uniform(0.0, 1.0, (n,)))"
        variables = os.environ | {"HLOLIFT_SEED": seed}
        return (
            subprocess.check_output([sys.executable, "-c", program], env=variables).decode().split()
        )

    seeded = printed("5")
    assert seeded == printed("5")
    assert len({*seeded, *printed("")}) > 12


def test_seeded_devices_draw_apart() -> None:
    program = (
        "import jax\n"
        "print(*jax.pmap(lambda x: jax.lax.rng_uniform(x, 1.0, ()))(jax.numpy.zeros(3)))"
    )
    variables = os.environ | {"HLOLIFT_SEED": "5", "JAX_NUM_CPU_DEVICES": "3"}
    drawn = subprocess.check_output([sys.executable, "-c", program], env=variables).split()
    assert len(set(drawn)) == 3


def test_results_answer_to_their_names() -> None:
    model = hlolift.load(DATA / "graphs" / "regression" / "model", entry="train")
    results = model(
        **dict(
            zip(
                model.arguments,
                np.load(DATA / "graphs" / "regression" / "inputs.npz").values(),
                strict=True,
            )
        )
    )
    loss, steps = results
    assert isinstance(results, tuple)
    assert model.results == ("loss", "steps")
    assert results["loss"] is results.loss is results[0] is loss
    assert results._asdict() == {"loss": loss, "steps": steps}
    assert pickle.loads(pickle.dumps(results))["steps"] == 1
    assert jax.tree.map(lambda x: x + 1, results).steps == 2
    with pytest.raises(KeyError, match="steps"):
        results["step"]


def test_any_text_is_a_name(tmp_path: Path) -> None:
    (path := tmp_path / "model.mlir").write_text(
        """func.func @main(%x: tensor<f32>) -> (tensor<f32> {hlolift.name = "a/b:1"}, tensor<f32>) {
          %y = stablehlo.negate %x : tensor<f32>
          return %x, %y : tensor<f32>, tensor<f32>
        }"""
    )
    results = hlolift.load(path)(2.0)
    assert (results["a/b:1"], results.out1) == results == (2, -2)


@pytest.mark.parametrize(
    ("function", "reference", "end"),
    [(lax.sinh, math.sinh, 80), (lax.erfc, math.erfc, 9), (lax.asin, math.asin, 1)],
)
def test_chlo_functions_are_within_3_ulp(
    function: Callable[[np.ndarray], Array], reference: Callable[[float], float], end: float
) -> None:
    x = np.linspace(-end, end, 20001, dtype=np.float32)
    exact = np.array([reference(value) for value in x.tolist()])
    errors = np.abs(np.asarray(function(x)) - exact) / np.spacing(np.abs(exact).astype(np.float32))
    assert errors.max() <= 3


def test_chlo_functions_take_symbolic_shapes() -> None:
    shape = jax.ShapeDtypeStruct(export.symbolic_shape("n"), np.float32)
    exported = export.export(jax.jit(lax.erfc))(shape)
    np.testing.assert_allclose(exported.call(np.ones(2, np.float32)), math.erfc(1), rtol=1e-6)

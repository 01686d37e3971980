"""Signals during calls that would never end."""

import signal
from collections.abc import Callable, Iterator
from pathlib import Path

import hlolift
import jax
import jax.numpy as jnp
import pytest

Soon = Callable[[Callable[..., object]], None]

SPIN = """func.func @main(%x: tensor<f64>, %end: tensor<f64>) -> tensor<f64> {
  %y = stablehlo.while(%v = %x) : tensor<f64> cond {
    %c = stablehlo.compare NE, %v, %end : (tensor<f64>, tensor<f64>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1.0> : tensor<f64>
    %n = stablehlo.add %v, %one : tensor<f64>
    stablehlo.return %n : tensor<f64>
  }
  return %y : tensor<f64>
}"""


@pytest.fixture
def soon() -> Iterator[Soon]:
    """Has a signal run a handler after some time on the processor."""

    def start(handler: Callable[..., object]) -> None:
        signal.signal(signal.SIGVTALRM, handler)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)

    yield start
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, signal.SIG_DFL)


@pytest.fixture
def spin(tmp_path: Path) -> hlolift.Model:
    (tmp_path / "model.mlir").write_text(SPIN)
    model = hlolift.load(tmp_path / "model.mlir")
    model(0.0, 1.0)
    return model


def test_a_handler_that_raises_ends_the_call(spin: hlolift.Model, soon: Soon) -> None:
    soon(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        spin(0.0, -1.0)
    assert spin(0.0, 5.0) == (5.0,)


def test_a_handler_that_returns_leaves_the_call_alone(spin: hlolift.Model, soon: Soon) -> None:
    heard = []
    soon(lambda number, _: heard.append(number))
    assert spin(0.0, 4e8) == (4e8,)
    assert heard == [signal.SIGVTALRM]


def test_jax_raises_the_handlers_own_exception(soon: Soon) -> None:
    def give_up(*_: object) -> None:
        raise TimeoutError("too long")

    @jax.jit
    def settle(x: jax.Array, end: float) -> jax.Array:
        return jax.lax.while_loop(lambda v: v.sum() != end, lambda v: jnp.cos(v @ v), x)

    x = jnp.ones((16, 16))
    settle(x, 256.0)
    soon(give_up)
    with pytest.raises(TimeoutError, match="too long"):
        settle(x, -1e9).block_until_ready()
    assert settle(x, 256.0).sum() == 256

"""The plugin, through JAX. Expected values come from NumPy or from JAX's CPU back end."""

import gc
import os
import subprocess
import sys
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import Array, lax
from jax.experimental import io_callback

MATRIX = np.random.default_rng(0).normal(size=(5, 5)).astype(np.float32)


def python(program: str, **variables: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-c", f"import jax; {program}"]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_it_is_the_default_only_when_chosen() -> None:
    assert [device.device_kind for device in jnp.ones(2).devices()] == ["hlolift"]
    kinds = "print(*(jax.devices(name)[0].device_kind for name in [None, 'cpu', 'hlolift']))"
    unchosen, alone = python(kinds, JAX_PLATFORMS=""), python(kinds, JAX_PLATFORMS="hlolift")
    assert (unchosen.stdout, unchosen.stderr) == ("cpu cpu hlolift\n", "")
    assert alone.stdout == "hlolift hlolift hlolift\n"


def test_bad_settings_are_named() -> None:
    assert "from 1 to 1024 threads" in python("jax.devices()", HLOLIFT_THREADS="0").stderr
    assert "HLOLIFT_FAST_MATH" in python("jax.devices()", HLOLIFT_FAST_MATH="yes").stderr


@pytest.mark.parametrize(
    "function",
    [
        jax.grad(lambda x: jax.nn.log_softmax(jnp.tanh(x @ x)).sum()),
        lambda x: lax.scan(lambda total, row: (total * row + 1, total), x[0], x),
        lambda x: x + jax.random.normal(jax.random.key(0), x.shape),
        lambda x: jnp.fft.rfft(jnp.sort(x)),
        lambda x: jnp.linalg.solve(x, x.T),
        lambda x: jnp.linalg.eigvalsh(x + x.T),
        lambda x: jnp.sort(abs(jnp.linalg.eigvals(x))),
        lambda x: jnp.linalg.svd(x, compute_uv=False),
        lambda x: jax.scipy.linalg.qr(x, pivoting=True),
        lambda x: jnp.linalg.cholesky(x @ x.T + jnp.eye(5)),
    ],
)
def test_results_match_the_cpus(function: Callable[[Array], Any]) -> None:
    found, expected = (
        jax.tree.leaves(jax.jit(function)(jax.device_put(MATRIX, jax.devices(platform)[0])))
        for platform in ["hlolift", "cpu"]
    )
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.devices() != theirs.devices()
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "dtype", [bool, jnp.int2, jnp.int4, jnp.uint4, jnp.float4_e2m1fn, jnp.bfloat16, jnp.complex64]
)
def test_arrays_cross_in_any_type_and_layout(dtype: type) -> None:
    whole = (np.arange(24).reshape(2, 3, 4) % 4 - 2).astype(dtype)
    for array in [
        whole,
        whole.T,
        whole[::-1, :, ::2],
        whole[:, :0],
        np.broadcast_to(whole, (2, 2, 3, 4)),
    ]:
        assert np.asarray(jax.device_put(array)).tobytes() == array.tobytes()
        np.testing.assert_array_equal(
            jnp.asarray(array).astype(jnp.complex64), array.astype(np.complex64)
        )


def test_a_singular_tridiagonal_system_is_perturbed() -> None:
    def solve(diagonal: list[float], perturb_singular: bool) -> Array:
        bands = jnp.array([[0.0, 1.0], diagonal, [3.0, 0.0]])
        b = jnp.array([[1.0], [4.0]])
        return lax.linalg.tridiagonal_solve(*bands, b, perturb_singular=perturb_singular)[:, 0]

    assert solve([1, 4], True).tolist() == [-8, 3]
    assert jnp.isnan(solve([1, 3], False)).all()
    # The solution is large, along the null space.
    x, y = solve([1, 3], True).tolist()
    assert 1e6 < abs(y) < 1e8
    assert x / y == pytest.approx(-3)


def test_arrays_are_shared_rather_than_copied() -> None:
    x = jnp.arange(1024.0)
    assert np.asarray(x).ctypes.data == x.unsafe_buffer_pointer()
    room = np.zeros(4096 + 64, np.uint8)
    aligned = room[-room.ctypes.data % 64 :][:4096]
    borrowed, owner = jax.device_put(aligned), weakref.ref(room)
    assert borrowed.unsafe_buffer_pointer() == aligned.ctypes.data
    del room, aligned
    assert int((borrowed + 1).sum()) == 4096
    assert owner() is not None
    del borrowed
    gc.collect()
    assert owner() is None


@pytest.mark.parametrize("size", [4, 1 << 18])
def test_a_donated_array_is_updated_in_place(size: int) -> None:
    update = jax.jit(lambda x: x.at[1].add(1), donate_argnums=0)
    x = jnp.zeros(size)
    address = x.unsafe_buffer_pointer()
    y = update(update(x))
    assert x.is_deleted()
    assert (y.unsafe_buffer_pointer(), float(y[1])) == (address, 2)
    view = np.asarray(y)
    assert (float(update(y)[1]), view[1]) == (3, 2)


def test_results_outlive_later_calls() -> None:
    fill = jax.jit(lambda value: jnp.full(1 << 16, value))
    kept = [result for n in range(9) if (result := np.asarray(fill(n))) is not None and n % 3 == 0]
    assert [set(result) for result in kept] == [{0}, {3}, {6}]


def test_threads_share_an_executable() -> None:
    total = jax.jit(lambda n: jnp.cumsum(jnp.full(5000, n))[-1])
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: int(total(n)), range(200))) == [5000 * n for n in range(200)]


@pytest.mark.parametrize("ordered", [False, True])
def test_debug_print(ordered: bool, capsys: pytest.CaptureFixture[str]) -> None:
    def step(i: Array, x: Array) -> Array:
        jax.debug.print("{} {}", i, x, ordered=ordered)
        return 2 * x

    doubled = jax.jit(lambda x: lax.fori_loop(0, 2, step, x))
    assert int(doubled(doubled(1))) == 16
    jax.effects_barrier()
    assert capsys.readouterr().out == "0 1\n1 2\n0 4\n1 8\n"


def test_callbacks_return_values() -> None:
    seen = []

    def record(x: Array) -> np.int32:
        seen.append(x.tolist())
        return np.int32(len(seen))

    @jax.jit
    def function(x: Array) -> Array:
        root = jax.pure_callback(np.sqrt, x, x)
        return root + io_callback(record, jax.ShapeDtypeStruct((), np.int32), root, ordered=True)

    x = jnp.array([4.0, 9.0])
    assert function(x).tolist() == [3, 4]
    gc.collect()
    assert function(x).tolist() == [4, 5]
    assert seen == [[2, 3], [2, 3]]


def test_a_callbacks_faults_are_raised() -> None:
    def call(callback: Callable[[Array], Any]) -> None:
        jax.jit(lambda x: jax.pure_callback(callback, x, x))(jnp.ones(2))

    with pytest.raises(jax.errors.JaxRuntimeError, match="ZeroDivisionError"):
        call(lambda _: 1 // 0)
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"Expected: \(2,\), Actual: \(1,\)"):
        call(lambda x: x[:1])


def test_a_refusal_is_an_exception() -> None:
    with pytest.raises(jax.errors.JaxRuntimeError, match='unknown custom call target "absent"'):
        jax.ffi.ffi_call("absent", jax.ShapeDtypeStruct((), np.float32))()

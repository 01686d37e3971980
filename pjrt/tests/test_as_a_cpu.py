"""What programs ask of a CPU back end besides running ops."""

import gzip
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import serialize_executable
from jax.experimental.buffer_callback import buffer_callback
from jax.experimental.sparse.linalg import spsolve

X = np.arange(64 * 64, dtype=np.float32).reshape(64, 64) % 7


def is_ours(array):
    return {device.device_kind for device in array.devices()} == {"hlolift"}


def test_what_is_made_for_cpus_applies():
    assert jax.jit(lambda x: lax.platform_dependent(x, cpu=jnp.negative, tpu=jnp.sin))(2.0) == -2
    exported = jax.export.export(jax.jit(jnp.linalg.inv), platforms=["cpu"])(
        np.eye(2, dtype=np.float32)
    )
    inverse = exported.call(jnp.array([[2.0, 0], [0, 4]]))
    assert is_ours(inverse) and inverse.tolist() == [[0.5, 0], [0, 0.25]]
    solution = spsolve(jnp.array([2.0, 4]), jnp.arange(2), jnp.arange(3), jnp.ones(2))
    assert is_ours(solution) and solution.tolist() == [0.5, 0.25]


def test_dlpack_makes_no_copy():
    theirs = np.arange(9, dtype=np.float32)[1:]
    ours = jnp.from_dlpack(theirs)
    assert is_ours(ours) and ours.unsafe_buffer_pointer() == theirs.ctypes.data
    doubled = ours * 2
    back = np.from_dlpack(doubled)
    assert back.ctypes.data == doubled.unsafe_buffer_pointer()
    del doubled
    assert (ours + 5).tolist() == (theirs + 5).tolist() and back.tolist() == (theirs * 2).tolist()


@pytest.mark.skipif(jax.__version_info__ < (0, 12, 1), reason="its jaxlib cannot make the copy")
def test_dlpack_copies_another_layout():
    assert jnp.from_dlpack(X.T).tolist() == X.T.tolist()


def test_reports():
    compiled = jax.jit(lambda x: (x @ x) @ x).lower(X).compile()
    assert "dot(" in compiled.as_text()
    assert compiled.cost_analysis()["flops"] == pytest.approx(4 * 64**3, rel=0.05)
    memory = compiled.memory_analysis()
    assert memory.argument_size_in_bytes == memory.output_size_in_bytes == X.nbytes
    assert memory.temp_size_in_bytes >= X.nbytes and memory.generated_code_size_in_bytes > 0


def test_memory_statistics():
    device = jax.devices()[3]
    before = device.memory_stats()["bytes_in_use"]
    x = jax.device_put(X, device)
    assert device.memory_stats()["bytes_in_use"] == before + X.nbytes
    x.delete()
    after = device.memory_stats()
    assert after["bytes_in_use"] == before and after["peak_bytes_in_use"] >= before + X.nbytes


def test_a_trace_shows_kernels(tmp_path):
    @jax.jit
    def squared(x):
        return x @ x

    squared(X)
    with jax.profiler.trace(tmp_path):
        assert squared(X).tolist() == (X @ X).tolist()
    (file,) = tmp_path.rglob("*.trace.json.gz")
    names = [
        event.get("name", "")
        for event in json.loads(gzip.decompress(file.read_bytes()))["traceEvents"]
    ]
    assert any("f32[64,64]" in name or "64x64xf32" in name for name in names), names


def test_callbacks_take_keys():
    seen, key = [], jax.random.key(3)
    jax.jit(lambda key: jax.debug.callback(seen.append, key))(key)
    jax.effects_barrier()
    assert [words.tolist() for words in seen] == [jax.random.key_data(key).tolist()]


def test_a_callbacks_traceback_is_shown():
    def troubled(x):
        raise KeyError("lost")

    with pytest.raises(jax.errors.JaxRuntimeError, match=r"(?s)in troubled.*KeyError: 'lost'"):
        jax.pure_callback(troubled, X, X)


def test_buffer_callback():
    def negate(_, out, x):
        np.asarray(out)[...] = -np.asarray(x)

    assert jax.jit(buffer_callback(negate, X))(X).tolist() == (-X).tolist()


def test_a_donation_beside_tokens(capsys):
    def step(x):
        jax.debug.print("{}", x[0], ordered=True)
        return x + 1

    x = jnp.ones(3, int)
    assert jax.jit(step, donate_argnums=0)(x).tolist() == [2, 2, 2]
    assert x.is_deleted() and capsys.readouterr().out == "1\n"


def test_rng_uniform():
    draw = jax.jit(lambda: lax.rng_uniform(1.0, 2.0, (1000,)))
    first, second = draw(), draw()
    assert 1 <= first.min() < 1.1 and 1.9 < first.max() < 2 and (first != second).any()


def test_pinned_host_memory():
    pinned = jnp.ones(()).sharding.with_memory_kind("pinned_host")
    y = jax.jit(lambda x: x + 1, out_shardings=pinned)(jax.device_put(X, pinned))
    assert (y.sharding.memory_kind, y.tolist()) == ("pinned_host", (X + 1).tolist())


def test_an_executable_is_serialized():
    stored, *trees = serialize_executable.serialize(jax.jit(jnp.negative).lower(X).compile())
    loaded = serialize_executable.deserialize_and_load(
        stored, *trees, execution_devices=jax.devices()[:1]
    )
    assert loaded(X).tolist() == (-X).tolist()


def test_out_of_memory():
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"RESOURCE_EXHAUSTED.*machine's limit"):
        jnp.ones((1 << 24, 1 << 24))

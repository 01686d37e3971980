"""Several devices in one process. Expected values come from NumPy, or from one device."""

import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax
from jax.experimental import io_callback
from jax.sharding import AxisType, Mesh, NamedSharding

X = np.random.default_rng(0).normal(size=(8, 12)).astype(np.float32)
ROWS = np.arange(8, dtype=np.int32) * 5 % 8


def mesh_of(shape, names="xy"):
    return jax.make_mesh(shape, tuple(names[: len(shape)]), (AxisType.Auto,) * len(shape))


def test_the_count_is_jaxs():
    assert [str(device) for device in jax.devices()] == [f"hlolift:{n}" for n in range(4)]
    x = jax.device_put(X, jax.devices()[2])
    assert (x + 1).devices() == {jax.devices()[2]}


def test_collectives():
    def copy(x):
        return (
            lax.psum(x, "i"),
            lax.pmax(x, "i", axis_index_groups=[[0, 3], [1, 2]]),
            lax.psum(x, "i", axis_index_groups=[[0], [1, 2, 3]]),
            lax.all_gather(x, "i", axis=1, tiled=True),
            lax.psum_scatter(x, "i", scatter_dimension=1, tiled=True),
            lax.all_to_all(x, "i", 1, 0, tiled=True),
            lax.ppermute(x, "i", [(0, 1), (1, 3), (3, 0)]),
            lax.axis_index("i"),
        )

    x = X.reshape(4, 2, 12)
    total, rest = x[0] + x[1] + x[2] + x[3], x[1] + x[2] + x[3]
    expected = [
        [total] * 4,
        np.maximum(x, x[::-1]),
        [x[0], rest, rest, rest],
        [np.concatenate(x, 1)] * 4,
        np.split(total, 4, 1),
        np.split(X, 4, 1),
        [x[3], x[0], 0 * x[2], x[1]],
        range(4),
    ]
    for found, wanted in zip(jax.pmap(copy, "i")(x), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize("size", [1, 100_003])
def test_sums_go_in_rank_order(size):
    x = np.float32([1e8, 1, -1e8, 1])[:, None] + np.zeros(size, np.float32)
    assert set(np.asarray(jax.pmap(lambda x: lax.psum(x, "i"), "i")(x)).ravel()) == {1}


def trained(x):
    def loss(w):
        return jnp.mean(jax.nn.log_softmax(jnp.tanh(x @ w) @ w.T)[:, 0] + w[ROWS, 1])

    return jax.value_and_grad(loss)(jnp.cos(jnp.arange(48.0)).reshape(12, 4))


PROGRAMS = [
    trained,
    lambda x: (x.T @ x, x @ x.T, x.sum(0), x.max(), x.argmin(0)),
    lambda x: (x.reshape(2, 4, 12), x.reshape(96), x.reshape(12, 8), x.reshape(4, 2, 3, 4)),
    lambda x: (x[1:, ::2], x[::-1], jnp.pad(x, ((0, 0), (1, 2))), jnp.roll(x, 1, 0)),
    lambda x: (x[ROWS], x.at[ROWS // 2].add(x), jnp.ones((3, 12)).at[ROWS % 3].max(x)),
    lambda x: (jnp.sort(x), jnp.cumsum(x, 0), lax.top_k(x, 2), jnp.fft.rfft(x)),
    lambda x: lax.scan(lambda h, w: (jnp.tanh(h * w + x), h), jnp.zeros_like(X), jnp.arange(3.0)),
    lambda x: lax.cond(x.sum() > 0, lambda: x * 2, lambda: jnp.ones_like(X)),
    lambda x: jax.grad(lambda w: jnp.sin(lax.conv(x.reshape(8, 2, 6), w, (1,), "SAME")).sum())(
        jnp.ones((4, 2, 3))
    ),
    lambda x: jnp.linalg.solve(x[:, :9].reshape(8, 3, 3) + 4 * jnp.eye(3), x[:, 9:, None]),
    lambda x: x + jax.random.normal(jax.random.key(0), x.shape),
]


@pytest.mark.parametrize("spec", [P("x"), P(None, "y"), P("y", "x"), P(("y", "x"))])
@pytest.mark.parametrize("by_copies", [False, True])
@pytest.mark.parametrize("program", PROGRAMS)
def test_sharded_programs_agree_with_one_device(program, by_copies, spec):
    mesh = mesh_of((2, 2))

    def sharded(x):
        # One part that is written by hand makes every device run a copy of all the rest.
        by_hand = jax.shard_map(lambda x: x, mesh=mesh, in_specs=spec, out_specs=spec)
        return program(by_hand(x) if by_copies else x)

    found = jax.jit(sharded)(jax.device_put(X, NamedSharding(mesh, spec)))
    for ours, theirs in zip(*map(jax.tree.leaves, (found, jax.jit(program)(X))), strict=True):
        for shard in ours.addressable_shards:
            np.testing.assert_allclose(shard.data, np.asarray(theirs)[shard.index], 1e-5, 1e-5)


def test_shardings_flow_to_the_results():
    rows = NamedSharding(mesh_of((4,)), P("x"))
    x = jax.device_put(X, rows)
    product, total = jax.jit(lambda x: (jnp.tanh(x @ X.T), x.sum(0)))(x)
    assert product.sharding.is_equivalent_to(rows, 2)
    assert total.sharding.is_fully_replicated


def test_devices_in_another_order():
    mesh = Mesh(np.array(jax.devices())[[2, 0, 3, 1]], "x")
    y = jax.jit(lambda x: x[::-1], out_shardings=NamedSharding(mesh, P("x")))(
        jax.device_put(X, NamedSharding(mesh, P("x")))
    )
    first = next(shard for shard in y.addressable_shards if shard.device == jax.devices()[2])
    np.testing.assert_array_equal(first.data, X[:-3:-1])


def test_some_axes_may_stay_automatic():
    mesh = mesh_of((2, 2))
    copy = jax.shard_map(
        lambda x: lax.psum(x.T @ x, "x"),
        mesh=mesh,
        in_specs=P("x"),
        out_specs=P(),
        axis_names={"x"},
    )
    found = jax.jit(copy)(jax.device_put(X, NamedSharding(mesh, P("x", "y"))))
    np.testing.assert_allclose(found, X.T @ X, 1e-5, 1e-5)


def test_shards_are_donated():
    x = jax.device_put(jnp.array(X) + 0, NamedSharding(mesh_of((4,)), P("x"))) + 0
    addresses = [shard.data.unsafe_buffer_pointer() for shard in x.addressable_shards]
    step = jax.shard_map(
        lambda x: x + lax.psum(x.sum(), "x"),
        mesh=x.sharding.mesh,
        in_specs=P("x"),
        out_specs=P("x"),
    )
    y = jax.jit(step, donate_argnums=0)(x)
    assert x.is_deleted()
    assert [shard.data.unsafe_buffer_pointer() for shard in y.addressable_shards] == addresses


def test_an_effect_outside_the_copies_happens_once():
    seen, mesh = [], mesh_of((4,))

    def copy(x):
        jax.debug.callback(lambda own: seen.append(int(own)), lax.axis_index("x"))
        return x

    def whole(x):
        x = jax.shard_map(copy, mesh=mesh, in_specs=P("x"), out_specs=P("x"))(x)
        return io_callback(lambda x: seen.append(x.size) or 2 * x, x, x)

    np.testing.assert_array_equal(jax.jit(whole)(X), 2 * X)
    assert sorted(seen) == [0, 1, 2, 3, 96]


@pytest.mark.parametrize("waits", ["in a collective", "in a loop"])
def test_an_error_on_one_device_ends_the_others(waits):
    def check(own):
        if own == 2:
            raise KeyError("the third")
        return own

    def copy(x):
        own = jax.pure_callback(check, x, lax.axis_index("i"))
        if waits == "in a loop":
            own = lax.while_loop(lambda n: n >= 0, lambda n: n * x % 7, own)
        return lax.psum(own, "i")

    with pytest.raises(jax.errors.JaxRuntimeError, match="the third"):
        jax.pmap(copy, "i")(np.ones(4, np.int32))


def test_a_collective_that_a_device_skips_is_an_error():
    def copy(x):
        return lax.cond(x > 0, lambda: lax.psum(x, "i") + x, lambda: x)

    with pytest.raises(jax.errors.JaxRuntimeError, match="device 0 does not take part"):
        jax.pmap(copy, "i")(np.arange(4))


def test_threads_share_a_program_for_several_devices():
    total, found = jax.pmap(lambda x: lax.psum(x, "i"), "i"), {}

    def call(n):
        found[n] = {int(total(np.full(4, n))[3]) for _ in range(50)}

    threads = [threading.Thread(target=call, args=[n]) for n in range(3)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert found == {0: {0}, 1: {4}, 2: {8}}


def test_replicas_and_every_other_collective():
    from jax._src import compiler

    text = """
    func.func @main(%x: tensor<2xi32>) -> (tensor<2xi32>, tensor<2xi32>, tensor<ui32>) {
      %0 = "stablehlo.collective_broadcast"(%x) {replica_groups = dense<[[2, 1]]> : tensor<1x2xi64>}
        : (tensor<2xi32>) -> tensor<2xi32>
      %1 = "stablehlo.all_reduce"(%x) ({
      ^bb0(%a: tensor<i32>, %b: tensor<i32>):
        %twice = stablehlo.add %a, %a : tensor<i32>
        %c = stablehlo.add %twice, %b : tensor<i32>
        stablehlo.return %c : tensor<i32>
      }) {replica_groups = dense<> : tensor<0x0xi64>} : (tensor<2xi32>) -> tensor<2xi32>
      %2 = stablehlo.replica_id : tensor<ui32>
      return %0, %1, %2 : tensor<2xi32>, tensor<2xi32>, tensor<ui32>
    }"""
    devices, options = jax.devices(), compiler.get_compile_options(num_replicas=4, num_partitions=1)
    loaded = devices[0].client.compile_and_load(text, devices, options)
    x = jax.device_put(np.int32([1, 0, 2, 0, 3, 0, 4, 1]), NamedSharding(mesh_of((4,)), P("x")))
    results = loaded.execute_sharded([x]).disassemble_into_single_device_arrays()
    assert [[shard.tolist() for shard in result] for result in results] == [
        [[0, 0], [3, 0], [3, 0], [0, 0]],
        [[26, 1]] * 4,
        [0, 1, 2, 3],
    ]


def test_debugging_sees_blocks():
    shardings, blocks = [], []

    def program(x):
        jax.debug.inspect_array_sharding(x.T + 1, callback=shardings.append)
        jax.debug.callback(lambda block: blocks.append(block.tolist()), x, partitioned=True)

    mesh = mesh_of((4,))
    jax.jit(program)(jax.device_put(X, NamedSharding(mesh, P("x"))))
    jax.effects_barrier()
    assert [own.shard_shape((12, 8)) for own in shardings] == [(12, 2)]
    assert sorted(blocks) == sorted(X.reshape(4, 2, 12).tolist())

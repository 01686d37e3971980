"""Jobs of two processes on this machine, under the `mpirun` of the `mpich` package."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

LAUNCHER = Path(sys.executable).with_name("mpirun")
EXAMPLE = Path(__file__).parents[2] / "examples/distributed/data_parallel.py"
JOIN = """
import os, sys, jax, jax.numpy as jnp, numpy as np
from jax import P, lax
rank, address = int(os.environ["PMI_RANK"]), sys.argv[-1]
options = {"coordinator_bind_address": address, "shutdown_timeout_seconds": 2}
jax.distributed.initialize(address, 2, rank, **options)
"""

pytestmark = pytest.mark.skipif(not LAUNCHER.exists(), reason="needs the `mpi` extra")


def run(*command, devices):
    variables = os.environ | {"JAX_PLATFORMS": "hlolift", "JAX_NUM_CPU_DEVICES": str(devices)}
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)


def job(*words, devices=2):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    return run(LAUNCHER, "-n", "2", sys.executable, *words, address, devices=devices)


def test_the_example_gets_the_loss_of_one_process():
    outcomes = run(sys.executable, EXAMPLE, devices=1), job(EXAMPLE, "--coordinator", devices=1)
    assert [own.returncode for own in outcomes] == [0, 0], outcomes
    one, two = ([float(line.split()[-1]) for line in own.stdout.splitlines()] for own in outcomes)
    assert len(one) == 5 and one[-1] < one[0]
    assert two == pytest.approx(one, abs=1e-5)


def test_collectives_cross_processes():
    program = """
from jax.experimental import multihost_utils
assert (jax.device_count(), jax.local_device_count(), jax.process_index()) == (4, 2, rank)
whole = np.random.default_rng(0).normal(size=(4, 100_000)).astype(np.float32)
own = whole[2 * rank :][:2]
ring = [(n, (n + 1) % 4) for n in range(4)]
total, turned = jax.pmap(lambda x: (lax.psum(x, "i"), lax.ppermute(x, "i", ring)), "i")(own)
assert (np.asarray(total) == whole[0] + whole[1] + whole[2] + whole[3]).all()
assert (np.asarray(turned) == np.roll(whole, 1, 0)[2 * rank :][:2]).all()
assert (multihost_utils.process_allgather(own, tiled=True) == whole).all()
assert multihost_utils.broadcast_one_to_all(np.int32(7 + rank)) == 7

mesh = jax.sharding.Mesh(jax.devices(), ("i",))
rows = jax.make_array_from_process_local_data(jax.NamedSharding(mesh, P("i")), own)
specs = {"mesh": mesh, "in_specs": P("i"), "out_specs": P(None, "i")}
swap = jax.shard_map(lambda x: lax.all_to_all(x, "i", 1, 0, tiled=True), **specs)
assert (multihost_utils.process_allgather(jax.jit(swap)(rows), tiled=True) == whole).all()
gram = jax.jit(lambda x: jnp.sort(x @ x.T, 0), out_shardings=jax.NamedSharding(mesh, P()))(rows)
np.testing.assert_allclose(gram, np.sort(whole @ whole.T, 0), atol=0.2)
print("done")
"""
    outcome = job("-c", JOIN + program)
    assert (outcome.returncode, outcome.stdout.count("done")) == (0, 2), outcome.stderr


@pytest.mark.parametrize("end", ["os.kill(os.getpid(), 9)", "1 / 0", "sys.exit()"])
@pytest.mark.parametrize("rank", [0, 1])
def test_a_peer_that_dies_ends_the_job(end, rank):
    program = f"""
total = jax.pmap(lambda x: lax.psum(x, "i"), "i")
total(np.ones(1))
if rank == {rank}:
    {end}
total(np.ones(1))
print("went", "on")
"""
    outcome = job("-c", JOIN + program, devices=1)
    assert outcome.returncode != 0
    assert "went on" not in outcome.stdout
    assert "kill" in end or f"rank {rank} has failed or ended" in outcome.stderr

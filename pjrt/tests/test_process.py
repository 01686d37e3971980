"""The package in a process that forks, rewrites its files, or has not asked for hlolift."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import hlolift
import numpy as np
import pytest

PRODUCT = """func.func @main(%x: tensor<?x512xf32>, %w: tensor<512x512xf32>) -> tensor<?x512xf32> {
  %y = stablehlo.dot %x, %w : (tensor<?x512xf32>, tensor<512x512xf32>) -> tensor<?x512xf32>
  return %y : tensor<?x512xf32>
}"""


def start(program: str, *words: object, platforms: str = "") -> subprocess.Popen[str]:
    command = [sys.executable, "-W", "ignore", "-c", program, *map(str, words)]
    variables, pipe = (
        os.environ | {"JAX_PLATFORMS": platforms, "JAX_NUM_CPU_DEVICES": "1"},
        subprocess.PIPE,
    )
    return subprocess.Popen(command, env=variables, stdout=pipe, stderr=pipe, text=True)


def printed(child: subprocess.Popen[str]) -> str:
    try:
        output, errors = child.communicate(timeout=120)
    finally:
        child.kill()
    assert child.returncode == 0, errors
    return output


@pytest.mark.parametrize("form", ["stored", "compressed", "array"])
def test_weights_outlive_their_source(tmp_path: Path, form: str) -> None:
    path, file, w = tmp_path / "model.mlir", tmp_path / "w.npz", np.ones((512, 512), np.float32)
    path.write_text(PRODUCT)
    (np.savez_compressed if form == "compressed" else np.savez)(file, w=w)
    model = hlolift.load(path, {"w": w} if form == "array" else file)
    for rows in [1, 40]:
        w[:] = rows + 1
        file.write_bytes(b"")
        assert (model(np.ones((rows, 512), np.float32))[0] == 512).all()


def test_a_child_refuses_variables_that_were_being_updated(tmp_path: Path) -> None:
    (tmp_path / "model.mlir").write_text("""func.func @main(%x: tensor<f32>) -> tensor<1xf32> {
      %shape = "tf.Const"() {value = dense<1> : tensor<1xi32>} : () -> tensor<1xi32>
      %draw = "tf.RandomUniform"(%shape) {seed = 1 : i64} : (tensor<1xi32>) -> tensor<1xf32>
      %y = stablehlo.while(%v = %x) : tensor<f32> cond {
        %c = stablehlo.compare EQ, %v, %v : (tensor<f32>, tensor<f32>) -> tensor<i1>
        stablehlo.return %c : tensor<i1>
      } do {
        %n = stablehlo.cosine %v : tensor<f32>
        stablehlo.return %n : tensor<f32>
      }
      %last = stablehlo.reshape %y : (tensor<f32>) -> tensor<1xf32>
      %sum = stablehlo.add %draw, %last : tensor<1xf32>
      return %sum : tensor<1xf32>
    }""")
    program = """
import hlolift, math, os, signal, sys, threading, time
model = hlolift.load(sys.argv[1])
def call_in_child():
    if os.fork() == 0:
        signal.alarm(30)
        try:
            print(model(math.nan)[0], flush=True)
        except hlolift.Error as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()
model(math.nan)
call_in_child()
threading.Thread(target=model, args=[1.0], daemon=True).start()
spent = time.process_time()
while time.process_time() < spent + 0.2:
    time.sleep(0.05)
call_in_child()
os._exit(0)
"""
    idle, busy = printed(start(program, tmp_path / "model.mlir")).splitlines()
    assert idle == "[nan]"
    assert "forked while another thread" in busy


ASK = """
print(jax.numpy.ones(2).sum(), jax.default_backend())
try:
    jax.devices("hlolift")
except RuntimeError as error:
    print(error)
"""


@pytest.mark.parametrize(
    "change",
    ["jax.__version__ = '0.4.38'", "jax.__version__ = '1.0.0'", "del jax._src.lib._profiler"],
)
def test_another_jax_keeps_its_cpu(change: str) -> None:
    works, refusal = printed(start(f"import jax; {change}{ASK}")).splitlines()
    assert works == "2.0 cpu"
    assert "hlolift is made for jax>=" in refusal


def test_distributed_jax_keeps_its_cpu() -> None:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    program = f"""
import jax, sys
jax.distributed.initialize("{address}", 2, int(sys.argv[1]), coordinator_bind_address="{address}")
print(jax.device_count(), "devices"){ASK}"""
    for output in map(printed, [start(program, number) for number in range(2)]):
        assert "2 devices\n2.0 cpu\n" in output
        assert "JAX_PLATFORMS must name hlolift" in output


def test_profiles_and_restarts_do_not_abort() -> None:
    program = """
import jax, jax.extend
x = jax.jit(lambda x: x + 1)(jax.numpy.ones(3))
assert jax.profiler.device_memory_profile()
jax.extend.backend.clear_backends()
print(jax.numpy.ones(2).sum(), jax.devices()[0].device_kind)
"""
    assert printed(start(program, platforms="hlolift")) == "2.0 hlolift\n"

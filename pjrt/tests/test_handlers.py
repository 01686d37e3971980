"""`jax.ffi`, with handlers that are built against XLA's headers."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import jax
import numpy as np
import pytest

X = np.arange(6, dtype=np.float32).reshape(2, 3)

pytestmark = pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")


@pytest.fixture(scope="module", autouse=True)
def handlers(tmp_path_factory):
    built, source = (
        tmp_path_factory.mktemp("ffi") / "handlers.so",
        Path(__file__).with_name("handlers.cc"),
    )
    flags = ["-std=c++17", "-shared", "-fPIC", "-w", "-I", jax.ffi.include_dir()]
    subprocess.run(["c++", *flags, source, "-o", built], check=True)
    library = ctypes.CDLL(str(built))
    for name in ["scale", "poke"]:
        jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(library[name]), platform="cpu")


def scale(x, factor):
    results = [jax.ShapeDtypeStruct(x.shape, x.dtype), jax.ShapeDtypeStruct((), np.int32)]
    call = jax.ffi.ffi_call("scale", results, vmap_method="sequential")
    return call(x, factor=np.float32(factor), offsets=np.int32([1, 2, 3]), word="this")


def test_operands_attributes_and_results():
    y, rank = jax.jit(lambda x: scale(x + 1, 2))(X)
    assert (y.tolist(), rank) == (((X + 1) * 2 + [1, 2, 3]).tolist(), 2)
    y, ranks = jax.vmap(lambda x: scale(x, 3))(X)
    assert (y.tolist(), ranks.tolist()) == ((X * 3 + [1, 2, 3]).tolist(), [1, 1])


def test_a_handlers_error_is_raised():
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"INVALID_ARGUMENT.*no factor for this"):
        scale(X, 0)


@pytest.mark.parametrize(("layout", "place"), [((0, 1), (0, 1)), ((1, 0), (1, 0))])
def test_aliases_and_layouts(layout, place):
    poke = jax.ffi.ffi_call(
        "poke", X, input_output_aliases={0: 0}, input_layouts=[layout], output_layouts=layout
    )
    x, expected = jax.numpy.array(X), X.copy()
    expected[place] = -1
    assert (poke(x).tolist(), x.tolist()) == (expected.tolist(), X.tolist())

"""What a model says of its arguments and results, and the forms that an argument may take."""

import gc
import sys
import weakref
from pathlib import Path
from types import FrameType

import hlolift
import jax
import ml_dtypes
import numpy as np
import pytest


def identity(element: str) -> hlolift.Model:
    text = "func.func @main(%x: tensor<?xT>) -> tensor<?xT> { return %x : tensor<?xT> }"
    return hlolift.load(text.replace("T", element).encode())


class OnlyDLPack:
    def __init__(self, array: np.ndarray) -> None:
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_ports_have_names_dtypes_and_shapes() -> None:
    text = b"""func.func @main(
        %ids: tensor<?x?xi64> {hlolift.sizes = ["batch", "2*half"]}, %w: tensor<3xf32>,
        %x: tensor<?x3xbf16>, %any: tensor<*xf32>
      ) -> (tensor<?x?xi64> {hlolift.name = "same", hlolift.sizes = ["batch", "?"]},
            tensor<3xf32>) {
      return %ids, %w : tensor<?x?xi64>, tensor<3xf32>
    }"""
    model = hlolift.load(text, {"w": np.ones(3, np.float32)})
    assert model.inputs == (
        ("ids", np.int64, ("batch", "2*half")),
        ("x", ml_dtypes.bfloat16, ("x_0", 3)),
        ("any", np.float32, None),
    )
    assert model.outputs == (("same", np.int64, ("batch", None)), ("out1", np.float32, (3,)))
    assert repr(model) == (
        "<hlolift.Model (ids: int64[batch, 2*half], x: bfloat16[x_0, 3], any: float32[...])"
        " -> (same: int64[batch, ?], out1: float32[3])>"
    )


def test_the_results_of_an_export_have_named_sizes() -> None:
    model = hlolift.load(Path(__file__).parents[2] / "tests/data/open/step.jaxexport")
    assert [port.shape for port in model.inputs] == [("b", 1), ("b", "n", 4)]
    assert [port.shape for port in model.outputs] == [("b", 1, 4), ("b", "n + 1", 4)]


@pytest.mark.parametrize("form", [bytes, bytearray, memoryview])
def test_a_model_owns_the_bytes_it_was_read_from(form: type) -> None:
    text = bytearray(b"func.func @f(%x: tensor<?xi8>) -> tensor<?xi8> { return %x : tensor<?xi8> }")
    model = hlolift.load(form(text), entry="f")
    text[:] = bytes(len(text))
    with pytest.raises(hlolift.Error, match=r"(?s)wrong shape.*<bytes>.*func\.func @f"):
        model([[1]])
    assert model([4])[0].tolist() == [4]


def test_bytes_that_are_no_model_are_refused() -> None:
    with pytest.raises(hlolift.Error, match="<bytes>: the file is empty"):
        hlolift.load(b"")


INTEGERS = [np.dtype(f"{kind}{width}") for kind in "iu" for width in (1, 2, 4, 8)]


@pytest.mark.parametrize("declared", INTEGERS)
def test_integers_change_width_if_every_value_fits(declared: np.dtype) -> None:
    model = identity(f"{'ui' if declared.kind == 'u' else 'i'}{8 * declared.itemsize}")
    ours = np.iinfo(declared)
    for given in INTEGERS:
        theirs = np.iinfo(given)
        least, greatest = max(ours.min, theirs.min), min(ours.max, theirs.max)
        (result,) = model(np.array([least, 1, greatest], given))
        assert (result.dtype, result.tolist()) == (declared, [least, 1, greatest])
        assert model(np.array([], given))[0].shape == (0,)
        for beyond in {least - 1, greatest + 1, theirs.min, theirs.max}:
            if theirs.min <= beyond <= theirs.max and not least <= beyond <= greatest:
                with pytest.raises(
                    hlolift.Error, match=f"{declared} holds for `x`, found {beyond}"
                ):
                    model(np.array([0, beyond], given))


def test_integers_become_narrow_ones() -> None:
    assert identity("i4")(np.array([-8, 7]))[0].astype(int).tolist() == [-8, 7]
    with pytest.raises(hlolift.Error, match="found 8"):
        identity("i4")(np.array([-8, 8]))


@pytest.mark.parametrize(("element", "given"), [("i32", "f4"), ("f32", "i4"), ("i8", "?")])
def test_no_other_dtype_is_converted(element: str, given: str) -> None:
    model = identity(element)
    for _ in range(2):
        with pytest.raises(hlolift.Error, match=r"`x`.*wrong element type"):
            model(np.ones(2, given))
        model([1])


def test_any_byte_but_zero_is_true() -> None:
    for raw in [0, 1], [0, 7]:
        (result,) = identity("i1")(np.array(raw, np.uint8).view(bool))
        assert result.view(np.uint8).tolist() == [0, 1]


def test_dlpack_crosses_without_a_copy() -> None:
    x = np.arange(6, dtype=np.int32)
    assert identity("i32")(OnlyDLPack(x))[0].tolist() == x.tolist()
    assert identity("i64")(OnlyDLPack(x[::2]))[0].tolist() == [0, 2, 4]
    assert np.shares_memory(hlolift._arrays.conformed(OnlyDLPack(x), "int32", "x"), x)


@pytest.mark.parametrize("platform", ["cpu", "hlolift"])
def test_jax_arrays_are_arguments(platform: str) -> None:
    x = jax.device_put(np.array([1.5, -2], ml_dtypes.bfloat16), jax.devices(platform)[0])
    assert identity("bf16")(x)[0].astype(float).tolist() == [1.5, -2]


def test_a_warm_call_runs_no_python_and_keeps_no_argument() -> None:
    model, x, called = identity("f32"), np.ones(3, np.float32), []
    model(x)

    def note(frame: FrameType, event: str, _: object) -> None:
        if event == "call":
            called.append(frame.f_code.co_name)

    gc.disable()
    sys.setprofile(note)
    results = model(x), model(x=x)
    sys.setprofile(None)
    gc.enable()
    assert called == []
    argument = weakref.ref(x)
    del x
    assert argument() is None
    assert [own.out0.tolist() for own in results] == [[1, 1, 1]] * 2

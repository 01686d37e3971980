"""A whole-program tensor compiler for CPUs.

`load` turns a model's file into a function of NumPy arrays. With `JAX_PLATFORMS=hlolift`, JAX
compiles and runs its programs here too.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._native import Error
from ._results import Results, results_type

__all__ = ["Error", "Model", "Results", "load"]

_Path = str | os.PathLike[str]


class Model:
    """A model from `load`. It is compiled on its first call with each set of shapes.

    Calls release the GIL, and any number of threads may make them at once. A model that assigns
    variables keeps them from call to call, and takes its calls one at a time.
    """

    def __init__(self, native: _native.Model) -> None:
        self._native = native
        self._declared = native.arguments
        self._results = tuple(native.results)

    @property
    def arguments(self) -> tuple[str, ...]:
        """The names of the parameters that are not weights, in their order."""
        return tuple(name for name, _ in self._declared)

    @property
    def results(self) -> tuple[str, ...]:
        """The names of the results that the model declares. One without a name is `outN`."""
        return results_type(self._results, len(self._results))._names

    def __call__(self, /, *positional: ArrayLike, **named: ArrayLike) -> Results:
        """Runs the model, and returns a tuple of its results that also answers to their names.

        An array must have the dtype that the model declares. Lists and numbers are given it.
        """
        rest = self.arguments[len(positional) :]
        if len(positional) > len(self._declared) or sorted(named) != sorted(rest):
            found = ", ".join([f"{len(positional)} by position", *named])
            raise TypeError(f"expected the arguments ({', '.join(self.arguments)}), found {found}")
        values = [*positional, *(named[name] for name in rest)]
        pairs = zip(values, self._declared, strict=True)
        outputs = self._native.call([_exported(value, dtype) for value, (_, dtype) in pairs])
        return results_type(self._results, len(outputs))(*map(_imported, outputs))


def load(
    path: _Path,
    weights: _Path | Sequence[_Path] | Mapping[str, ArrayLike] = (),
    *,
    entry: str | None = None,
    feeds: Sequence[str] = (),
    fetches: Sequence[str] = (),
    libraries: Sequence[_Path] = (),
    threads: int | None = None,
    fast_math: bool = False,
    exact_contractions: bool = False,
    unchecked: bool = False,
    seed: int | None = None,
) -> Model:
    """Reads a model in any format that hlolift knows, or raises `Error`.

    `weights` are the arguments that stay fixed: tensor files, or arrays by name or as `argN`.
    `entry` names a function or a SavedModel's signature. The rest are as on the command line.
    """
    if seed is not None and not 0 <= seed < 2**64:
        raise Error(f"expected a seed from 0 to 2**64 - 1, found {seed}")
    files: Sequence[_Path] = ()
    arrays: Mapping[str, ArrayLike] = {}
    if isinstance(weights, Mapping):
        arrays = weights
    else:
        files = [weights] if isinstance(weights, str | os.PathLike) else weights
    settings = {
        "weight_files": files,
        "weights": [(name, _exported(array, None)) for name, array in arrays.items()],
        "entry": entry,
        "feeds": feeds,
        "fetches": fetches,
        "libraries": libraries,
        "threads": threads,
        "fast_math": fast_math,
        "exact_contractions": exact_contractions,
        "unchecked": unchecked,
        "seed": seed,
    }
    return Model(_native.Model(path, settings))


def _dtype(name: str) -> np.dtype[Any]:
    if name not in np.sctypeDict:
        # Importing it teaches NumPy the names of bfloat16 and the narrow types.
        import ml_dtypes  # noqa: F401
    return np.dtype(name)


def _exported(value: ArrayLike, dtype: str | None) -> tuple[str, Sequence[int], NDArray[np.uint8]]:
    is_typed = dtype is None or hasattr(value, "dtype")
    array = np.asarray(value, None if is_typed else _dtype(str(dtype)))
    if array.dtype.kind not in "biufcV":
        raise TypeError(f"hlolift has no element type {array.dtype.name}")
    is_whole = array.dtype.kind in "biu"
    if not is_typed and is_whole and not np.array_equal(array, np.asarray(value, object)):
        raise Error(f"expected numbers that {array.dtype.name} holds exactly")
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder())
    return array.dtype.name, array.shape, array.ravel().view(np.uint8)


class _Memory:
    """Shows a result's bytes to NumPy, which keeps this object for as long as it uses them."""

    def __init__(self, owner: _native.Output, address: int, size: int) -> None:
        self._owner = owner
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size,),
            "data": (address, False),
        }


def _imported(output: _native.Output) -> NDArray[Any]:
    name, shape, address, size = output.describe()
    return np.asarray(_Memory(output, address, size)).view(_dtype(name)).reshape(shape)

"""Loading a model, and what it says of itself. Its calls are made in the native module."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _native
from ._native import Error
from ._results import result_keys
from ._state import State
from ._variables import Signatures, Variables

Path = str | os.PathLike[str]
Contents = bytes | bytearray | memoryview


class Port(NamedTuple):
    """An argument or a result. Whatever the model does not declare is `None`."""

    name: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | str | None, ...] | None
    """An open size is its name, or a formula such as `2*batch`."""


class Model(_native.Model):
    """A model from `load`. Its first call compiles it.

    A call takes arrays by position or by name, and returns a tuple of NumPy arrays that also
    answers to the names of the results. An array must have the declared dtype, or be of integers
    that fit it. Lists and numbers are given that dtype.

    Calls release the GIL, and any number of threads may make them at once. A model that assigns
    variables keeps them from call to call, and takes its calls one at a time.
    """

    __module__ = "hlolift"

    @property
    def arguments(self) -> tuple[str, ...]:
        """The names of the parameters that are not weights, in their order."""
        return tuple(str(name) for name, _, _ in self._ports()[0])

    @property
    def results(self) -> tuple[str, ...]:
        """The names of the results that the model declares. One without a name is `outN`."""
        return result_keys([name for name, _, _ in self._ports()[1]])

    @property
    def inputs(self) -> tuple[Port, ...]:
        """The name, dtype and shape of each of `arguments`."""
        return tuple(map(_port, self.arguments, self._ports()[0]))

    @property
    def outputs(self) -> tuple[Port, ...]:
        """The name, dtype and shape of each of `results`."""
        return tuple(map(_port, self.results, self._ports()[1]))

    @property
    def weights(self) -> tuple[str, ...]:
        """The names of the weights of floats, any of which `load` can take in `grad`."""
        return tuple(self._weight_names())

    def starting_values(self) -> dict[str, NDArray[Any]]:
        """Copies of the weights that `grad` has made arguments. A call may leave those out."""
        return dict(self._starting_values())

    @property
    def signatures(self) -> Signatures:
        """A model for each signature of the file. They all share this one's `variables`."""
        return Signatures(self, self._loaded)

    @property
    def variables(self) -> Variables:
        """The present values of the variables, to read, set, save and restore."""
        return Variables(self)

    @cached_property
    def _loaded(self) -> dict[str, "Model"]:
        return {}

    def state(self, values: Mapping[str, object] | None = None) -> State:
        """What `step` keeps for one conversation. It starts as zeros, but for these `values`.

        It holds the arguments that are donated, and those with `past` in their names where a
        result has `present`.
        """
        state = State(self)
        for name, value in (values or {}).items():
            state[name] = value
        return state

    def __repr__(self) -> str:
        def listed(names: Sequence[str], ports: Sequence["_native.Described"]) -> str:
            return ", ".join(map(_port_text, names, ports))

        inputs, outputs = map(listed, (self.arguments, self.results), self._ports())
        return f"<hlolift.Model ({inputs}) -> ({outputs})>"

    def __reduce__(self) -> tuple[object, ...]:
        added = {name: value for name, value in vars(self).items() if name != "_loaded"}
        return type(self), self._pickled(), added or None


def _port(name: str, described: "_native.Described") -> Port:
    _, element, sizes = described
    dtype = None if element is None else _arrays.dtype(element)
    return Port(name, dtype, None if sizes is None else tuple(sizes))


def _port_text(name: str, described: "_native.Described") -> str:
    _, element, sizes = described
    shape = "..." if sizes is None else ", ".join("?" if n is None else str(n) for n in sizes)
    return f"{name}: {element or '?'}[{shape}]"


def load(
    path: Path | Contents,
    weights: Path | Sequence[Path] | Mapping[str, object] = (),
    *,
    entry: str | None = None,
    feeds: Sequence[str] = (),
    fetches: Sequence[str] = (),
    libraries: Sequence[Path] = (),
    donate: Mapping[str, str] | None = None,
    grad: str | Sequence[str] = (),
    cotangents: str | Sequence[str] = (),
    threads: int | None = None,
    fast_math: bool = False,
    exact_contractions: bool = False,
    unchecked: bool = False,
    seed: int | None = None,
) -> Model:
    """Reads a model's file or bytes, in any format that hlolift knows, or raises `Error`.

    `weights` are the arguments that stay fixed: tensor files, or arrays by name or as `argN`.
    `entry` names a function or a SavedModel's signature. `donate` gives, for some arguments, the
    result that takes its place in a `Model.state`. `grad` names arguments and weights whose
    gradients follow the results: those of the sum of the first result, or else of the results
    in `cotangents`, each of which gets an argument. The rest are as on the command line.
    """
    if seed is not None and not 0 <= seed < 2**64:
        raise Error(f"expected a seed from 0 to 2**64 - 1, found {seed}")
    data: dict[str, object] = {"files": []}
    if isinstance(path, Contents):
        view = memoryview(path)
        data["files"], path = [("", view if view.c_contiguous else view.tobytes())], ""
    if isinstance(weights, Mapping):
        data["arrays"] = list(weights.items())
    else:
        data["weight_files"] = [weights] if isinstance(weights, str | os.PathLike) else weights
    settings = {
        "path": os.fsdecode(path),
        "entry": entry,
        "feeds": feeds,
        "fetches": fetches,
        "libraries": libraries,
        "donate": list((donate or {}).items()),
        "grad": [grad] if isinstance(grad, str) else list(grad),
        "cotangents": [cotangents] if isinstance(cotangents, str) else list(cotangents),
        "threads": threads,
        "fast_math": fast_math,
        "exact_contractions": exact_contractions,
        "unchecked": unchecked,
        "seed": seed,
    }
    return Model(settings, data)

"""What the signatures of a model share."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from ._native import Error

if TYPE_CHECKING:
    from ._model import Model


class Signatures(Mapping[str, "Model"]):
    """A model for each signature of a file. What one assigns to a variable, the others read."""

    def __init__(self, model: "Model", loaded: dict[str, "Model"]) -> None:
        self._model, self._names, self._loaded = model, model._signature_names(), loaded

    def __getitem__(self, name: str) -> "Model":
        if name not in self:
            raise KeyError(f"there is no signature {name!r}; the model has {self._names}")
        if name == self._model._entry:
            return self._model
        if name not in self._loaded:
            sibling = type(self._model)(*self._model._signature(name))
            self._loaded.setdefault(name, sibling)
        return self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class Variables(Mapping[str, NDArray[Any]]):
    """The variables of all of a model's signatures, by name. Reading or setting one copies it."""

    def __init__(self, model: "Model") -> None:
        # Each signature brings the variables that it uses.
        signatures = model.signatures
        for name in signatures:
            with contextlib.suppress(Error):
                signatures[name]
        self._shared = model._variables
        self._names = dict.fromkeys(self._shared.names())

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self:
            raise KeyError(f"there is no variable {name!r}")
        return self._shared.get(name)

    def __setitem__(self, name: str, value: object) -> None:
        self._shared.set(name, value)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes them all to a `.safetensors` file, which appears whole or not at all."""
        self._shared.save(path)

    def restore(self, path: str | os.PathLike[str]) -> None:
        """Reads them all from such a file. If it has other names or types, none changes."""
        self._shared.restore(path)

"""What a conversation with a model keeps from step to step."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

from numpy.typing import NDArray

from . import _native


class State(_native.State, Mapping[str, NDArray[Any]]):
    """The arguments that `Model.step` keeps, by name. `Model.state` makes one.

    Reading or setting one copies it, so a step never writes to an array of the caller's.
    """

    __module__ = "hlolift"

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self:
            raise KeyError(f"the state holds no {name!r}: it has {self._names}")
        return self._get(name)

    def __setitem__(self, name: str, value: object) -> None:
        self._set(name, value)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def copy(self) -> Self:
        """A fork, which goes on from here on its own."""
        return type(self)(self)

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __reduce__(self) -> tuple[object, ...]:
        raise TypeError("pickle dict(state), and restore it with model.state(values)")

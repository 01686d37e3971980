"""What a call returns: a tuple that also answers to the names of the results."""

from collections import namedtuple
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, SupportsIndex, overload

from numpy.typing import NDArray


class Results(tuple[NDArray[Any], ...]):
    """`results["scores"]` works for any name, and `results.scores` for an identifier."""

    __slots__ = ()
    _names: ClassVar[tuple[str, ...]] = ()

    @overload
    def __getitem__(self, key: SupportsIndex | str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, key: slice) -> tuple[NDArray[Any], ...]: ...
    def __getitem__(self, key: SupportsIndex | str | slice) -> object:
        if isinstance(key, str):
            if key not in self._names:
                raise KeyError(f"no result is called {key!r}; the model has {self._names}")
            key = self._names.index(key)
        return super().__getitem__(key)

    def _asdict(self) -> dict[str, NDArray[Any]]:
        return dict(zip(self._names, self, strict=True))

    def __reduce__(self) -> tuple[object, ...]:
        return _restored, (self._names, tuple(self))

    if TYPE_CHECKING:

        def __new__(cls, *values: NDArray[Any]) -> "Results": ...
        def __getattr__(self, name: str) -> NDArray[Any]: ...


def result_keys(names: Sequence[str | None]) -> tuple[str, ...]:
    """A result without a name is `outN`."""
    keys: list[str] = []
    for number, name in enumerate(names):
        key = f"out{number}"
        while name is None and key in names:
            key += "_"
        keys.append(name or key)
    return tuple(keys)


@lru_cache(maxsize=256)
def results_type(names: tuple[str | None, ...], count: int) -> type[Results]:
    """It is a named tuple too, since JAX and others look into no other kind of tuple."""
    keys = result_keys([*names, *[None] * (count - len(names))])
    fields: Callable[..., type] = namedtuple
    bases = (Results, fields("Results", keys, rename=True))
    return type("Results", bases, {"__slots__": (), "_names": keys})


def _restored(names: tuple[str, ...], values: Sequence[NDArray[Any]]) -> Results:
    return results_type(names, len(names))(*values)

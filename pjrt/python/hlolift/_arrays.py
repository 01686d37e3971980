"""The native module asks here about any value that is not a dense array of the declared type."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._native import Error


def dtype(name: str) -> np.dtype[Any]:
    if name not in np.sctypeDict:
        # Importing it teaches NumPy the names of bfloat16 and the narrow types.
        import ml_dtypes  # noqa: F401
    return np.dtype(name)


def conformed(value: object, declared: str | None, name: str) -> NDArray[Any]:
    """A dense array of the same numbers. One of another kind is left for the model to refuse."""
    if declared is None or hasattr(value, "dtype") or hasattr(value, "__dlpack__"):
        array = _viewed(value, name)
        if declared is not None and array.dtype.kind in "iu" and declared.startswith(("i", "u")):
            array = _with_width(array, dtype(declared), name)
    else:
        array = np.asarray(value, dtype(declared))
        if array.dtype.kind in "biu" and not np.array_equal(array, np.asarray(value, object)):
            raise Error(f"expected numbers that {declared} holds exactly for `{name}`")
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    return np.asarray(array, native, order="C")


def _viewed(value: object, name: str) -> NDArray[Any]:
    if isinstance(value, np.ndarray):
        return value
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        if not value.is_cpu:
            raise Error(f"expected a tensor on the CPU for `{name}`, found one on {value.device}")
        # DLPack has no way to say that a tensor is negated or conjugated lazily.
        tensor = value.detach().resolve_conj().resolve_neg()
        element = str(tensor.dtype).removeprefix("torch.")
        if element == "bfloat16" or element.startswith("float8"):
            bits = tensor.view(torch.uint16 if element == "bfloat16" else torch.uint8)
            return np.from_dlpack(bits).view(dtype(element))
        return np.from_dlpack(tensor)
    if hasattr(value, "__dlpack__"):
        # NumPy refuses other devices and narrow floats, which `__array__` may still bring.
        try:
            return np.from_dlpack(value)
        except (BufferError, RuntimeError, TypeError, ValueError):
            if not hasattr(value, "__array__"):
                raise
    return np.asarray(value)


def _with_width(array: NDArray[Any], wanted: np.dtype[Any], name: str) -> NDArray[Any]:
    if array.dtype == wanted:
        return array
    converted = array.astype(wanted, order="C")
    if not np.can_cast(array.dtype, wanted):
        is_changed = (converted if wanted.kind in "iu" else converted.astype(np.int8)) != array
        if is_changed.any():
            first = array[is_changed].flat[0]
            raise Error(f"expected numbers that {wanted} holds for `{name}`, found {first}")
    return converted

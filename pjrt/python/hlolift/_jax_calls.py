"""What the plugin asks of Python for custom calls: callbacks, and the handlers of `jax.ffi`."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from . import _jax_private

STAGES = ["instantiate", "prepare", "initialize", "execute"]

_targets: dict[str, object] = {}
_types: list[list[object]] = []
# A key holds addresses, which no program is trusted with. Its lowering keeps the function alive.
_inspectors: weakref.WeakValueDictionary[bytes, Callable[[object], None]] = (
    weakref.WeakValueDictionary()
)


def note_target(name: str, handler: object, _platform: str, api_version: int, *_: object) -> None:
    is_typed = api_version == 1 and not isinstance(handler, dict)
    _targets[name] = {"execute": handler} if is_typed else handler


def note_type(_name: str, described: object) -> None:
    if isinstance(described, dict) and "type_info" in described:
        _types.append([described["type_id"], described["type_info"]])


def note_inspector(key: bytes, inspector: Callable[[object], None]) -> None:
    _inspectors[key] = inspector


def tell_sharding(key: bytes, sharding: bytes) -> None:
    if inspector := _inspectors.get(key):
        inspector(_jax_private.read_sharding(sharding))


def find_handler(name: str) -> list[object] | None:
    """The capsule for each stage."""
    bundle = _targets.get(name) or _jax_private.targets_in_xla().get(name)
    if bundle is None:
        return None
    if not isinstance(bundle, dict):
        raise NotImplementedError("it was registered with api_version=0, and only 1 is supported")
    return [bundle.get(stage) for stage in STAGES]


def state_types() -> list[list[object]]:
    return _types


def call_back(
    function: Callable[..., Sequence[Any]],
    operands: Sequence[tuple[bytearray, str, Sequence[int]]],
    passes_array: Sequence[bool],
    returns_array: Sequence[bool],
) -> list[bytes]:
    """What is not an array is a token."""
    arrays = (
        np.frombuffer(data, jnp.dtype(dtype)).reshape(shape) for data, dtype, shape in operands
    )
    results = function(*(next(arrays) if is_array else None for is_array in passes_array))
    pairs = zip(results, returns_array, strict=True)
    return [np.asarray(result).tobytes() for result, is_array in pairs if is_array]

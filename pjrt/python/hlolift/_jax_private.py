"""All that needs JAX's private modules, which have no public way to do these things."""

import atexit
import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
from jax._src import core, distributed, dlpack, xla_bridge
from jax._src.interpreters import mlir
from jax._src.lib import _jax, _profiler, xla_client

from . import _native

Function = Callable[..., Any]
Private = Any


def process_count() -> int:
    return int(distributed.global_state.num_processes)


def load_plugin(name: str) -> None:
    _profiler.register_plugin_profiler(
        xla_client.load_pjrt_plugin_dynamically(name, _native.__file__)
    )
    # JAX waits at its own exit for the other processes, which may be waiting for this one.
    atexit.register(_native.leave_job)


def make_client(name: str, options: dict[str, Any]) -> object:
    return xla_bridge.make_pjrt_c_api_client(name, options)


def serve_as_the_cpu(client: object) -> None:
    xla_bridge._backends["cpu"] = client


def take_dlpack_arrays(name: str) -> None:
    for kind, platform in dlpack._DL_DEVICE_TO_PLATFORM.items():
        dlpack._DL_DEVICE_TO_PLATFORM[kind] = name if platform == "cpu" else platform


def watch_registrations(note_target: Function, note_type: Function) -> None:
    """Shows these each handler and type for the CPU, of which XLA lists too little."""
    for register, handlers, note, forward in [
        (
            xla_client.register_custom_call_handler,
            xla_client._custom_callback_handler,
            note_target,
            _jax.register_custom_call_target,
        ),
        (
            xla_client.register_custom_type_handler,
            xla_client._custom_type_id_handler,
            note_type,
            _jax.register_custom_type,
        ),
    ]:
        handlers.pop("cpu", None)
        register("cpu", partial(_both, forward, note))


def _both(first: Function, second: Function, *arguments: object) -> None:
    first(*arguments)
    second(*arguments)


def watch_inspectors(note: Function) -> None:
    encode = xla_client.encode_inspect_sharding_callback

    def encode_and_note(inspector: Function) -> object:
        note(key := encode(inspector), inspector)
        return key

    xla_client.encode_inspect_sharding_callback = encode_and_note


def read_sharding(serialized: bytes) -> object:
    message = xla_client.OpSharding()
    message.ParseFromString(serialized)
    return xla_client.HloSharding.from_proto(message)


def targets_in_xla() -> dict[str, Any]:
    return dict(xla_client.custom_call_targets("cpu"))


def prefer_lowerings(general: set[str], named: set[str]) -> None:
    """For our back end alone, replaces some of the CPU's rules by general ones or composites."""
    rules = mlir._platform_specific_lowerings["cpu"]
    for primitive, entry in list(mlir._lowerings.items()):
        if primitive.name in general | named:
            ours = _as_composite(primitive, entry) if primitive.name in named else entry.rule
            theirs = rules.get(primitive, entry)
            rules[primitive] = dataclasses.replace(
                theirs, rule=partial(_by_back_end, ours, theirs.rule)
            )


def _by_back_end(
    ours: Function, theirs: Function, context: Private, *operands: object, **parameters: object
) -> object:
    version = getattr(context.module_context.backend, "platform_version", "")
    # JAX passes a composite the symbolic sizes too, and the op would no longer fit it.
    suits = "hlolift" in version and not context.module_context.shape_poly_state.dim_vars
    return (ours if suits else theirs)(context, *operands, **parameters)


def _as_composite(primitive: core.Primitive, entry: object) -> Private:
    plain: Any = core.Primitive(primitive.name)
    plain.def_effectful_abstract_eval(primitive.abstract_eval)
    mlir._lowerings[plain] = entry

    def named(*operands: jax.Array, **parameters: object) -> object:
        composite = jax.lax.composite(
            partial(plain.bind, **parameters), f"chlo.{primitive.name}", version=1
        )
        return composite(*jax.numpy.broadcast_arrays(*operands))

    return mlir.lower_fun(named, multiple_results=False)

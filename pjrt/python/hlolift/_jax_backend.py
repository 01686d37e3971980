"""Starts the PJRT plugin in JAX, and registers its lowerings.

JAX picks lowerings and features by a platform's name, and has no public way to declare them for a
new one. So this is the one module that reaches into `jax._src`.
"""

import os
import uuid
import weakref
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import jax
import numpy as np
from jax import lax
from jax._src import callback, checkify, core, debugging, distributed, xla_bridge
from jax._src.interpreters import mlir
from jax._src.lax import linalg
from jax._src.lib import xla_client

from . import _native
from ._jax import PLATFORM

# These have no lowering for other platforms, or a slow one. The runtime has their LAPACK calls.
LAPACK_PRIMITIVES = [
    linalg.eig_p,
    linalg.eigh_p,
    linalg.geqp3_p,
    linalg.hessenberg_p,
    linalg.lu_p,
    linalg.ormqr_p,
    linalg.schur_p,
    linalg.svd_p,
    linalg.tridiagonal_p,
    linalg.tridiagonal_solve_p,
]

# JAX names other functions as composites, but would send these as its own approximations.
CHLO_PRIMITIVES = {
    lax.asin_p: "asin",
    lax.atan_p: "atan",
    lax.bessel_i1e_p: "bessel_i1e",
    lax.digamma_p: "digamma",
    lax.erf_inv_p: "erf_inv",
    lax.erfc_p: "erfc",
    lax.lgamma_p: "lgamma",
    lax.polygamma_p: "polygamma",
    lax.zeta_p: "zeta",
}

CALLBACK_IMPLEMENTATIONS = {
    callback.io_callback_p: callback.io_callback_impl,
    callback.pure_callback_p: callback.pure_callback_impl,
    debugging.debug_callback_p: debugging.debug_callback_impl,
    debugging.debug_print_p: debugging.debug_print_impl,
}


def make_client() -> object:
    if (processes := distributed.global_state.num_processes) > 1:
        raise RuntimeError(f"hlolift runs in one process, but jax.distributed has {processes}")
    options = _options()
    _register()
    client = xla_bridge.make_pjrt_c_api_client(PLATFORM, options)
    # JAX itself puts some arrays on the CPU's device, such as the arguments of callbacks.
    if (chosen := jax.config.jax_platforms) and "cpu" not in chosen.split(","):
        xla_bridge._backends["cpu"] = xla_bridge._init_backend("cpu")
    return client


@cache
def _register() -> None:
    xla_client.load_pjrt_plugin_dynamically(PLATFORM, _native.__file__)
    mlir._platforms_with_donation.append(PLATFORM)
    rules = mlir._platform_specific_lowerings
    for primitive in [*LAPACK_PRIMITIVES, checkify.check_p]:
        rules[PLATFORM][primitive] = rules["cpu"][primitive]
    for primitive, name in CHLO_PRIMITIVES.items():
        mlir.register_lowering(primitive, _as_composite(primitive, name), platform=PLATFORM)
    for primitive in CALLBACK_IMPLEMENTATIONS:
        rule = partial(_lower_callback, primitive)
        mlir.register_lowering(primitive, rule, platform=PLATFORM, cacheable=False)


def _as_composite(primitive: core.Primitive, name: str) -> Any:  # noqa: ANN401
    """A lowering that wraps JAX's own, so that an exported program still runs anywhere."""
    plain: Any = core.Primitive(name)
    plain.def_effectful_abstract_eval(primitive.abstract_eval)
    mlir._lowerings[plain] = mlir._lowerings[primitive]

    def named(*operands: jax.Array, **parameters: object) -> object:
        composite = lax.composite(partial(plain.bind, **parameters), f"chlo.{name}", version=1)
        return composite(*jax.numpy.broadcast_arrays(*operands))

    def lower(context: mlir.LoweringRuleContext, *operands: object, **parameters: object) -> object:
        # JAX passes a composite the symbolic sizes too, and the op would no longer fit it.
        has_symbols = context.module_context.shape_poly_state.dim_vars
        rule = mlir.lower_fun(plain.bind if has_symbols else named, multiple_results=False)
        return rule(context, *operands, **parameters)

    return lower


def _options() -> dict[str, int]:
    options = {}
    for name in ["threads", "fast_math", "exact_contractions", "seed"]:
        variable = f"HLOLIFT_{name.upper()}"
        if value := os.environ.get(variable):
            if not value.isdecimal():
                raise ValueError(f"expected {variable} to be a number, found {value!r}")
            if int(value) >= 2**64:
                raise ValueError(f"expected {variable} to be under 2**64, found {value}")
            # An option is a signed word.
            options[name] = (int(value) + 2**63) % 2**64 - 2**63
    return options


class Callback:
    """A primitive's Python implementation, on the bytes of its operands and results."""

    def __init__(
        self, function: partial[Any], operands: Sequence[Any], results: Sequence[Any]
    ) -> None:
        self.function, self.operands, self.results = function, operands, results

    def __call__(self, operands: Sequence[bytearray]) -> list[bytes]:
        pairs = zip(operands, self.operands, strict=True)
        arrays = [np.frombuffer(data, aval.dtype).reshape(aval.shape) for data, aval in pairs]
        results = [np.asarray(result) for result in self.function(*arrays)]
        results = [r.astype(jax.dtypes.canonicalize_dtype(r.dtype), copy=False) for r in results]
        expected, found = (
            [f"{each.dtype}{list(each.shape)}" for each in side] for side in (self.results, results)
        )
        if expected != found:
            raise TypeError(f"expected the callback to return {expected}, found {found}")
        return [result.tobytes() for result in results]


# A lowering keeps its callbacks alive until it is compiled, and the executable from then on.
_callbacks: weakref.WeakValueDictionary[bytes, Callback] = weakref.WeakValueDictionary()


def find_callback(key: bytes) -> Callback:
    return _callbacks[key]


def _lower_callback(
    primitive: core.Primitive,
    context: mlir.LoweringRuleContext,
    *operands: Any,  # noqa: ANN401
    **parameters: object,
) -> Sequence[Any]:
    implementation = partial(CALLBACK_IMPLEMENTATIONS[primitive], **parameters)
    function = Callback(implementation, context.avals_in, context.avals_out)
    # A program that was saved by another process must not find one of this process's callbacks.
    key = uuid.uuid4().hex
    _callbacks[key.encode()] = function
    context.module_context.add_keepalive(function)
    # Side effects keep the order of the program, so the tokens of ordered ones just pass by.
    context.set_tokens_out(context.tokens_in)
    call = mlir.custom_call(
        "hlolift.callback",
        result_types=[
            mlir.aval_to_ir_type(context.module_context, aval) for aval in context.avals_out
        ],
        operands=operands,
        backend_config=key,
        has_side_effect=primitive is not callback.pure_callback_p,
    )
    return list(call.results)

"""Starts the plugin in JAX. Its platform is `cpu`, so all that is made for CPUs applies."""

import importlib.metadata
import os
import re
from functools import cache

import jax

from . import _jax_calls, _jax_private
from ._jax import NAME

# The CPU's rules for these work around XLA, or call a library where compiled code is quicker.
GENERAL_LOWERINGS = {
    "cholesky",
    "conv_general_dilated",
    "dot_general",
    "random_gamma_grad",
    "select_and_scatter_add",
    "threefry2x32",
    "triangular_solve",
}

# JAX names other functions as composites, but would send these as its own approximations.
NAMED_LOWERINGS = {
    "asin",
    "atan",
    "bessel_i1e",
    "digamma",
    "erf_inv",
    "erfc",
    "lgamma",
    "polygamma",
    "zeta",
}


@cache
def watch_registrations() -> None:
    _jax_private.watch_registrations(_jax_calls.note_target, _jax_calls.note_type)


def make_client(chosen: list[str]) -> object:
    """`chosen` is what `JAX_PLATFORMS` names."""
    # Its processes must all meet, and another of them may not have the package.
    if NAME not in chosen and (processes := _jax_private.process_count()) > 1:
        raise RuntimeError(f"with {processes} processes, JAX_PLATFORMS must name {NAME}")
    options = _options()
    _register()
    client = _jax_private.make_client(NAME, options)
    if NAME in chosen and "cpu" not in chosen:
        _jax_private.serve_as_the_cpu(client)
    elif chosen[:1] == [NAME]:
        _jax_private.take_dlpack_arrays(NAME)
    return client


@cache
def _register() -> None:
    _jax_private.load_plugin(NAME)
    _jax_private.watch_inspectors(_jax_calls.note_inspector)
    _jax_private.prefer_lowerings(GENERAL_LOWERINGS, NAMED_LOWERINGS)


def _options() -> dict[str, int | str]:
    options: dict[str, int | str] = {"devices": _device_count()}
    for name in ["threads", "fast_math", "exact_contractions", "seed"]:
        variable = f"HLOLIFT_{name.upper()}"
        if value := os.environ.get(variable):
            if not value.isdecimal():
                raise ValueError(f"expected {variable} to be a number, found {value!r}")
            if int(value) >= 2**64:
                raise ValueError(f"expected {variable} to be under 2**64, found {value}")
            # An option is a signed word.
            options[name] = (int(value) + 2**63) % 2**64 - 2**63
    if _jax_private.process_count() > 1 and (library := _mpi_library()):
        options["mpi_library"] = library
    return options


def _device_count() -> int:
    flags = re.findall(
        r"--xla_force_host_platform_device_count=(\d+)", os.environ.get("XLA_FLAGS", "")
    )
    stated: int = jax.config.jax_num_cpu_devices
    return stated if stated >= 0 else int(flags[-1]) if flags else 1


def _mpi_library() -> str | None:
    """It must be that of the launcher. Without an answer, the plugin looks for the system's."""
    if stated := os.environ.get("HLOLIFT_MPI"):
        return stated
    if "OMPI_COMM_WORLD_SIZE" in os.environ:
        return "libmpi.so.40"
    try:
        files = importlib.metadata.files("mpich") or []
    except importlib.metadata.PackageNotFoundError:
        return None
    return next(
        (
            str(file.locate())
            for file in files
            if re.fullmatch(r"libmpi\.(so\.\d+|\d+\.dylib)", file.name)
        ),
        None,
    )

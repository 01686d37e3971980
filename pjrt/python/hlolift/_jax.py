"""Offers the back end to JAX, which calls `initialize` in every program that uses JAX at all.

So nothing here may fail or change JAX, whatever its version. If the back end cannot start, JAX
keeps the reason, and gives it to whoever asks for hlolift.
"""

import re

import jax
from jax.extend.backend import register_backend_factory

PLATFORM = "hlolift"

OLDEST_JAX = (0, 11)
FIRST_UNTESTED_JAX = (0, 13)


def initialize() -> None:
    # The CPU's priority is 0, so it stays the default.
    register_backend_factory(PLATFORM, _make_client, priority=-100, fail_quietly=True)


def _make_client() -> object:
    version = tuple(map(int, re.findall(r"\d+", jax.__version__)[:3]))
    oldest, untested = (".".join(map(str, each)) for each in (OLDEST_JAX, FIRST_UNTESTED_JAX))
    advice = (
        f"hlolift is made for jax>={oldest},<{untested}, but this is JAX {jax.__version__}; "
        "`pip install 'hlolift[jax]'` installs one that fits"
    )
    if version < OLDEST_JAX:
        raise RuntimeError(advice)
    # A newer XLA may abort on what the plugin lacks, so only a program that asks takes that risk.
    if version >= FIRST_UNTESTED_JAX and PLATFORM not in (jax.config.jax_platforms or ""):
        raise RuntimeError(f"{advice}, and JAX_PLATFORMS={PLATFORM} tries this one")
    try:
        from . import _jax_backend

        return _jax_backend.make_client()
    except (AttributeError, ImportError, KeyError, TypeError) as error:
        raise RuntimeError(f"{advice} ({type(error).__name__}: {error})") from error

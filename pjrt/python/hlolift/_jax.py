"""Offers the back end to JAX, which calls `initialize` in every program that uses JAX at all.

So nothing here may fail or change what other back ends do, whatever JAX's version. If the back end
cannot start, JAX keeps the reason, and gives it to whoever asks for hlolift.
"""

import contextlib
import re
from collections.abc import Iterator

import jax
from jax.extend.backend import register_backend_factory

NAME = "hlolift"

OLDEST_JAX = (0, 10)
FIRST_UNTESTED_JAX = (0, 13)


def initialize() -> None:
    # The CPU's priority is 0, so it stays the default.
    register_backend_factory(NAME, _make_client, priority=-100, fail_quietly=True)
    # XLA's back end may start first, and take the handlers that have been registered so far.
    with contextlib.suppress(RuntimeError), _known_jax():
        from . import _jax_backend

        _jax_backend.watch_registrations()


def _chosen() -> list[str]:
    return [name for name in (jax.config.jax_platforms or "").split(",") if name]


def _make_client() -> object:
    with _known_jax():
        from . import _jax_backend

        _jax_backend.watch_registrations()
        return _jax_backend.make_client(_chosen())


@contextlib.contextmanager
def _known_jax() -> Iterator[None]:
    version = tuple(map(int, re.findall(r"\d+", jax.__version__)[:3]))
    oldest, untested = (".".join(map(str, each)) for each in (OLDEST_JAX, FIRST_UNTESTED_JAX))
    advice = (
        f"hlolift is made for jax>={oldest},<{untested}, but this is JAX {jax.__version__}; "
        "`pip install 'hlolift[jax]'` installs one that fits"
    )
    if version < OLDEST_JAX:
        raise RuntimeError(advice)
    # A newer XLA may abort on what the plugin lacks, so only a program that asks takes that risk.
    if version >= FIRST_UNTESTED_JAX and NAME not in _chosen():
        raise RuntimeError(f"{advice}, and JAX_PLATFORMS={NAME} tries this one")
    try:
        yield
    except (AttributeError, ImportError, KeyError, TypeError) as error:
        raise RuntimeError(f"{advice} ({type(error).__name__}: {error})") from error

"""Makes hlolift JAX's default back end, with XLA's beside it, before any test imports JAX."""

import os

os.environ |= {"JAX_PLATFORMS": "hlolift,cpu", "JAX_NUM_CPU_DEVICES": "4"}

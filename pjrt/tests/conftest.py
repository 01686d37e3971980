"""Makes hlolift JAX's default back end, before any test imports JAX."""

import os

os.environ["JAX_PLATFORMS"] = "hlolift"

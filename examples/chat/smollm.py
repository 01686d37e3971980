"""Writes SmolLM2 from the hub as one step for any number of tokens, with its weights beside it.

The step takes tokens, their first position and a cache. It returns the logits after the last
token, and the cache. Needs jax, huggingface_hub, safetensors and flatbuffers.
"""

import argparse
import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from huggingface_hub import hf_hub_download
from jax import Array, export, lax
from safetensors.numpy import load_file, save_file

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONFIG = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_bytes())
HEAD = CONFIG["hidden_size"] // CONFIG["num_attention_heads"]


def step(
    tokens: Array, start: Array, cache: list[Array], weights: dict[str, Array]
) -> tuple[Array, list[Array]]:
    positions = start + jnp.arange(tokens.shape[0])
    angles = positions[:, None] * CONFIG["rope_theta"] ** -(np.arange(0, HEAD, 2) / HEAD)
    cos, sin = jnp.cos(angles), jnp.sin(angles)
    visible = jnp.arange(cache[0].shape[1]) <= positions[:, None]

    def norm(x: Array, name: str) -> Array:
        mean_square = jnp.square(x).mean(-1, keepdims=True)
        return x * lax.rsqrt(mean_square + CONFIG["rms_norm_eps"]) * weights[f"{name}.weight"]

    def linear(x: Array, name: str) -> Array:
        return x @ weights[f"{name}.weight"].T

    def heads(x: Array) -> Array:
        return x.reshape(x.shape[0], -1, HEAD).swapaxes(0, 1)

    def rotate(x: Array) -> Array:
        first, second = jnp.split(x, 2, -1)
        return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], -1)

    x, updated = weights["embed_tokens.weight"][tokens], []
    for i in range(CONFIG["num_hidden_layers"]):
        h = norm(x, f"layers.{i}.input_layernorm")
        q, k, v = (heads(linear(h, f"layers.{i}.self_attn.{part}_proj")) for part in "qkv")
        keys, values = (
            lax.dynamic_update_slice(old, new.astype(old.dtype), (0, start, 0))
            for old, new in zip(cache[2 * i : 2 * i + 2], (rotate(k), v), strict=True)
        )
        updated += [keys, values]
        grouped = rotate(q).reshape(len(keys), -1, *q.shape[1:])
        scores = jnp.einsum("hgtd,hsd->hgts", grouped, keys) * HEAD**-0.5
        shares = jax.nn.softmax(jnp.where(visible, scores, -jnp.inf))
        blend = jnp.einsum("hgts,hsd->thgd", shares, values).reshape(x.shape)
        x += linear(blend, f"layers.{i}.self_attn.o_proj")
        h = norm(x, f"layers.{i}.post_attention_layernorm")
        gate, up = (linear(h, f"layers.{i}.mlp.{part}_proj") for part in ("gate", "up"))
        x += linear(jax.nn.silu(gate) * up, f"layers.{i}.mlp.down_proj")
    return linear(norm(x[-1], "norm"), "embed_tokens"), updated


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--context", type=int, default=2048, help="positions in the cache")
    options = parser.parse_args()
    saved = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    weights = {key.removeprefix("model."): x.astype(np.float32) for key, x in saved.items()}
    bound = [f"length <= {options.context}"]
    tokens = jax.ShapeDtypeStruct(export.symbolic_shape("length", constraints=bound), np.int32)
    layer = jax.ShapeDtypeStruct((CONFIG["num_key_value_heads"], options.context, HEAD), np.float16)
    cache = [layer] * (2 * CONFIG["num_hidden_layers"])
    exported = export.export(jax.jit(step, donate_argnums=2))(tokens, np.int32(0), cache, weights)
    options.folder.mkdir(parents=True, exist_ok=True)
    (options.folder / "step.jaxexport").write_bytes(exported.serialize())
    # JAX flattens a dictionary in the order of its keys.
    numbered = enumerate(sorted(weights), start=2 + len(cache))
    by_position = {f"arg{number}": weights[key] for number, key in numbered}
    save_file(by_position, options.folder / "weights.safetensors")


if __name__ == "__main__":
    main()

"""Races models that were exported with open sizes against their builds for one shape.

`export` writes each model with `jax.export`, its weights, and inputs of several sizes. `race` has
`hlolift bench` run each file with and without `--fixed-sizes`, and compares the results.
"""

import argparse
import json
import statistics
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import casefile
import racing
from workloads.spec import Array, Tree

TOLERANCE = 1e-4


@dataclass
class Model:
    name: str
    function: Callable[..., Tree]
    # The arguments of each size, and the symbolic shape of each of those arrays.
    inputs: dict[str, Sequence[Tree]]
    shapes: Sequence[str]
    weights: Tree
    constraints: Sequence[str] = ()
    donated: Sequence[int] = ()


def models() -> Iterator[Model]:
    import jax

    from workloads import gpt2, minilm, resnet

    single = minilm.single()
    texts = {
        "1x128": single.inputs,
        "8x64": minilm.batch().inputs,
        "3x37": [np.repeat(x[:, :37], 3, 0) for x in single.inputs],
        "1x1": [x[:, :1] for x in single.inputs],
    }
    yield Model("minilm", minilm.embed, texts, ["b, n"] * 2, *single.weights, ["n <= 512"])

    step = gpt2.decode()
    prompts = {f"1x{n}": [gpt2.story()[:, :n]] for n in (128, 1)}
    yield Model("gpt2_prompt", gpt2.read_prompt, prompts, ["b, n"], *step.weights, ["n <= 1024"])

    token, _, cache = step.inputs
    first = (token, np.array(0, np.int32), jax.tree.map(lambda x: x[:, :1], cache))
    steps = {"1x256": step.inputs, "1x1": first}
    shapes = ["b, 1", "", *["b, n, 768"] * len(jax.tree.leaves(cache))]
    yield Model("gpt2_step", gpt2.next_token, steps, shapes, *step.weights, donated=[2])

    network = resnet.resnet(50)
    photo: Array = network.inputs[0]
    batches = {f"{n}": [np.repeat(photo, n, 0)] for n in (1, 4)}
    yield Model("resnet50", network.function, batches, ["b, 224, 224, 3"], *network.weights)
    crops = {f"1x{n}x{n}": [photo[:, :n, :n]] for n in (224, 32)}
    yield Model("resnet50_any", network.function, crops, ["b, h, w, 3"], *network.weights)


def export(folder: Path) -> None:
    import jax

    for model in models():
        place = folder / model.name
        place.mkdir(parents=True, exist_ok=True)
        for size, inputs in model.inputs.items():
            arrays, structure = jax.tree.flatten(tuple(inputs))
            named = {
                f"arg{i}": np.ascontiguousarray(x).reshape(x.shape) for i, x in enumerate(arrays)
            }
            casefile.save_tensors(place / f"inputs-{size}.safetensors", named)
        weights = enumerate(jax.tree.leaves(model.weights), len(arrays))
        casefile.save_tensors(place / "weights.safetensors", {f"arg{i}": x for i, x in weights})
        scope = jax.export.SymbolicScope(model.constraints)
        specs = [
            jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape, scope=scope), x.dtype)
            for shape, x in zip(model.shapes, arrays, strict=True)
        ]
        function = jax.jit(model.function, donate_argnums=model.donated)
        exported = jax.export.export(function)(*structure.unflatten(specs), model.weights)
        (place / "model.jaxexport").write_bytes(exported.serialize())


def bench(inputs: Path, flags: list[str], options: argparse.Namespace) -> tuple[Tree, np.ndarray]:
    """The figures, and the first result."""
    place = inputs.parent
    command = [options.hlolift, "bench", place / "model.jaxexport", "--json", *flags]
    command += ["--input", inputs, "--weights", place / "weights.safetensors"]
    command += ["--threads", str(options.threads), "--seconds", str(options.seconds)]
    figures = json.loads(subprocess.check_output([*command, "-o", place / "out.safetensors"]))
    return figures, casefile.load_tensors(place / "out.safetensors")["out0"]


def race(options: argparse.Namespace) -> None:
    print("| Model | Sizes | Fixed, ms | Open / fixed | Compiling fixed, ms | Open / fixed |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    for inputs in sorted(options.folder.glob("*/inputs-*.safetensors")):
        rounds = []
        for _ in range(options.rounds):
            (fixed, want), (opened, got) = (
                bench(inputs, f, options) for f in (["--fixed-sizes"], [])
            )
            if not np.linalg.norm(got - want) <= TOLERANCE * np.linalg.norm(want):
                raise SystemExit(f"{inputs}: the results differ")
            rounds.append((fixed, opened))
        cells = [inputs.parent.name, inputs.stem.removeprefix("inputs-")]
        for key in ("median_ms", "compile_ms"):
            cells.append(f"{statistics.median(fixed[key] for fixed, _ in rounds):.1f}")
            cells.append(f"{statistics.median(b[key] / a[key] for a, b in rounds):.2f}")
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    options = racing.make_parser(__doc__).parse_args()
    if options.step == "export":
        export(options.folder)
    else:
        race(options)


if __name__ == "__main__":
    main()

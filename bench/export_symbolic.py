"""Exports ResNet-50 as one file, with its weights inside and a symbolic batch.

OUT gets model.jaxexport, and the inputs and XLA's results for each batch size.
"""

import argparse
from pathlib import Path

import jax
import numpy as np
from jax import export

import casefile
from workloads.resnet import resnet
from workloads.spec import Array

BATCHES = (1, 4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT", help="the folder for the files")
    folder: Path = parser.parse_args().out
    folder.mkdir(parents=True, exist_ok=True)

    workload = resnet(50)
    (photo,), (weights,) = workload.inputs, workload.weights

    def classify(images: Array) -> Array:
        logits: Array = workload.function(images, weights)
        return logits

    shape = (*export.symbolic_shape("batch"), *photo.shape[1:])
    exported = export.export(jax.jit(classify))(jax.ShapeDtypeStruct(shape, photo.dtype))
    (folder / "model.jaxexport").write_bytes(exported.serialize())

    for batch in BATCHES:
        images = np.concatenate([np.rot90(photo, turns, (1, 2)) for turns in range(batch)])
        expected = np.array(jax.jit(workload.function)(images, weights))
        casefile.save_tensors(folder / f"inputs_{batch}.safetensors", {"arg0": images})
        casefile.save_tensors(folder / f"expected_{batch}.safetensors", {"out0": expected})


if __name__ == "__main__":
    main()

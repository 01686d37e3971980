"""Compares the gradients of MiniLM's ONNX file, by all its weights, with PyTorch's.

Needs hlolift, torch, transformers and onnx.
"""

import hlolift
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModel, AutoTokenizer

NAME, ONNX_NAME = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
BATCHES = [
    ["A short one."],
    ["The river rose all night and took the bridge.", "Two words", "Is it so?"],
]


def main() -> None:
    module, tokenizer = (
        AutoModel.from_pretrained(NAME, add_pooling_layer=False).eval(),
        AutoTokenizer.from_pretrained(NAME),
    )
    model = hlolift.load(
        hf_hub_download(ONNX_NAME, "onnx/model.onnx"), grad="*", cotangents="last_hidden_state"
    )
    # The exporter has renamed and transposed the matrices, so weights are paired by their values.
    pairs = [
        (name, weight, turn)
        for name, value in model.starting_values().items()
        for weight in module.parameters()
        for turn in [np.asarray, np.transpose][: value.ndim]
        if np.array_equal(turn(weight.detach().numpy()), value)
    ]
    assert len(pairs) == len(list(module.parameters()))
    for texts in BATCHES:
        inputs = dict(tokenizer(texts, padding=True, return_tensors="pt"))
        module.zero_grad()
        hidden = module(**inputs).last_hidden_state
        # As in any loss, padding has no part. The file does not say that PyTorch freezes its row.
        cotangent = (
            torch.randn(hidden.shape, generator=torch.manual_seed(0))
            * inputs["attention_mask"][..., None]
        )
        hidden.backward(cotangent)
        results = model(**inputs, grad_last_hidden_state=cotangent)
        # A key's bias has no true gradient, only rounding.
        errors = [
            abs(results[f"grad_{name}"] - turn(weight.grad.numpy())).max()
            / max(weight.grad.abs().max().item(), 1)
            for name, weight, turn in pairs
        ]
        print(
            f"{list(hidden.shape)}: {len(pairs)} gradients, "
            f"each within {max(errors):.1e} of its greatest element"
        )
        assert max(errors) < 1e-4


if __name__ == "__main__":
    main()

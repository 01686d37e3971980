"""A chat with SmolLM2, which answers each line of its input. Needs tokenizers and huggingface_hub.

python smollm.py smol
hlolift quantize smol/step.jaxexport --weights smol/weights.safetensors --mode int4 -o smol.mlirbc
python chat.py smol.mlirbc
"""

import argparse
import sys
from collections.abc import Iterator

import hlolift
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
START, END = "<|im_start|>", "<|im_end|>"
# Only so many of the likeliest tokens can be drawn.
CANDIDATES = 40


class Conversation:
    """Any number of these can share one model, each with a cache of its own."""

    def __init__(self, model: hlolift.Model, tokenizer: Tokenizer, temperature: float) -> None:
        self.model, self.tokenizer, self.temperature = model, tokenizer, temperature
        self.state, self.position = model.state(), 0
        self.room = int((model.inputs[2].shape or ())[1] or 0)
        self.random = np.random.default_rng()

    def feed(self, tokens: list[int]) -> NDArray[np.float32]:
        if self.position + len(tokens) > self.room:
            sys.exit(f"\nThe conversation has filled its {self.room} positions.")
        (logits,) = self.model.step(self.state, tokens, self.position)
        self.position += len(tokens)
        return logits

    def draw(self, logits: NDArray[np.float32]) -> int:
        best = np.argpartition(logits, -CANDIDATES)[-CANDIDATES:]
        noise = self.random.gumbel(size=CANDIDATES)
        return int(best[np.argmax(logits[best] + self.temperature * noise)])

    def answer(self, question: str, longest: int) -> Iterator[str]:
        before = f"{END}\n" if self.position else ""
        prompt = f"{before}{START}user\n{question}{END}\n{START}assistant\n"
        logits = self.feed(list(self.tokenizer.encode(prompt).ids))
        pending: list[int] = []
        for _ in range(longest):
            token = self.draw(logits)
            if token == self.tokenizer.token_to_id(END):
                return
            pending.append(token)
            # A character may take several tokens.
            if not (text := self.tokenizer.decode(pending)).endswith("\N{REPLACEMENT CHARACTER}"):
                yield text
                pending.clear()
            logits = self.feed([token])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", help="a file from hlolift quantize")
    parser.add_argument("--temperature", type=float, default=0.3, help="0 takes the likeliest")
    parser.add_argument("--longest", type=int, default=300, help="tokens in an answer")
    options = parser.parse_args()
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
    conversation = Conversation(hlolift.load(options.model), tokenizer, options.temperature)
    print("> ", end="", flush=True)
    for line in sys.stdin:
        for text in conversation.answer(line.strip(), options.longest):
            print(text, end="", flush=True)
        print("\n> ", end="", flush=True)


if __name__ == "__main__":
    main()

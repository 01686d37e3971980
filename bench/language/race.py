"""SmolLM2 on hlolift, from Python, and on llama.cpp. bench/README.md says how to make the files.

Each file runs in a process of its own, and they take turns. A rate is the median of the rounds.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

PROMPT, STEPS, LATE = 512, 64, 1968


def own_side(file: str, threads: int, task: str) -> None:
    """As peer.c. A file with little room makes only the early steps."""
    import hlolift

    tokens = np.frombuffer(sys.stdin.buffer.read(), np.int32)
    model = hlolift.load(file, threads=threads)
    state, logits = model.state(), np.zeros(0, np.float32)

    def feed(start: int, end: int, batch: int, origin: int = 0) -> float:
        nonlocal logits
        began = time.perf_counter()
        for at in range(start, end, batch):
            (logits,) = model.step(state, tokens[at : min(at + batch, end)], at - origin)
        return (end - start) / (time.perf_counter() - began)

    if task == "perplexity":
        losses = []
        for start in range(0, len(tokens) - PROMPT + 1, PROMPT):
            feed(start, start + PROMPT // 2, PROMPT, start)
            for at in range(start + PROMPT // 2, start + PROMPT):
                losses.append(np.log(np.exp(logits.astype(float) - logits[tokens[at]]).sum()))
                feed(at, at + 1, 1, start)
        print(np.exp(np.mean(losses)))
    elif int((model.inputs[2].shape or ())[1] or 0) < LATE + STEPS:
        feed(0, STEPS, 1)
        print(feed(0, STEPS, 1), "nan nan")
    else:
        feed(0, PROMPT, PROMPT)
        early, prompt, _ = feed(0, STEPS, 1), feed(0, PROMPT, PROMPT), feed(PROMPT, LATE, PROMPT)
        print(early, prompt, feed(LATE, LATE + STEPS, 1))


def measure(file: Path, task: str, tokens: bytes, options: argparse.Namespace) -> list[float]:
    """The task's figures, and then the peak resident memory in MB."""
    side = [options.peer] if file.suffix == ".gguf" else [sys.executable, __file__, "--side"]
    command = [*side, str(file), str(options.threads), task]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        process.stdin.write(tokens)
        process.stdin.close()
        figures = process.stdout.read().split()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{file} failed")
    return [*map(float, figures), usage.ru_maxrss * 1024 / 1e6]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokens", type=Path, help="a .npy file of at least 2,048 tokens of text")
    parser.add_argument("files", type=Path, nargs="+", help="quantized models, and GGUF files")
    parser.add_argument("--peer", default="./peer")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--perplexity", action="store_true", help="in place of the rates")
    options = parser.parse_args()
    tokens = np.load(options.tokens).astype(np.int32).tobytes()
    if options.perplexity:
        for file in options.files:
            print(f"{file.name:24}{measure(file, 'perplexity', tokens, options)[0]:10.3f}")
        return
    turns = [options.files] * options.rounds
    rounds = [[measure(file, "rates", tokens, options) for file in files] for files in turns]
    headings = ["file MB", "early", "prompt", "at 2,000", "peak MB"]
    print(f"{'tokens/s':24}" + "".join(f"{heading:>10}" for heading in headings))
    for file, own in zip(options.files, zip(*rounds, strict=True), strict=True):
        figures = [file.stat().st_size / 1e6, *map(statistics.median, zip(*own, strict=True))]
        print(f"{file.name:24}" + "".join(f"{figure:10.1f}" for figure in figures))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--side"]:
        own_side(sys.argv[2], int(sys.argv[3]), sys.argv[4])
    else:
        main()

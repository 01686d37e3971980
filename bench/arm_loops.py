"""Estimates with llvm-mca what share of an AArch64 core's peak the inner loops of products reach.

Nothing is run, and every load is taken to hit the first-level cache. Needs llvm-mca 19 or later.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

CORES = ["neoverse-n1", "neoverse-v2", "apple-m1"]
# The types of the factors and of the sum, the instruction, its level, and the cores that have it.
PRODUCTS = [
    ("f32", "f32", "fmla", "armv8-a", CORES),
    ("i8", "i32", "sdot", "armv8-a+dotprod", CORES),
    ("i8", "i32", "smmla", "armv8-a+i8mm+bf16", ["neoverse-v2"]),
    ("bf16", "f32", "bfdot", "armv8-a+i8mm+bf16", ["neoverse-v2"]),
]
MODEL = """func.func @main(%x: tensor<384x512x{0}>, %w: tensor<512x512x{0}>)
    -> tensor<384x512x{1}> {{
  %y = stablehlo.dot %x, %w : (tensor<384x512x{0}>, tensor<512x512x{0}>) -> tensor<384x512x{1}>
  return %y : tensor<384x512x{1}>
}}"""
TURNS = 300


def inner_loop(listing: str, mnemonic: str) -> list[str]:
    """Of the loops that hold no other, the one with the most products."""
    lines = [
        line.split(None, 1)[1] for line in listing.splitlines() if re.match(r" *[0-9a-f]+  ", line)
    ]
    loops = [
        [*lines[number - int(jump[1], 16) // 4 : number], "b.lt 0"]
        for number, line in enumerate(lines)
        if (jump := re.fullmatch(r"b\.lt \$-(\w+)", line))
    ]
    innermost = [loop for loop in loops if not any("$" in line for line in loop)]
    return max(innermost, key=lambda loop: sum(line.startswith(mnemonic) for line in loop))


def cycles(lines: list[str], core: str, program: str) -> float:
    words = [program, "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={TURNS}"]
    report = subprocess.check_output(words, input="\n".join(lines), text=True)
    return int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / TURNS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hlolift", type=Path, default=Path("../target/release/hlolift"))
    parser.add_argument("--mca", default="llvm-mca")
    options = parser.parse_args()
    for factor, total, mnemonic, level, cores in PRODUCTS:
        with tempfile.NamedTemporaryFile("w", suffix=".mlir") as model:
            print(MODEL.format(factor, total), file=model, flush=True)
            target = ["--target", "aarch64-linux-gnu", "--cpu", level, "--to", "asm"]
            listing = subprocess.check_output(
                [options.hlolift, "lower", model.name, *target], text=True
            )
        loop = inner_loop(listing, mnemonic)
        # The peak is the pace of the products with nothing between them.
        products = [line for line in loop if line.startswith(mnemonic)]
        for core in cores:
            whole, peak = (cycles(lines, core, options.mca) for lines in [loop, products])
            print(
                f"{mnemonic:6}{core:12}{len(products)} of {len(loop)}"
                f" in {whole:5.1f} cycles: {peak / whole:.0%} of peak"
            )


if __name__ == "__main__":
    main()

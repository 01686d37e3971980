"""Turns the JSON files of compare.py into Markdown tables and an SVG chart."""

import argparse
import json
import math
from collections.abc import Iterable
from html import escape
from pathlib import Path
from statistics import geometric_mean
from typing import Any

type Row = dict[str, Any]

PEERS = {"xla": "XLA", "iree": "IREE", "ort": "ORT"}
LARGE = {"gpt2_decode", "gpt2_prefill", "minilm", "minilm_b8", "resnet18", "resnet50"}
# In these the peers' time is mostly that of calling them from Python.
LEFT_OUT = {"tiny_mlp", "matmul_64"}
GROUPS = ["large models", "other models", "kernels", "int8", "loops", "odd"]


def group(row: Row) -> str:
    if row["group"] != "models":
        return str(row["group"])
    return "large models" if row["name"] in LARGE else "other models"


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}"


def ratio(row: Row, measure: str, peers: Iterable[str] = PEERS) -> float | None:
    """The best peer's figure over ours."""
    figures = [row[measure][peer] for peer in peers if row[measure].get(peer)]
    return float(min(figures) / row[measure]["hlolift"]) if figures else None


def mean(rows: list[Row], measure: str, peers: Iterable[str] = PEERS) -> str:
    ratios = [ratio(row, measure, peers) for row in rows if row["name"] not in LEFT_OUT]
    return figure(geometric_mean(x for x in ratios if x))


def table(heading: list[str], lines: list[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(heading) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [heading, rule, *lines]) + "\n"


def summary(runs: dict[int, list[Row]]) -> str:
    def line(name: str) -> list[str]:
        chosen = [[row for row in rows if group(row) == name] for rows in runs.values()]
        others = [mean(chosen[0], "compile_ms", ["xla"]), mean(chosen[0], "rss_mb")]
        return [name, *(mean(rows, "run_ms") for rows in chosen), *others]

    speeds = [f"Speed, {threads} thread{'s' * (threads > 1)}" for threads in runs]
    return table(["Group", *speeds, "Compiling, over XLA", "Memory"], [line(x) for x in GROUPS])


def times(rows: list[Row]) -> str:
    def line(row: Row) -> list[str]:
        speed = ratio(row, "run_ms")
        lost = "**" if speed and speed < 1 else ""
        each = [figure(row["run_ms"].get(engine)) for engine in ["hlolift", *PEERS]]
        compiling = [figure(row["compile_ms"].get(engine)) for engine in ["hlolift", "xla"]]
        memory = [row["rss_mb"]["hlolift"], min(filter(None, map(row["rss_mb"].get, PEERS)))]
        cells = [*each, f"{lost}{figure(speed)}{lost}", *compiling, *map(figure, memory)]
        return [f"`{row['name']}`", *cells]

    heading = ["Run, ms", *PEERS.values(), "Ratio", "Compile, ms", "XLA", "Memory, MB", "Best peer"]
    return table(["Workload", *heading], [line(row) for row in rows])


def chart(rows: list[Row], title: str) -> str:
    """A bar for each row, from a ratio of 1 on a logarithmic scale."""
    origin, per_doubling, pitch, top = 250, 85, 15, 50
    shapes, y, previous = [], top, None
    for row in rows:
        speed = ratio(row, "run_ms")
        if speed is None or row["name"] in LEFT_OUT:
            continue
        if group(row) != previous:
            previous, y = group(row), y + 8
            shapes.append(f'<text x="8" y="{y + 11}" font-weight="bold">{escape(previous)}</text>')
            y += pitch
        end = origin + per_doubling * math.log2(speed)
        colour = "#2a7ab9" if speed >= 1 else "#c8432f"
        shapes += [
            f'<text x="20" y="{y + 11}">{escape(row["name"])}</text>',
            f'<path d="M{origin} {y + 7}H{end:.1f}" stroke="{colour}" stroke-width="11"/>',
            f'<text x="{max(end, origin) + 4:.1f}" y="{y + 11}">{figure(speed)}</text>',
        ]
        y += pitch
    grid = [
        f'<path d="M{x} {top}V{y}" stroke="{"#ddd" if step else "#555"}"/>'
        f'<text x="{x}" y="{top - 4}" text-anchor="middle">{2.0**step:g}x</text>'
        for step in range(-1, 7)
        for x in [origin + per_doubling * step]
    ]
    head = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 {y + 10}"'
        ' font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="8" y="20" font-size="14">{escape(title)}</text>',
    ]
    return "\n".join([*head, *grid, *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="one for each number of threads")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the first file's ratios")
    options = parser.parse_args()
    documents = [json.loads(path.read_text()) for path in options.results]
    runs = {
        document["conditions"]["threads"]: sorted(
            document["cases"], key=lambda row: GROUPS.index(group(row))
        )
        for document in documents
    }
    print(summary(runs))
    for threads, rows in runs.items():
        print(f"### {threads} thread{'s' * (threads > 1)}\n\n{times(rows)}")
    if options.chart:
        threads, rows = next(iter(runs.items()))
        title = f"hlolift's speed over the best of XLA, IREE and ONNX Runtime, {threads} threads"
        options.chart.write_text(chart(rows, title))


if __name__ == "__main__":
    main()

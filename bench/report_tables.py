"""Writes the figures of compare.py into the README, docs/performance.md and bench/results.md."""

import argparse
import json
import math
import sys
from collections.abc import Iterable
from html import escape
from pathlib import Path
from statistics import geometric_mean
from typing import Any

type Row = dict[str, Any]

REPOSITORY = Path(__file__).parent.parent
START, END = "<!-- Written by bench/report_tables.py -->", "<!-- End of what it writes -->"
PEERS = {"xla": "XLA", "iree": "IREE", "ort": "ONNX Runtime"}
PACKAGES = {"xla": "jaxlib", "iree": "iree-base-compiler", "ort": "onnxruntime"}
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
    return figure(geometric_mean(filter(None, ratios)) if any(ratios) else None)


def raced(rows: list[Row]) -> dict[str, str]:
    """The peers that took part, with their names."""
    return {peer: name for peer, name in PEERS.items() if any(x["run_ms"].get(peer) for x in rows)}


def listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def counted(threads: int) -> str:
    return f"{threads} thread{'s' * (threads > 1)}"


def table(heading: list[str], lines: list[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(heading) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [heading, rule, *lines]) + "\n"


def summary(runs: dict[int, list[Row]]) -> str:
    def line(name: str) -> list[str]:
        chosen = [[row for row in rows if group(row) == name] for rows in runs.values()]
        others = [mean(chosen[0], "compile_ms", ["xla"]), mean(chosen[0], "rss_mb")]
        return [name, *(mean(rows, "run_ms") for rows in chosen), *others]

    speeds = [f"Speed, {counted(threads)}" for threads in runs]
    threads, rows = next(iter(runs.items()))
    lines = [line(name) for name in GROUPS if name in map(group, rows)]
    ratios = {row["name"]: ratio(row, "run_ms") for row in rows}
    lost = [f"`{name}` ({figure(x)})" for name, x in ratios.items() if x and x < 1]
    verdict = f"Below 1 are {', '.join(lost)}." if lost else "None is below 1."
    means = table(["Group", *speeds, "Compiling, over XLA", "Memory"], lines)
    return f"{means}\nThe chart has the ratios on {counted(threads)}. {verdict}\n"


def headline(rows: list[Row], machine: str) -> str:
    large, loops = ([row for row in rows if group(row) == x] for x in ["large models", "loops"])
    return (
        f"Against the best of {listed(raced(rows).values())}, it runs MiniLM, GPT-2 and ResNet"
        f" {mean(large, 'run_ms')} times as fast,\n"
        f"and loops of small ops {mean(loops, 'run_ms')} times. It compiles those models"
        f" {mean(large, 'compile_ms', ['xla'])} times as fast as XLA\n"
        f"([geometric means](docs/performance.md), on {machine}).\n"
    )


def times(rows: list[Row]) -> str:
    peers = raced(rows)

    def line(row: Row) -> list[str]:
        speed = ratio(row, "run_ms")
        lost = "**" if speed and speed < 1 else ""
        each = [figure(row["run_ms"].get(engine)) for engine in ["hlolift", *peers]]
        compiling = [figure(row["compile_ms"].get(engine)) for engine in ["hlolift", "xla"]]
        memory = [row["rss_mb"]["hlolift"], min(filter(None, map(row["rss_mb"].get, PEERS)))]
        cells = [*each, f"{lost}{figure(speed)}{lost}", *compiling, *map(figure, memory)]
        return [f"`{row['name']}`", *cells]

    heading = ["Run, ms", *peers.values(), "Ratio", "Compile, ms", "XLA", "Memory, MB", "Best peer"]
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


def with_figures(page: str, figures: str) -> str:
    text = (REPOSITORY / page).read_text()
    return f"{text[: text.index(START)]}{START}\n\n{figures}\n{text[text.index(END) :]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("results", type=Path, nargs="+", help="one for each number of threads; the first is drawn")
    add("--cpu", metavar="NAME", help="default: the name that the processor gave")
    options = parser.parse_args()
    documents = [json.loads(path.read_text()) for path in options.results]
    runs = {
        document["conditions"]["threads"]: sorted(
            document["cases"], key=lambda row: GROUPS.index(group(row))
        )
        for document in documents
    }
    if failed := {
        x["name"] for run in runs.values() for x in run if not x["run_ms"].get("hlolift")
    }:
        sys.exit(f"hlolift has no time for {' '.join(sorted(failed))}")

    conditions, (threads, rows) = documents[0]["conditions"], next(iter(runs.items()))
    cpu = options.cpu or conditions["cpu"]
    peers = raced(rows)
    versions = (f"{PACKAGES[peer]} {conditions[PACKAGES[peer]]}" for peer in peers)
    setting = f"{cpu}, against {listed(versions)}.\n"
    tables = [f"### {counted(count)}\n\n{times(run)}" for count, run in runs.items()]
    figures = {
        "README.md": headline(rows, f"{counted(threads)} of an {cpu}"),
        "docs/performance.md": f"{setting}\n{summary(runs)}",
        "bench/results.md": "\n".join([setting, *tables]),
    }
    files = {page: with_figures(page, text) for page, text in figures.items()}
    title = f"hlolift's speed over the best of {listed(peers.values())}, {counted(threads)}"
    files["docs/speed.svg"] = chart(rows, title)
    for name, text in files.items():
        (REPOSITORY / name).write_text(text)


if __name__ == "__main__":
    main()

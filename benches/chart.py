"""Draws the README's chart from the benchmark's JSON. Needs `pip install matplotlib`."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt

ROWS = [
    "integral 8UC1 to 32S",
    "box 31x31 8UC1",
    "Gaussian 5x5 8UC1",
    "erode 15x15 8UC1",
    "adaptive mean 31 8UC1",
    "Otsu threshold 8UC1",
    "sum 8UC1",
    "chain edges, fused",
]
ROUTES = [
    ("cvcl", "cvcl", "#1f6feb"),
    ("nvidia", "NVIDIA NPP", "#d9822b"),
    ("t_api", "OpenCV UMat", "#8b949e"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="?", default="target/speed.json")
    parser.add_argument("chart", type=Path, nargs="?", default="assets/speed.svg")
    options = parser.parse_args()
    results = json.loads(options.results.read_text())
    rows = [next(row for row in results["rows"] if row["name"] == name) for name in ROWS]

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "cvcl"})
    figure, axes = plt.subplots(figsize=(8, 4), layout="constrained")
    for key, label, colour in ROUTES:
        points = [(row[key], y) for y, row in enumerate(rows) if row[key]]
        if points:
            axes.scatter(*zip(*points), label=label, color=colour, zorder=2)
    for y, row in enumerate(rows):
        axes.annotate(f"{row['cvcl']:.1f}", (row["cvcl"], y), (-8, -3), textcoords="offset points", ha="right")
        lead = f"{row['t_api'] / row['cvcl']:.1f}×"
        axes.annotate(lead, (row["t_api"], y), (0, 6), textcoords="offset points", ha="center")
        axes.hlines(y, row["cvcl"], row["t_api"], color="#d0d7de", zorder=1)
    axes.set_xscale("log")
    axes.margins(x=0.12, y=0.1)
    axes.set_yticks(range(len(rows)), ROWS)
    axes.invert_yaxis()
    axes.set_xlabel("microseconds a call (less is better)")
    axes.set_title(f"{results['device']['name']}, {rows[0]['workload']}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(ROUTES), frameon=False)
    figure.savefig(options.chart, metadata={"Date": None} if options.chart.suffix == ".svg" else None)


if __name__ == "__main__":
    main()

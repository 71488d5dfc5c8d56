#!/usr/bin/env python3
"""Draws the ratios in a page's table, as compare.py writes it, to an SVG file of the same name."""

import argparse
import re
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from workloads import GEOMETRIES, PARALLEL


def ratios_in(page: str) -> dict[str, tuple[float, float]]:
    """Forward and back, for the main workloads."""
    names = {workload.name for workload in PARALLEL + GEOMETRIES}
    ratios = {}
    titles: list[str] = []
    for line in page.splitlines():
        cells = [cell.strip(" `") for cell in line.split("|")[1:-1]]
        titles = cells if "Workload" in cells else titles
        row = dict(zip(titles, cells, strict=False))
        pair = re.fullmatch(r"([\d.]+)x / ([\d.]+)x", row.get("Ratio", ""))
        if pair and row["Workload"] in names:
            label = row["Workload"] + (", exact" if row["Precision"] == "exact" else "")
            ratios[label] = float(pair[1]), float(pair[2])
    return ratios


def draw(ratios: dict[str, tuple[float, float]], title: str, path: Path) -> None:
    labels = sorted(ratios, key=lambda label: sum(ratios[label]))
    figure = Figure(figsize=(8, 1.2 + 0.34 * len(labels)), layout="constrained")
    axes = figure.subplots()
    for way, (name, colour) in enumerate([("Forward", "#1f5fa8"), ("Back", "#e8912d")]):
        places = [place + 0.2 - 0.4 * way for place in range(len(labels))]
        bars = axes.barh(places, [ratios[label][way] for label in labels], 0.4, label=name, color=colour)
        axes.bar_label(bars, fmt="%.3gx", padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8, linestyle=":", label="As fast as the peer")
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel="Times the speed of the faster of ASTRA and LEAP", title=title)
    axes.margins(x=0.08, y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "raysum"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path, help="such as docs/performance.md or build/benchmarks/compare.md")
    path = parser.parse_args().page
    page = path.read_text()
    ratios = ratios_in(page)
    if not ratios:
        sys.exit(f"{path} has no table with ratios. Those need a run of compare.py with the peers.")
    card = re.search(r"GPU:\s([^;]+);", page)
    draw(ratios, " ".join(card[1].split()) if card else "", path.with_suffix(".svg"))


if __name__ == "__main__":
    main()

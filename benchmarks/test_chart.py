import re
from pathlib import Path

import pytest

pytest.importorskip("matplotlib")

import chart

DOCS = Path(__file__).parent.parent / "docs"


def test_ratios_are_read_by_their_column():
    page = """
| Workload | Precision | Goal | Ratio |
| --- | --- | --- | --- |
| `cone` | exact | 9x / 9x | 2.5x / 0.75x |
| `slab` | fast | 9x / 9x | - |
| `odd-sizes` | fast | 9x / 9x | 3x / 3x |
"""
    assert chart.ratios_in(page) == {"cone, exact": (2.5, 0.75)}


def test_the_published_chart_shows_the_published_table(tmp_path):
    def bar_labels(path):
        return re.findall(r">([\d.]+x)</text>", path.read_text())

    ratios = chart.ratios_in((DOCS / "performance.md").read_text())
    chart.draw(ratios, "", tmp_path / "new.svg")
    assert len(bar_labels(tmp_path / "new.svg")) == 2 * len(ratios) > 0
    assert bar_labels(DOCS / "performance.svg") == bar_labels(tmp_path / "new.svg"), "run benchmarks/chart.py on it"

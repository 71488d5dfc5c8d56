"""A table of figures, each with the most that it may be."""

from collections.abc import Iterable
from typing import NamedTuple


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    goal: float | None  # the most


def print_figures(machine: dict[str, str], *groups: Iterable[Figure]) -> int:
    """Returns the exit status: 1 if a goal is missed."""
    print(", ".join(f"{name}: {value}" for name, value in machine.items()))
    print("\n| Figure | Measured | At most |\n|---|---|---|")
    missed = False
    for figures in groups:
        for name, value, unit, goal in figures:
            over = goal is not None and value > goal
            missed |= over
            print(f"| {name} | {value:.4g} {unit} | {'' if goal is None else goal}{', missed' * over} |", flush=True)
    return int(missed)

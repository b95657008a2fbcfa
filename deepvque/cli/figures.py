"""Figures and tables, as the terminal shows them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from deepvque.training.statistics import Agreement

FIGURES = ("srocc", "krocc", "plcc", "rmse")


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def interval(ends: tuple[float, float] | None) -> str:
    return f" ({number(ends[0])} to {number(ends[1])})" if ends else ""


def cells(found: "Agreement") -> list[str]:
    return [number(getattr(found, figure)) for figure in FIGURES]


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)

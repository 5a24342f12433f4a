"""New figures, in the course's one style."""

import io
from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from rlbook_helpers.palette import COLOURS


def panels(columns: int, rows: int = 1, size: tuple[float, float] | None = None, **options: Any) -> list[Any]:
    """The axes of a new figure, row by row. `size` is that of one panel in inches; `options` go to `plt.subplots`."""
    width, height = size or (min(7.0, 10.0 / columns), 3.5)
    _, grid = plt.subplots(
        rows,
        columns,
        figsize=(width * columns, height * rows),
        layout="constrained",
        squeeze=False,
        facecolor="white",
        **options,
    )
    for ax in grid.flat:
        ax.set_prop_cycle(color=COLOURS)
        if ax.name == "rectilinear":
            ax.spines[["top", "right"]].set_visible(False)
    return list(grid.flat)


def labelled(ax: Axes | None, xlabel: str, ylabel: str, title: str) -> Axes:
    ax = ax or panels(1)[0]
    ax.set(xlabel=xlabel, ylabel=ylabel, title=title)
    return ax


def as_png(draw: Callable[[], object]) -> bytes:
    """The figure that `draw` makes. It is closed, so that the notebook does not show it a second time."""
    others = set(plt.get_fignums())
    try:
        draw()
        buffer = io.BytesIO()
        plt.savefig(buffer, format="png")
        return buffer.getvalue()
    finally:
        for number in set(plt.get_fignums()) - others:
            plt.close(number)

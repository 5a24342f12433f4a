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
    if options.get("subplot_kw", {}).get("projection") == "3d":  # matplotlib 3.10 cannot lay these out by itself
        options["gridspec_kw"] = {
            "left": 0,
            "right": 0.95,
            "bottom": 0.02,
            "top": 1 - 0.08 / rows,
            "wspace": 0.05,
            "hspace": 0.1,
        }
    else:
        options["layout"] = "constrained"
    _, grid = plt.subplots(
        rows, columns, figsize=(width * columns, height * rows), squeeze=False, facecolor="white", **options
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

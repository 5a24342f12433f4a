"""The windy gridworld: a grid in which a wind blows the agent upwards."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rlbook_helpers.envs.grid import Grid, Square
from rlbook_helpers.envs.tabular import TabularEnv

WIND = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)


@dataclass(frozen=True)
class WindyGrid(Grid):
    """Each move is shifted up by `wind[column]` squares, for the column that it starts from. It has no walls."""

    wind: Mapping[int, int] = field(default_factory=dict)

    def destination(self, square: Square, move: tuple[int, int]) -> Square:
        # Rows and columns are clipped apart, so an agent that is blown against the top edge still slides along it.
        row, column = square[0] + move[0] - self.wind.get(square[1], 0), square[1] + move[1]
        return min(max(row, 0), self.shape[0] - 1), min(max(column, 0), self.shape[1] - 1)

    def draw(self, state: int) -> np.ndarray:
        squares = Image.fromarray(super().draw(state))
        size = squares.width // self.shape[1]
        picture = Image.new("RGB", (squares.width, squares.height + size // 2), "white")
        picture.paste(squares)
        pen, font = ImageDraw.Draw(picture), ImageFont.load_default(size * 0.25)
        for column, strength in self.wind.items():
            pen.text(((column + 0.5) * size, squares.height + size / 4), f"wind {strength}", "black", font, "mm")
        return np.asarray(picture)


WINDY_GRID = WindyGrid(shape=(7, 10), start=(3, 0), ends=[(3, 7)], wind=dict(enumerate(WIND)))


def windy_grid(grid: WindyGrid = WINDY_GRID, render_mode: str | None = None) -> TabularEnv:
    """Cross a 7×10 grid from (3, 0) to (3, 7) through a crosswind. This is Sutton and Barto's example 6.5.

    Observation: the square, as row * 10 + column.
    Actions: 0 up, 1 right, 2 down, 3 left. The wind of the column that the agent leaves adds 0, 1 or 2 squares upwards.
    Rewards: -1 for every step. The best path takes 15.
    End: terminated at the goal. There is no time limit, unless `gym.make` is given `max_episode_steps`.
    """
    return TabularEnv(grid.table(), render_mode)

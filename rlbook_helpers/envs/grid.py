"""Grid worlds: a layout, the transition table that it implies, and its picture."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rlbook_helpers.envs.tabular import Table, TabularEnv, Transition
from rlbook_helpers.palette import BLUE, GREEN, GREY, RED, tint

Square = tuple[int, int]
MOVES = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}


@dataclass(frozen=True)
class Grid:
    """Squares are (row, column) from the top left, and the state of one is row * columns + column.

    Stepping onto a square in `rewards` pays that reward in place of `step_reward`. A move into a wall or off the edge
    leaves the agent where it is.
    """

    shape: tuple[int, int]
    start: Square
    ends: Collection[Square]
    walls: Collection[Square] = ()
    rewards: Mapping[Square, float] = field(default_factory=dict)
    step_reward: float = -1.0

    def state(self, square: Square) -> int:
        return square[0] * self.shape[1] + square[1]

    def squares(self) -> list[Square]:
        return [(row, column) for row in range(self.shape[0]) for column in range(self.shape[1])]

    def destination(self, square: Square, move: tuple[int, int]) -> Square:
        row, column = square[0] + move[0], square[1] + move[1]
        inside = 0 <= row < self.shape[0] and 0 <= column < self.shape[1]
        return (row, column) if inside and (row, column) not in self.walls else square

    def transitions(self, square: Square, move: tuple[int, int]) -> list[Transition]:
        if square in self.ends or square in self.walls:
            return [Transition(1.0, self.state(square), 0.0, True)]
        reached = self.destination(square, move)
        return [Transition(1.0, self.state(reached), self.rewards.get(reached, self.step_reward), reached in self.ends)]

    def table(self) -> Table:
        rows = [[self.transitions(square, move) for move in MOVES.values()] for square in self.squares()]
        return Table(rows, self.state(self.start), [str(square) for square in self.squares()], list(MOVES), self.draw)

    def draw(self, state: int) -> np.ndarray:
        size = min(60, 600 // max(self.shape))
        picture = Image.new("RGB", (self.shape[1] * size + 1, self.shape[0] * size + 1), "white")
        pen, font = ImageDraw.Draw(picture), ImageFont.load_default(size * 0.28)
        for square in self.squares():
            top, left, reward = square[0] * size, square[1] * size, self.rewards.get(square)
            colour = GREY if square in self.walls else "white"
            if reward is not None or square in self.ends:
                colour = tint(RED if (reward or 0) < self.step_reward else GREEN)
            pen.rectangle((left, top, left + size, top + size), fill=colour, outline=GREY)
            lines = ["start"] * (square == self.start) + ["end"] * (square in self.ends)
            lines += [] if reward is None else [f"{reward:+g}"]
            pen.text((left + size / 2, top + size / 2), "\n".join(lines), "black", font, "mm", align="center")
        row, column = divmod(state, self.shape[1])
        pen.circle(((column + 0.5) * size, (row + 0.5) * size), size * 0.42, outline=BLUE, width=size // 12)
        return np.asarray(picture)


GRID_WORLD = Grid(
    shape=(5, 5),
    start=(0, 0),
    ends=[(4, 4)],
    walls=[(1, 1), (2, 2), (3, 1)],
    rewards={(4, 4): 10.0, (2, 3): -5.0, (1, 3): 2.0},
    step_reward=-0.1,
)


def grid_world(grid: Grid = GRID_WORLD, render_mode: str | None = None) -> TabularEnv:
    """Walk from the top left of a 5×5 grid to the bottom right.

    Observation: the square, as row * 5 + column.
    Actions: 0 up, 1 right, 2 down, 3 left.
    Rewards: +10 at the goal, +2 at each visit to the bonus, -5 at each visit to the trap, -0.1 for any other step.
    End: terminated at the goal, truncated after 100 steps.
    """
    return TabularEnv(grid.table(), render_mode)

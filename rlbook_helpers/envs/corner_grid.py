"""The gridworld of Sutton and Barto's example 4.1, which has an exit in each of two opposite corners."""

from rlbook_helpers.envs.grid import Grid
from rlbook_helpers.envs.tabular import TabularEnv

CORNER_GRID = Grid(shape=(4, 4), start=(3, 0), ends=[(0, 0), (3, 3)], step_reward=-1.0)


def corner_grid(render_mode: str | None = None) -> TabularEnv:
    """Walk from the bottom left of a 4×4 grid to its top left or its bottom right.

    Observation: the square, as row * 4 + column.
    Actions: 0 up, 1 right, 2 down, 3 left.
    Rewards: -1 for every step, the last included.
    End: terminated at either exit, never truncated.
    """
    return TabularEnv(CORNER_GRID.table(), render_mode)

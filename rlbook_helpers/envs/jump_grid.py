"""The gridworld of Sutton and Barto's example 3.5, in which two squares pay the agent and throw it elsewhere."""

from rlbook_helpers.envs.grid import Grid, Square
from rlbook_helpers.envs.tabular import TabularEnv, Transition

A, B = (0, 1), (0, 3)
LANDINGS = {A: (4, 1), B: (2, 3)}
BUMP_REWARD = -1.0


class JumpGrid(Grid):
    """A square in `rewards` pays for the step that leaves it, and not for the one that reaches it."""

    def transitions(self, square: Square, move: tuple[int, int]) -> list[Transition]:
        if square in LANDINGS:
            return [Transition(1.0, self.state(LANDINGS[square]), self.rewards[square], False)]
        reached = self.destination(square, move)
        return [Transition(1.0, self.state(reached), BUMP_REWARD if reached == square else self.step_reward, False)]


JUMP_GRID = JumpGrid(shape=(5, 5), start=(0, 0), ends=[], rewards={A: 10.0, B: 5.0}, step_reward=0.0)


def jump_grid(render_mode: str | None = None) -> TabularEnv:
    """Roam a 5×5 grid from its top left. Any action on A (0, 1) leads to (4, 1), and any on B (0, 3) to (2, 3).

    Observation: the square, as row * 5 + column.
    Actions: 0 up, 1 right, 2 down, 3 left.
    Rewards: +10 for leaving A, +5 for leaving B, -1 for walking into the edge, 0 for any other step.
    End: never terminated, truncated after 100 steps.
    """
    return TabularEnv(JUMP_GRID.table(), render_mode)

"""Baird's counterexample, on which off-policy TD learning with linear values diverges."""

import numpy as np

from rlbook_helpers.envs.tabular import Table, TabularEnv, Transition

UPPER_STATES, LOWER_STATE = range(6), 6
FEATURES = np.array(  # one row for each state
    [
        [2, 0, 0, 0, 0, 0, 0, 1],
        [0, 2, 0, 0, 0, 0, 0, 1],
        [0, 0, 2, 0, 0, 0, 0, 1],
        [0, 0, 0, 2, 0, 0, 0, 1],
        [0, 0, 0, 0, 2, 0, 0, 1],
        [0, 0, 0, 0, 0, 2, 0, 1],
        [0, 0, 0, 0, 0, 0, 1, 2],
    ],
    dtype=float,
)


def baird(render_mode: str | None = None) -> TabularEnv:
    """Seven states and no rewards, so every value is 0 under every policy.

    Observation: the state. 0 to 5 are the upper states, and 6, where an episode starts, is the lower one.
    Actions: 0 scatters, to any of the upper states with equal chance. 1 drops, to the lower state.
    Rewards: always 0.
    End: never.
    """
    scatter = [Transition(1 / len(UPPER_STATES), state, 0.0, False) for state in UPPER_STATES]
    drop = [Transition(1.0, LOWER_STATE, 0.0, False)]
    names = [f"state {state}" for state in range(len(FEATURES))]
    return TabularEnv(Table([[scatter, drop]] * len(names), LOWER_STATE, names, ["scatter", "drop"]), render_mode)

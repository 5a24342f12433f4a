"""Probes: tasks of one or two steps whose values are known, so that the first one an agent fails locates its bug."""

from typing import Any

import gymnasium as gym
import numpy as np

from rlbook_helpers.envs.tabular import checked_action

END = None
Outcome = tuple[float, int | None]  # the reward, and the next state

# For each kind: its possible starts, and for each state the outcomes of actions 0 and 1.
_TASKS: dict[str, tuple[tuple[int, ...], dict[int, tuple[Outcome, Outcome]]]] = {
    "constant": ((1,), {1: ((1, END), (1, END))}),
    "look": ((-1, 1), {-1: ((-1, END), (-1, END)), 1: ((1, END), (1, END))}),
    "choose": ((1,), {1: ((-1, END), (1, END))}),
    "match": ((-1, 1), {-1: ((1, END), (-1, END)), 1: ((-1, END), (1, END))}),
    "wait": ((-1,), {-1: ((0, 1), (0, 1)), 1: ((1, END), (1, END))}),
    "plan": ((-1,), {-1: ((0, 1), (0, 1)), 1: ((-1, END), (1, END))}),
    "endless": ((1,), {1: ((1, 1), (1, 1))}),
}
KINDS = tuple(_TASKS)


class Probe(gym.Env):
    """A tiny task that tests one part of an agent. `states` lists the states of this `kind`.

    Observation: the state, -1 or 1, as a float32 array of shape (1,). A terminal observation repeats the last state.
    Actions: 0 and 1.
    Rewards, by `kind`:
        "constant": one step in state 1, which pays 1.
        "look": one step in a random state, which pays the state's own number.
        "choose": one step in state 1. Action 0 pays -1, and action 1 pays 1.
        "match": one step in a random state. Action 0 in state -1 and action 1 in state 1 pay 1, the others -1.
        "wait": a step from state -1 to state 1, which pays 0, and then "constant".
        "plan": the same first step, and then "choose".
        "endless": every step stays in state 1, and pays 1.
    End: terminated after those steps, but "endless" never terminates, and is truncated after two.
    """

    metadata = {"render_modes": []}

    def __init__(self, kind: str = "constant") -> None:
        if kind not in KINDS:
            raise ValueError(f"A probe's kind is one of {', '.join(KINDS)}, not {kind!r}.")
        self._starts, self._outcomes = _TASKS[kind]
        self.states = tuple(self._outcomes)
        self.observation_space, self.action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(2)
        self._state, self._steps = self._starts[0], 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, self._steps = self._starts[int(self.np_random.random() * len(self._starts))], 0
        return np.array([self._state], np.float32), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        reward, next_state = self._outcomes[self._state][checked_action(action, 2)]
        self._steps += 1
        self._state = self._state if next_state is None else next_state
        terminated = next_state is END
        return np.array([self._state], np.float32), float(reward), terminated, not terminated and self._steps >= 2, {}

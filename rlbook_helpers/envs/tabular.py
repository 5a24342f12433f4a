"""One environment class for every task that a transition table describes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np


class Transition(NamedTuple):
    """One thing that an action may lead to. The fields are in the order of Gymnasium's `P` tables."""

    probability: float
    next_state: int
    reward: float
    terminated: bool


@dataclass(frozen=True)
class Table:
    """`P[state][action]` lists the transitions. A terminal state leads to itself, with no reward."""

    P: Sequence[Sequence[Sequence[Transition]]]
    start: int
    state_names: Sequence[str]
    action_names: Sequence[str]
    draw: Callable[[int], np.ndarray] | None = None  # a picture of a state


class TabularEnv(gym.Env):
    """Samples from a `Table`. States and actions are the integers from 0."""

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}

    def __init__(self, table: Table, render_mode: str | None = None) -> None:
        self.table, self.P, self.render_mode = table, table.P, render_mode
        if table.draw is None:
            self.metadata = {**self.metadata, "render_modes": ["ansi"]}
        self.observation_space = gym.spaces.Discrete(len(table.P))
        self.action_space = gym.spaces.Discrete(len(table.action_names))
        self.action_names = table.action_names
        self.state = table.start

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        """`options={"state": s}` starts the episode in the state s."""
        super().reset(seed=seed)
        self.state = int((options or {}).get("state", self.table.start))
        return self.state, {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        transitions = self.P[self.state][checked_action(action, len(self.action_names))]
        chance = self.np_random.random() if len(transitions) > 1 else 0.0
        for transition in transitions:
            chance -= transition.probability
            if chance < 0:
                break
        self.state = transition.next_state
        return self.state, transition.reward, transition.terminated, False, {}

    def render(self) -> Any:
        if self.render_mode == "rgb_array" and self.table.draw:
            return self.table.draw(self.state)
        return f"You are at {self.table.state_names[self.state]}." if self.render_mode == "ansi" else None


def checked_action(action: Any, actions: int) -> int:
    """Indexing would read -1 as the last action, and hide the bug that produced it."""
    if action not in range(actions):
        raise ValueError(f"An action must be a whole number from 0 to {actions - 1}, not {action!r}.")
    return int(action)

"""The many-armed bandit."""

from collections.abc import Sequence
from typing import Any, Literal

import gymnasium as gym
import numpy as np

from rlbook_helpers.envs.tabular import checked_action


class Bandit(gym.Env):
    """Pull one arm at a time. Each `reset` draws new true means, unless `means` fixes them.

    Observation: always 0, since a bandit has one state.
    Actions: the number of an arm.
    Rewards: with `payout="normal"`, the arm's mean plus normal noise of standard deviation 1, and the means are
        themselves standard normal. With `payout="win or lose"`, 1 with the arm's probability and otherwise 0, and the
        probabilities are uniform between 0.1 and 0.9. Each step adds normal noise of size `drift` to every mean.
    End: never.

    `info["means"]` holds the true means at the time of the pull. It is there to measure an agent, not to guide one.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 4}

    def __init__(
        self,
        arms: int = 10,
        payout: Literal["normal", "win or lose"] = "normal",
        means: Sequence[float] | None = None,
        drift: float = 0.0,
        render_mode: str | None = None,
    ) -> None:
        if payout not in ("normal", "win or lose"):
            raise ValueError(f'payout must be "normal" or "win or lose", not {payout!r}.')
        self.arms = arms if means is None else len(means)
        self.render_mode, self._normal, self._fixed, self._drift = render_mode, payout == "normal", means, drift
        self.observation_space, self.action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(self.arms)
        self.action_names = [f"arm {arm}" for arm in range(self.arms)]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        if self._fixed is not None:
            self.means = np.array(self._fixed, dtype=float)
        elif self._normal:
            self.means = self.np_random.standard_normal(self.arms)
        else:
            self.means = self.np_random.uniform(0.1, 0.9, self.arms)
        self._pulls, self._paid = [0] * self.arms, [0.0] * self.arms
        return 0, {"means": self.means.copy()}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        arm, means, rng = checked_action(action, self.arms), self.means, self.np_random
        reward = float(means[arm] + rng.standard_normal() if self._normal else rng.random() < means[arm])
        self._pulls[arm] += 1
        self._paid[arm] += reward
        if self._drift:
            self.means = means + self._drift * rng.standard_normal(self.arms)
        return 0, reward, False, False, {"means": means.copy()}

    def render(self) -> Any:
        if self.render_mode != "ansi":
            return None
        tallies = zip(self.action_names, self._paid, self._pulls)
        return "\n".join(f"{name}: paid {paid:.3g} in {pulls} pulls" for name, paid, pulls in tallies)

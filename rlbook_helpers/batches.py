"""Many copies of an environment that step together, for training and for evaluation."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from numpy.typing import ArrayLike

TRIAL_SEED = 1_000_000  # far from the seeds that training uses
_AT_ONCE = AutoresetMode.SAME_STEP


class EnvBatch:
    """`count` copies of a registered environment, or a list of environments. One whose episode ends starts again.

    `obs` has a row for each copy: what it sees now. `steps` counts the steps of all copies together. For each finished
    episode, `returns` has its total reward and `ends` the value of `steps` at its end.
    """

    def __init__(self, env: str | Sequence[gym.Env], count: int = 1, seed: int = 0, **settings: Any) -> None:
        self.vector = _vector(env, count, settings)
        self.count = self.vector.num_envs
        self.observation_space: Any = self.vector.single_observation_space
        self.action_space: Any = self.vector.single_action_space
        # Copy i gets the seed + i, so neighbouring seeds would share most of their episodes.
        self.obs: np.ndarray = self.vector.reset(seed=int(np.random.default_rng(seed).integers(2**31)))[0]
        self.steps = 0
        self.returns: list[float] = []
        self.ends: list[int] = []
        self._totals = np.zeros(self.count)

    def step(self, action: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Take one action in each copy, and return `next_obs, reward, terminated, truncated`, with a row for each.

        `next_obs` is where the action led, even if that ended the episode. `obs` then shows the next one's start.
        """
        self.obs, reward, terminated, truncated, info = self.vector.step(np.asarray(action))
        self.steps += self.count
        self._totals += reward
        next_obs = self.obs.copy()
        for copy in np.flatnonzero(terminated | truncated):
            next_obs[copy] = info["final_obs"][copy]
            self.returns.append(float(self._totals[copy]))
            self.ends.append(self.steps)
            self._totals[copy] = 0.0
        return next_obs, reward.astype(np.float32), terminated, truncated


def trial_returns(
    policy: Callable[[np.ndarray], ArrayLike], env: str, episodes: int = 100, seed: int = TRIAL_SEED, **settings: Any
) -> np.ndarray:
    """The total reward of each of `episodes` episodes. `policy` turns a batch of observations into actions.

    Each copy plays exactly one episode. Taking the first ones to finish would favour short episodes.
    """
    if gym.spec(env).vector_entry_point:
        vector = gym.make_vec(env, episodes, **settings)
        obs, totals, going = vector.reset(seed=seed)[0], np.zeros(episodes), np.ones(episodes, bool)
        while going.any():
            obs, reward, terminated, truncated, _ = vector.step(np.asarray(policy(obs)))
            totals += reward * going
            going &= ~(terminated | truncated)
        return totals
    copies = [gym.make(env, disable_env_checker=True, **settings) for _ in range(episodes)]
    obs, totals = np.array([copy.reset(seed=seed + n)[0] for n, copy in enumerate(copies)]), np.zeros(episodes)
    playing = set(range(episodes))
    while playing:
        action = np.asarray(policy(obs))
        for n in list(playing):
            obs[n], gain, ended, cut, _ = copies[n].step(action[n])
            totals[n] += gain
            if ended or cut:
                playing.remove(n)
    return totals


def _vector(env: str | Sequence[gym.Env], count: int, settings: dict[str, Any]) -> VectorEnv:
    if not isinstance(env, str):
        return SyncVectorEnv([functools.partial(lambda one: one, one) for one in env], autoreset_mode=_AT_ONCE)
    if env.startswith("rlbook/") and gym.spec(env).vector_entry_point:  # ours start again at once
        return gym.make_vec(env, count, **settings)
    return gym.make_vec(env, count, "sync", {"autoreset_mode": _AT_ONCE}, disable_env_checker=True, **settings)

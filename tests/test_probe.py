"""The probe environments."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from rlbook_helpers import EnvBatch, trial_returns
from rlbook_helpers.envs.probe import KINDS

GAMMA = 0.8
VALUES = {  # worked on paper: for each state, the optimal values of its two actions
    "constant": {1: [1, 1]},
    "look": {-1: [-1, -1], 1: [1, 1]},
    "choose": {1: [-1, 1]},
    "match": {-1: [1, -1], 1: [-1, 1]},
    "wait": {-1: [GAMMA, GAMMA], 1: [1, 1]},
    "plan": {-1: [GAMMA, GAMMA], 1: [-1, 1]},
    "endless": {1: [1 / (1 - GAMMA)] * 2},
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.filterwarnings("error")
def test_every_kind_passes_gymnasiums_own_check(kind):
    check_env(gym.make("rlbook/Probe-v0", kind=kind).unwrapped)


@pytest.mark.parametrize("kind", KINDS)
def test_tabular_q_learning_finds_the_values_worked_on_paper(kind):
    envs, rng, q = EnvBatch("rlbook/Probe-v0", kind=kind), np.random.default_rng(0), {}
    for _ in range(300):
        state, action = envs.obs.item(), rng.integers(2)
        next_obs, reward, terminated, _ = envs.step([action])
        future = 0 if terminated[0] else max(q.get(next_obs.item(), [0]))
        q.setdefault(state, [0, 0])[action] = reward[0] + GAMMA * future
    assert q == {state: pytest.approx(values, abs=1e-4) for state, values in VALUES[kind].items()}
    assert sorted(q) == list(gym.make("rlbook/Probe-v0", kind=kind).unwrapped.states)


def test_the_endless_probe_is_cut_off_after_two_steps_of_every_episode():
    envs = EnvBatch("rlbook/Probe-v0", kind="endless")
    endings = [np.concatenate(envs.step([0])[2:]).tolist() for _ in range(4)]
    assert endings == [[False, False], [False, True]] * 2


def test_random_starts_are_equally_likely():
    returns = trial_returns(lambda obs: np.zeros(len(obs), int), "rlbook/Probe-v0", 400, kind="look")
    assert set(returns) == {-1, 1} and abs(returns.mean()) < 0.2


def test_an_unknown_kind_or_action_is_named():
    with pytest.raises(ValueError, match="one of constant, look"):
        gym.make("rlbook/Probe-v0", kind="hard")
    with pytest.raises(ValueError, match="from 0 to 1"):
        gym.make("rlbook/Probe-v0").unwrapped.step(-1)

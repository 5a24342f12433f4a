"""The course's environments."""

import math
import subprocess
import sys
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from rlbook_helpers import replay
from rlbook_helpers.envs.tabular import TabularEnv

NAMES = [name for name in gym.registry if name.startswith("rlbook/")]
TABULAR = [name for name in NAMES if isinstance(gym.make(name).unwrapped, TabularEnv)]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_own_check(name):
    check_env(gym.make(name).unwrapped)


@pytest.mark.parametrize("name", TABULAR)
def test_samples_agree_with_the_table(name):
    env = gym.make(name).unwrapped
    env.reset(seed=0)
    for state, row in enumerate(env.P):
        for action, transitions in enumerate(row):
            wanted, seen, draws = Counter(), Counter(), 1 if len(transitions) == 1 else 1500
            for probability, *outcome in transitions:
                wanted[tuple(outcome)] += probability
            for _ in range(draws):
                env.reset(options={"state": state})
                seen[env.step(action)[:3]] += 1 / draws
            assert sum(wanted.values()) == pytest.approx(1) and seen.keys() <= wanted.keys()
            assert all(abs(seen[k] - p) <= 5 * math.sqrt(abs(p * (1 - p)) / draws) + 1e-9 for k, p in wanted.items())


def test_the_grid_world_has_its_walls_and_rewards():
    env = gym.make("rlbook/GridWorld-v0")
    env.reset()
    up, right, down = 0, 1, 2
    steps = [env.step(action)[:3] for action in (up, right, down, right, right, down, down, down, down, right)]
    assert [state for state, _, _ in steps] == [0, 1, 1, 2, 3, 8, 13, 18, 23, 24]
    assert [reward for _, reward, _ in steps] == [-0.1] * 5 + [2, -5, -0.1, -0.1, 10]
    assert [terminated for _, _, terminated in steps] == [False] * 9 + [True]


@pytest.mark.parametrize(("payout", "spread"), [("normal", 1), ("win or lose", 0.4)])
def test_an_arm_pays_its_mean(payout, spread):
    env = gym.make("rlbook/Bandit-v0", payout=payout, means=[0.5, 0.2])
    env.reset(seed=0)
    rewards = [env.step(1)[1] for _ in range(10_000)]
    assert (np.mean(rewards), np.std(rewards)) == pytest.approx((0.2, spread), abs=0.04)


@pytest.mark.parametrize("action", [-1, 4, 0.5, None])
def test_an_impossible_action_is_named(action):
    env = gym.make("rlbook/GridWorld-v0").unwrapped
    with pytest.raises(ValueError, match="from 0 to 3"):
        env.step(action)


def test_a_long_replay_stays_small_and_reports_the_episode():
    episode = replay(gym.make("MountainCar-v0", render_mode="rgb_array"), lambda state: 2 * int(state[1] >= 0), seed=0)
    assert episode.terminated and episode.total_reward == -episode.steps
    assert len(episode.frames) <= 101 and len(episode._repr_html_()) < 300_000


def test_importing_the_helpers_imports_nothing_heavy():
    code = "import sys, rlbook_helpers; assert not {'torch', 'matplotlib', 'grader'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

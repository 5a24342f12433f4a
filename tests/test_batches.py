"""Batches of environments, and what the deep chapters' checks stand on."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from rlbook_helpers import EnvBatch, ScriptedEnv, trial_returns
from rlbook_helpers.deep import as_policy, given_network, gradient


def test_a_step_shows_where_it_led_and_obs_shows_the_next_start():
    envs = EnvBatch([ScriptedEnv([0], [([1], 1), ([2], 2)]), ScriptedEnv([5], [([6], 4)], truncated=True)])
    envs.step([0, 1])
    assert envs.obs.tolist() == [[1], [5]]
    assert [part.tolist() for part in envs.step([0, 1])] == [[[2], [6]], [2, 4], [True, False], [False, True]]
    assert (envs.obs.tolist(), envs.returns, envs.ends, envs.steps) == ([[0], [5]], [4, 3, 4], [2, 4, 4], 4)


def test_a_seed_repeats_its_episodes_and_shares_none_with_its_neighbour():
    one, again, other = (EnvBatch("CartPole-v1", 8, seed).obs[:, 0].tolist() for seed in (1, 1, 2))
    assert one == again and not set(one) & set(other)


def test_trials_equal_episodes_played_one_by_one():
    def push_along(obs):
        return 2 * (obs[..., 1] >= 0)

    wanted = []
    for seed in range(7, 12):
        env = gym.make("MountainCar-v0")
        obs, total, done = env.reset(seed=seed)[0], 0, False
        while not done:
            obs, reward, terminated, truncated, _ = env.step(push_along(obs))
            total, done = total + reward, terminated or truncated
        wanted.append(total)
    assert trial_returns(push_along, "MountainCar-v0", 5, seed=7).tolist() == wanted


def test_a_copy_that_finishes_early_adds_no_second_episode():
    returns = trial_returns(lambda obs: np.where(np.arange(2) == 0, 0, obs[:, 2] + obs[:, 3] > 0), "CartPole-v1", 2)
    assert returns[0] < 12 and returns[1] > 100


def test_a_policy_takes_one_observation_or_many():
    policy = as_policy(lambda obs: obs.argmax(dim=1))
    assert policy(np.array([0.0, 1.0])) == 1 and policy(np.eye(2)).tolist() == [0, 1]


def test_gradients_are_the_slopes_and_zero_where_a_loss_is_cut_off():
    line, obs = given_network([2, 1], np.random.default_rng(0)), torch.tensor([3.0, -1.0], requires_grad=True)
    assert gradient(line(obs), line).tolist() == [3, -1, 1]
    assert gradient(line(obs), obs).tolist() == pytest.approx([0.1, -0.1])
    assert gradient(line(obs.detach()), obs).tolist() == [0, 0]
    assert gradient(line(obs).item(), line).tolist() == [0, 0, 0]

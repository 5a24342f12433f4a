"""The tiled maze does what its plan shows, and Baird's counterexample has the properties that it is known for."""

import gymnasium as gym
import numpy as np
import pytest

from rlbook_helpers.envs.baird import FEATURES
from rlbook_helpers.envs.maze import MAZE, PLAN, Maze

UP, RIGHT, DOWN, LEFT = range(4)


@pytest.fixture(scope="module")
def maze():
    return gym.make("rlbook/TiledMaze-v0")


def walk(env, location, actions):
    env.reset(options={"state": 64 * location[0] + location[1]})
    state, reward, terminated, _, _ = [env.step(action) for action in actions][-1]
    return divmod(state, 64), reward, terminated


def test_an_episode_starts_in_the_middle_of_the_tile_marked_s(maze):
    assert divmod(maze.reset()[0], 64) == (4, 4)


def test_a_move_goes_one_location_and_costs_one(maze):
    assert [walk(maze, (4, 4), [action]) for action in range(4)] == [
        (location, -1, False) for location in [(3, 4), (4, 5), (5, 4), (4, 3)]
    ]


def test_the_agent_crosses_open_borders_and_stops_at_walls(maze):
    assert walk(maze, (4, 4), [RIGHT] * 40)[0] == (4, 23)
    assert walk(maze, (4, 12), [DOWN] * 9)[0] == (7, 12)
    assert walk(maze, (12, 12), [UP] * 9)[0] == (8, 12)
    assert walk(maze, (4, 4), [UP] * 9 + [LEFT] * 9)[0] == (0, 0)


def test_the_shortest_path_ends_the_episode_after_the_34_steps_that_the_chapter_gives(maze):
    route = [RIGHT] * 12 + [DOWN] * 12 + [LEFT] + [DOWN] * 8 + [RIGHT]
    assert walk(maze, (4, 4), route) == ((24, 16), -1, True)
    within_reach = {maze.reset()[0]}
    for _ in range(len(route) - 1):
        steps = [step for state in within_reach for (step,) in maze.unwrapped.P[state]]
        assert not any(step.terminated for step in steps)
        within_reach = {step.next_state for step in steps}


def test_every_tile_is_joined_to_the_goal():
    every, joined = list(np.ndindex(8, 8)), {MAZE.goal}
    while more := {tile for tile in every if tile not in joined and any(MAZE.is_open(tile, near) for near in joined)}:
        joined |= more
    assert len(joined) == 64


@pytest.mark.parametrize("other", [(0, 0), (1, 1), (0, 2), (-1, 0), (0, -1)])
def test_only_tiles_that_share_a_side_can_be_open_to_each_other(other):
    assert not MAZE.is_open((0, 0), other)


@pytest.mark.parametrize("plan", ["+-+", PLAN.replace("G", " "), PLAN.replace("|S ", "| S"), PLAN.replace("G", "S")])
def test_a_faulty_plan_is_refused(plan):
    with pytest.raises(ValueError, match="plan"):
        Maze(plan)


def test_bairds_expected_td_update_is_unstable_off_policy_and_stable_on_policy():
    moves = np.zeros((2, 7, 7))
    for state, row in enumerate(gym.make("rlbook/Baird-v0").unwrapped.P):
        for action, transitions in enumerate(row):
            for probability, next_state, reward, terminated in transitions:
                assert reward == 0 and not terminated
                moves[action, state, next_state] += probability
    behaviour = (6 * moves[0] + moves[1]) / 7
    assert np.allclose(behaviour, 1 / 7)

    def growth(policy):
        return np.linalg.eigvals(FEATURES.T @ (0.99 * policy - np.eye(7)) @ FEATURES / 7).real.max()

    assert growth(moves[1]) > 0.1
    assert growth(behaviour) < 1e-12

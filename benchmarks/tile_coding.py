"""Time chapter 7's Mountain Car agent and the NumPy tile coder, each beside a plain Python loop over the tilings.

Run it with `python benchmarks/tile_coding.py`. It stops with an error if the two sides of a comparison disagree.
"""

import platform
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from reference import reference_answers

from rlbook_helpers import IHT, TileCoder

TILINGS, ACROSS, ACTIONS = 8, 8, 3
EPISODES, ALPHA, GAMMA = 500, 0.5, 1.0
BATCHES = (10, 100, 1_000, 100_000)
REPEATS = 3


BOOK = reference_answers("07_function_approximation")
LOW, HIGH = BOOK["LOW"].tolist(), BOOK["HIGH"].tolist()
CODER = TileCoder(LOW, HIGH, TILINGS, ACROSS)


def loop_tiles(state: list[float]) -> list[int]:
    """The coder's indices, for any number of dimensions. It works on Python floats, and scales the state only once."""
    last = TILINGS * ACROSS
    cell = [min(max(int((v - low) / (high - low) * last), 0), last) for v, low, high in zip(state, LOW, HIGH)]
    active = []
    for tiling in range(TILINGS):
        index, stride = 0, 1
        for dimension, place in enumerate(cell):
            index += (place + tiling * (2 * dimension + 1) % TILINGS) // TILINGS * stride
            stride *= ACROSS + 1
        active.append(tiling * stride + index)
    return active


def loop_agent(active: Callable[[list[float], int], list[int]], size: int) -> list[float]:
    """The textbook's pseudocode, in which each use of q(s, a) or its gradient finds the features again."""
    env, rng, w = new_env(), np.random.default_rng(0), [0.0] * size

    def q(state: list[float], action: int) -> float:
        # NumPy adds eight numbers in this order. Another could round a tie differently, and so change the episodes.
        a, b, c, d, e, f, g, h = [w[i] for i in active(state, action)]
        return ((a + b) + (c + d)) + ((e + f) + (g + h))

    def choose(state: list[float]) -> int:
        return BOOK["epsilon_greedy"](np.array([q(state, action) for action in range(ACTIONS)]), 0.0, rng)

    totals = []
    for _ in range(EPISODES):
        state = env.reset()[0].tolist()
        action, total, done = choose(state), 0.0, False
        while not done:
            observation, reward, terminated, truncated, _ = env.step(action)
            next_state = observation.tolist()
            next_action = choose(next_state)
            target = reward if terminated else reward + GAMMA * q(next_state, next_action)
            step = ALPHA / TILINGS * (target - q(state, action))
            for i in active(state, action):
                w[i] += step
            state, action, total, done = next_state, next_action, total + reward, terminated or truncated
        totals.append(total)
    return totals


def plain_loop() -> list[float]:
    return loop_agent(lambda state, action: [i + action * CODER.size for i in loop_tiles(state)], ACTIONS * CODER.size)


def hashed_loop() -> list[float]:
    table = IHT(4096)
    return loop_agent(lambda state, action: BOOK["car_tiles"](table, state, action), table.size)


def chapter_agent() -> list[float]:
    env, rng, coder = new_env(), np.random.default_rng(0), TileCoder(LOW, HIGH, TILINGS, ACROSS)
    all_actions, choose_action, w = BOOK["all_actions"], BOOK["choose_action"], np.zeros(ACTIONS * coder.size)

    features = coder.remembering(lambda state_tiles: all_actions(state_tiles, coder.size, ACTIONS))

    def policy(w: np.ndarray, x: np.ndarray) -> int:
        return choose_action(w, x, 0.0, rng)

    return [BOOK["sarsa_episode"](env, features, policy, w, ALPHA, GAMMA) for _ in range(EPISODES)]


def new_env() -> gym.Env:
    env = gym.make("MountainCar-v0")
    env.reset(seed=0)
    return env


def race(contestants: dict[str, Callable[[], Any]], calls: int = 1) -> tuple[dict[str, float], Any]:
    """The best seconds a call of each, and their common result. They take turns, so a slow spell hits them all."""
    seconds, results = dict.fromkeys(contestants, np.inf), {}
    for _ in range(REPEATS):
        for name, run in contestants.items():
            began = time.perf_counter()
            for _ in range(calls):
                results[name] = run()
            seconds[name] = min(seconds[name], (time.perf_counter() - began) / calls)
    first, *others = results.values()
    if not all(np.array_equal(first, other) for other in others):
        raise SystemExit(f"The results of {' and '.join(results)} differ, so their times cannot be compared.")
    return seconds, first


def main() -> None:
    print(f"Python {platform.python_version()}, NumPy {np.__version__}, {platform.machine()}; best of {REPEATS}")
    seconds, totals = race({"chapter's agent": chapter_agent, "plain loop": plain_loop, "loop on tiles": hashed_loop})
    steps = -sum(totals)
    print(f"\nSARSA on Mountain Car: the same {EPISODES} episodes and {steps:,.0f} steps, environment included")
    for name, taken in seconds.items():
        ratio = taken / seconds["chapter's agent"]
        print(f"{name:16}{taken:6.2f} s {1e6 * taken / steps:6.1f} µs a step {ratio:6.2f} times the agent's time")

    print(f"\n{'states':>8}{'plain loop':>15}{'TileCoder':>15}{'speed-up':>10}")
    for count in BATCHES:
        states = np.random.default_rng(0).uniform(LOW, HIGH, size=(count, len(LOW)))
        rows = states.tolist()
        contestants = {"loop": lambda rows=rows: [loop_tiles(row) for row in rows], "coder": lambda s=states: CODER(s)}
        loop, coder = race(contestants, calls=max(1, 20_000 // count))[0].values()
        print(f"{count:8,}{1e6 * loop:12,.1f} µs{1e6 * coder:12,.1f} µs{loop / coder:10.1f}")


if __name__ == "__main__":
    main()

"""The random walk: a row of states whose true values are known exactly."""

from rlbook_helpers.envs.tabular import Table, TabularEnv, Transition


def random_walk(states: int = 5, left_reward: float = 0.0, render_mode: str | None = None) -> TabularEnv:
    """Stagger left and right at random, from the middle of a row of `states` places, until you step off one end.

    Observation: the place, from 1 to `states`. The left end is 0 and the right end is `states` + 1.
    Actions: only 0, which steps left or right with equal probability. There is nothing to decide, only to predict.
    Rewards: +1 on reaching the right end, `left_reward` on reaching the left end, and 0 for any other step.
    End: terminated at either end.
    """
    if states < 1 or states % 2 == 0:
        raise ValueError(f"A walk starts in the middle, so `states` must be odd and positive, not {states!r}.")
    rewards = {0: float(left_reward), states + 1: 1.0}

    def transitions(state: int) -> list[Transition]:
        if state in rewards:
            return [Transition(1.0, state, 0.0, True)]
        return [Transition(0.5, place, rewards.get(place, 0.0), place in rewards) for place in (state - 1, state + 1)]

    names = ["the left end", *(f"place {place}" for place in range(1, states + 1)), "the right end"]
    rows = [[transitions(state)] for state in range(states + 2)]
    return TabularEnv(Table(rows, (states + 1) // 2, names, ["step"]), render_mode)

"""The course's environments. `gym.make("rlbook/GridWorld-v0")` makes one by its registered name."""

import gymnasium as gym


def _register(name: str, entry_point: str, max_episode_steps: int | None = None, **kwargs: object) -> None:
    gym.register(f"rlbook/{name}", f"{__name__}.{entry_point}", max_episode_steps=max_episode_steps, kwargs=kwargs)


_register("Bandit-v0", "bandit:Bandit")
_register("SlotMachines-v0", "bandit:Bandit", arms=4, payout="win or lose")
_register("TreasureHunt-v0", "treasure:treasure_hunt", 30)
_register("GridWorld-v0", "grid:grid_world", 100)

"""The treasure hunt: eight places on an island, two of them endings."""

from rlbook_helpers.envs.tabular import Table, TabularEnv, Transition

CHANCE_OF_GETTING_LOST = 0.1
REWARD_ON_ARRIVAL = {
    "beach": -1,
    "jungle": -1,
    "dunes": -1,
    "river": -2,
    "swamp": -5,
    "cave": -3,
    "wreck": 50,
    "temple": 100,
}
PATHS = {  # where the left path and the right path lead; the endings have none
    "beach": ("jungle", "dunes"),
    "jungle": ("swamp", "river"),
    "dunes": ("river", "wreck"),
    "river": ("cave", "dunes"),
    "swamp": ("jungle", "beach"),
    "cave": ("swamp", "temple"),
}


def treasure_hunt(render_mode: str | None = None) -> TabularEnv:
    """Find a treasure on an island, without a map.

    Observation: the place, from 0 (the beach, where the hunt starts) to 7.
    Actions: 0 takes the left path and 1 the right. One time in ten the hunter gets lost and comes out at the beach.
    Rewards: +100 at the temple, +50 at the wreck, and between -1 and -5 on reaching any other place.
    End: terminated at the temple or the wreck, truncated after 30 steps.
    """
    places = list(REWARD_ON_ARRIVAL)

    def arrive(place: str, probability: float) -> Transition:
        return Transition(probability, places.index(place), float(REWARD_ON_ARRIVAL[place]), place not in PATHS)

    rows = [
        [[arrive(goal, 1 - CHANCE_OF_GETTING_LOST), arrive("beach", CHANCE_OF_GETTING_LOST)] for goal in PATHS[place]]
        if place in PATHS
        else [[Transition(1.0, state, 0.0, True)]] * 2
        for state, place in enumerate(places)
    ]
    return TabularEnv(Table(rows, 0, [f"the {place}" for place in places], ["left path", "right path"]), render_mode)

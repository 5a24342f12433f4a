"""Gymnasium's Blackjack, with numbered states and a start that can be chosen."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text.blackjack import BlackjackEnv, sum_hand

from rlbook_helpers.envs.tabular import checked_action

STICK, HIT = 0, 1
TOTALS, DEALER_CARDS = range(12, 22), range(1, 11)


class Hand(NamedTuple):
    """What the player knows. The fields are in the order of Gymnasium's observation, and a dealer's ace is 1."""

    total: int
    dealer: int
    usable_ace: bool


HANDS = [Hand(total, dealer, ace) for ace in (False, True) for total in TOTALS for dealer in DEALER_CARDS]
GAME_OVER = len(HANDS)
_STATES: dict[tuple[int, int, int], int] = {hand: state for state, hand in enumerate(HANDS)}


def state_of(total: int, dealer: int, usable_ace: bool) -> int:
    """The number of a hand, which is its place in `HANDS`."""
    if (total, dealer, usable_ace) not in _STATES:
        raise ValueError(
            "A hand has a total from 12 to 21, a dealer's card from 1 (an ace) to 10, and a usable ace or none, "
            f"not {total!r}, {dealer!r} and {usable_ace!r}."
        )
    return _STATES[total, dealer, usable_ace]


class Blackjack(gym.Wrapper):
    """Get nearer to 21 than the dealer, without going over. Gymnasium's own game deals the cards and scores them.

    Observation: the place of the hand in `HANDS`, from 0 to 199, or `GAME_OVER`. A total below 12 cannot go bust, so it
        is given more cards before the episode begins. Every episode begins in the state `start`, if there is one.
    Actions: 0 sticks and 1 hits.
    Rewards: +1 for a win, -1 for a loss, and 0 for a draw or an unfinished game. A 21 of two cards counts like any
        other, so the state holds all that matters.
    End: terminated when the player sticks or goes bust.
    """

    action_names = ("stick", "hit")

    def __init__(self, start: int | None = None, render_mode: str | None = None) -> None:
        self._game: Any = BlackjackEnv(natural=False, sab=False)
        super().__init__(self._game)
        self.observation_space = gym.spaces.Discrete(GAME_OVER + 1)
        self.metadata = {"render_modes": ["ansi"], "render_fps": 4}
        self._start, self._render_mode = start, render_mode
        self._state = GAME_OVER

    @property
    def render_mode(self) -> str | None:  # type: ignore[override]  # read-only, as in gym.Wrapper
        return self._render_mode

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        """`options={"state": s}` starts this one episode in the state s."""
        start = (options or {}).get("state", self._start)
        if start is not None and start not in range(GAME_OVER):
            raise ValueError(f"A game starts in a state from 0 to {GAME_OVER - 1}, not {start!r}. See `state_of`.")
        observation, _ = self._game.reset(seed=seed)
        if not isinstance(self._game.np_random, _QuickGenerator):
            self._game.np_random = _QuickGenerator(self._game.np_random.bit_generator)
        if start is not None:
            observation = hand = HANDS[int(start)]
            # The dealer's hidden card stays as it was dealt.
            self._game.player, self._game.dealer[0] = _cards(hand), hand.dealer
        while observation[0] < TOTALS[0]:
            observation = self._game.step(HIT)[0]
        self._state = _STATES[observation]
        return self._state, {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if self._state == GAME_OVER:
            raise gym.error.ResetNeeded("No game is in play. Call env.reset() to deal one.")
        observation, reward, terminated, truncated, info = self._game.step(checked_action(action, 2))
        self._state = GAME_OVER if terminated else _STATES[observation]
        return self._state, reward, terminated, truncated, info

    def render(self) -> Any:
        if self.render_mode != "ansi":
            return None
        player, dealer = self._game.player, self._game.dealer
        shown = _in_words(dealer) if self._state == GAME_OVER else f"{_names(dealer[:1])} and a hidden card"
        return f"Dealer: {shown}\nYou:    {_in_words(player)}"


class _QuickGenerator(np.random.Generator):
    """Makes the same draws from a list as NumPy does, without the conversion to an array that takes most of a game."""

    def choice(self, a: Any, *args: Any, **options: Any) -> Any:
        if isinstance(a, list) and not args and not options:
            return a[self.integers(len(a))]
        return super().choice(a, *args, **options)


def _cards(hand: Hand) -> list[int]:
    """Cards that make up the hand. The deck is endless, so it does not matter which."""
    if hand.usable_ace:
        return [1, hand.total - 11]
    return [10, hand.total - 10] if hand.total < 21 else [10, 9, 2]


def _names(cards: list[int]) -> str:
    return ", ".join("ace" if card == 1 else str(card) for card in cards)


def _in_words(cards: list[int]) -> str:
    total = sum_hand(cards)
    note = ", bust" if total > 21 else ", with a usable ace" if total != sum(cards) else ""
    return f"{_names(cards)} (total {total}{note})"

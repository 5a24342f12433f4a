"""Tile coding: turn a point into the indices of the tiles that cover it, one in each of several shifted grids."""

import functools
import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

REMEMBERED_CELLS = 20_000  # more than the 65 × 65 of Mountain Car's usual coder, and a few megabytes at most


class IHT:
    """An index hash table: it numbers tiles from 0 in the order in which it first sees them.

    Once all `size` numbers are taken, it warns, and each further tile has to share a number with another.
    """

    def __init__(self, size: int) -> None:
        self.size = _positive("size", size)
        self._indices: dict[tuple[int, ...], int] = {}
        self._warned = False

    def __repr__(self) -> str:
        return f"<IHT with {self.count()} of its {self.size} indices in use>"

    def count(self) -> int:
        """How many indices have been handed out."""
        return len(self._indices)

    def index(self, tile: tuple[int, ...], read_only: bool = False) -> int | None:
        """The index of a tile. With `read_only`, a new tile gets none."""
        known = self._indices.get(tile)
        if known is not None or read_only:
            return known
        if self.count() < self.size:
            return self._indices.setdefault(tile, self.count())
        if not self._warned:
            self._warned = True
            advice = "Make it larger, or check how the inputs are scaled."
            warnings.warn(f"The IHT is full, so different tiles now share an index. {advice}", stacklevel=3)
        return hash(tile) % self.size


def tiles(
    iht_or_size: IHT | int,
    num_tilings: int,
    floats: Iterable[float],
    ints: Iterable[int] = (),
    read_only: bool = False,
) -> list[Any]:
    """The index of the tile that covers the point `floats` in each tiling. The indices are those of Sutton's tiles3.

    Tiles are 1 wide, so scale the point first. Points with different `ints`, such as actions, share no tile. Given a
    size in place of an `IHT`, tiles are hashed to indices below it, and may collide. With `read_only`, a tile that the
    `IHT` has not seen is None.
    """
    _positive("num_tilings", num_tilings)
    if not isinstance(iht_or_size, IHT):
        _positive("size", iht_or_size)
    cell, extra = [math.floor(_finite(value) * num_tilings) for value in floats], tuple(ints)
    found = [
        (k, *[(place + _shift(k, d)) // num_tilings for d, place in enumerate(cell)], *extra)
        for k in range(num_tilings)
    ]
    if isinstance(iht_or_size, IHT):
        return [iht_or_size.index(tile, read_only) for tile in found]
    return [hash(tile) % iht_or_size for tile in found]


class TileCoder:
    """The tilings of `tiles`, laid over the box from `low` to `high` with `tiles_across` tiles along each side.

    It scales its input itself, and a point outside the box counts as the nearest one inside. Every tile has a fixed
    index below `size`. A shifted tiling needs one tile more along each side, so 8 tilings of 8×8 have 8 × 9 × 9.
    """

    def __init__(self, low: ArrayLike, high: ArrayLike, num_tilings: int = 8, tiles_across: int = 8) -> None:
        self.low, self.high = np.array(low, dtype=float, ndmin=1), np.array(high, dtype=float, ndmin=1)
        if self.low.ndim != 1 or self.low.shape != self.high.shape or not self.low.size:
            raise ValueError(f"low and high need one number for each dimension, not {low!r} and {high!r}.")
        if not (np.isfinite([self.low, self.high]).all() and (self.low < self.high).all()):
            raise ValueError(f"The bounds must be finite, with low below high, not {low!r} and {high!r}.")
        self.num_tilings = _positive("num_tilings", num_tilings)
        self.tiles_across = _positive("tiles_across", tiles_across)
        dimensions, side = len(self.low), self.tiles_across + 1
        self.size = self.num_tilings * side**dimensions
        if self.size > np.iinfo(np.intp).max:
            raise ValueError(f"{dimensions} dimensions give too many tiles to number. Use `tiles` with an IHT.")

        # All the tilings' edges together cut the box into small cells, and an index is a sum with one term for each
        # dimension. So a table for each dimension, of shape (cells, tilings), takes the place of all the division.
        self._last = self.num_tilings * self.tiles_across
        self._width = self.high - self.low
        places, k = np.arange(self._last + 1)[:, None], np.arange(self.num_tilings)
        self._terms = [(places + _shift(k, d) % len(k)) // len(k) * side**d for d in range(dimensions)]
        self._terms[0] += k * side**dimensions
        self._axes = list(zip(self.low.tolist(), self._width.tolist()))
        self._one = self.remembering(lambda active: active)

    def __call__(self, states: ArrayLike) -> np.ndarray:
        """The active tiles: of shape (tilings,) for one state, and (..., tilings) for states of shape (..., dims)."""
        points = np.asarray(states)
        if points.shape[-1:] != self.low.shape:
            raise ValueError(f"A state has {len(self.low)} numbers, but this input has the shape {points.shape}.")
        return self._one(points).copy() if points.ndim == 1 else self._many(points)

    def remembering(self, convert: Callable[[np.ndarray], ArrayLike]) -> Callable[[ArrayLike], np.ndarray]:
        """A function from one state to `convert(its tiles)`, worked out only once for all states with the same tiles.

        Its results are shared, and so cannot be changed.
        """
        axes, last = self._axes, self._last

        @functools.lru_cache(REMEMBERED_CELLS)
        def of_cell(*cell: int) -> np.ndarray:
            result = np.array(convert(np.sum([terms[place] for terms, place in zip(self._terms, cell)], axis=0)))
            result.flags.writeable = False
            return result

        def of_state(state: ArrayLike) -> np.ndarray:
            cell, point = [], np.asarray(state).tolist()  # on two numbers, Python's arithmetic is quicker than NumPy's
            if len(point) != len(axes):
                raise ValueError(f"A state has {len(axes)} numbers, not {len(point)}.")
            for value, (low, width) in zip(point, axes):
                place = (value - low) / width * last
                cell.append(int(place) if 0 <= place <= last else 0 if _finite(value) < low else last)
            return of_cell(*cell)

        return of_state

    def _many(self, points: np.ndarray) -> np.ndarray:
        if not np.isfinite(points).all():
            _finite(points[~np.isfinite(points)][0])
        active = None
        for d, terms in enumerate(self._terms):
            places = (points[..., d] - self.low[d]) / self._width[d] * self._last
            found = terms.take(np.minimum(np.maximum(places, 0), self._last).astype(np.intp), axis=0)
            active = found if active is None else np.add(active, found, out=active)
        return np.asarray(active)


def _shift(tiling: Any, dimension: int) -> Any:
    """In units of a tile's width over the number of tilings. Unequal shifts keep the tilings off one diagonal."""
    return tiling * (2 * dimension + 1)


def _positive(name: str, value: int) -> int:
    if not isinstance(value, int | np.integer) or value < 1:
        raise ValueError(f"{name} must be a whole number, 1 or more, not {value!r}.")
    return int(value)


def _finite(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError(f"No tile covers a state that holds {value}.")
    return float(value)

"""Tile coding gives the published indices, and the fast coder groups states just as `tiles` does."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlbook_helpers import IHT, TileCoder, tiles

LOW, HIGH = np.array([-1.2, -0.07]), np.array([0.6, 0.07])


def in_order_of_first_sight(indices):
    numbers = {}
    return [[numbers.setdefault(index, len(numbers)) for index in row] for row in indices]


def test_the_examples_of_the_tiles3_manual_give_its_indices():
    table = IHT(1024)
    assert tiles(table, 8, [3.6, 7.21]) == [0, 1, 2, 3, 4, 5, 6, 7]
    assert tiles(table, 8, [3.7, 7.21]) == [0, 1, 2, 8, 4, 5, 6, 7]
    assert tiles(table, 8, [4, 7]) == [9, 10, 11, 8, 4, 12, 6, 7]
    assert tiles(table, 8, [-37.2, 7]) == list(range(13, 21))


@pytest.mark.parametrize("tilings", [1, 4, 8])
def test_each_tiling_is_a_unit_grid_shifted_by_odd_multiples(tilings):
    points, table = np.random.default_rng(0).uniform(-2, 2, size=(300, 3)), IHT(10_000)
    grids = [
        [(k, *(math.floor(v + k * odd / tilings) for v, odd in zip(point, (1, 3, 5)))) for k in range(tilings)]
        for point in points
    ]
    assert [tiles(table, tilings, point) for point in points] == in_order_of_first_sight(grids)


def test_different_ints_share_no_tile_and_numpy_ints_count_as_ints():
    table = IHT(64)
    first = tiles(table, 8, [0.5], [0])
    assert not set(first) & set(tiles(table, 8, [0.5], [1]))
    assert tiles(table, 8, np.array([0.5]), np.array([0])) == first


def test_reading_only_hands_out_no_index():
    table = IHT(64)
    tiles(table, 8, [3.6, 7.21])
    assert tiles(table, 8, [3.7, 7.21], read_only=True) == [0, 1, 2, None, 4, 5, 6, 7]
    assert table.count() == 8


def test_a_full_table_warns_once_and_keeps_its_old_indices():
    table = IHT(8)
    first = tiles(table, 8, [0.0])
    with pytest.warns(UserWarning, match="full") as caught:
        later = tiles(table, 8, [5.0]) + tiles(table, 8, [9.0])
    assert len(caught) == 1
    assert set(later) <= set(range(8))
    assert tiles(table, 8, [0.0]) == first


def test_a_size_in_place_of_a_table_hashes_near_points_to_mostly_the_same_indices():
    one, other = tiles(4096, 8, [3.6, 7.21]), tiles(4096, 8, [3.7, 7.21])
    assert all(0 <= index < 4096 for index in one + other)
    assert [a == b for a, b in zip(one, other)] == [True] * 3 + [False] + [True] * 4


@pytest.mark.parametrize(("dimensions", "tilings", "across"), [(1, 4, 3), (2, 8, 8), (2, 1, 5), (3, 5, 2), (4, 16, 4)])
def test_the_coder_has_the_tiles_of_tiles_under_other_numbers(dimensions, tilings, across):
    rng = np.random.default_rng(0)
    low, width = rng.normal(size=dimensions), rng.uniform(0.1, 9, size=dimensions)
    shares, table = rng.random((500, dimensions)), IHT(100_000)
    coder = TileCoder(low, low + width, tilings, across)
    active = coder(low + shares * width)
    assert in_order_of_first_sight(active.tolist()) == [tiles(table, tilings, across * share) for share in shares]
    assert active.min() >= 0 and active.max() < coder.size


@given(st.lists(st.tuples(st.floats(-2, 2, width=32), st.floats(-0.125, 0.125, width=32)), min_size=1, max_size=9))
def test_a_batch_gives_what_its_states_give_one_by_one(states):
    coder = TileCoder(LOW, HIGH)
    for batch in (np.array(states), np.array(states, dtype=np.float32)):
        assert coder(batch).tolist() == [coder(state).tolist() for state in batch]


@pytest.mark.parametrize("shape", [(), (0,), (1,), (3, 5)])
def test_the_result_has_the_shape_of_the_batch(shape):
    assert TileCoder(LOW, HIGH, num_tilings=4)(np.zeros((*shape, 2))).shape == (*shape, 4)


def test_a_state_outside_the_box_counts_as_the_nearest_one_inside():
    coder = TileCoder(LOW, HIGH)
    assert coder([-50, 3]).tolist() == coder([LOW[0], HIGH[1]]).tolist() == coder([[-50, 3]])[0].tolist()
    assert coder(HIGH).max() < coder.size == 648


def test_changing_a_result_does_not_change_the_next():
    coder = TileCoder(LOW, HIGH)
    for state in ([0.0, 0.0], [[0.0, 0.0]]):
        before = coder(state).tolist()
        coder(state)[:] = -1
        assert coder(state).tolist() == before


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: IHT(0), "size must be"),
        (lambda: tiles(IHT(8), 0, [1.0]), "num_tilings must be"),
        (lambda: tiles(IHT(8), 4, [np.nan]), "holds nan"),
        (lambda: TileCoder([0, 0], [1]), "one number for each dimension"),
        (lambda: TileCoder([0], [np.inf]), "must be finite"),
        (lambda: TileCoder([1], [1]), "low below high"),
        (lambda: TileCoder([0], [1], tiles_across=2.5), "tiles_across must be"),
        (lambda: TileCoder([0] * 24, [1] * 24), "too many tiles"),
        (lambda: TileCoder(LOW, HIGH)([0.0]), "has 2 numbers"),
        (lambda: TileCoder(LOW, HIGH)([0.0, np.nan]), "holds nan"),
        (lambda: TileCoder(LOW, HIGH)([[0.0, 0.0], [np.inf, 0.0]]), "holds inf"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_remembering_gives_the_coders_tiles_and_converts_each_cell_once():
    coder, calls = TileCoder([0, 0], [1, 1]), []
    features = coder.remembering(lambda active: calls.append(active) or active + 1)
    states = [[0.5, 0.5], [0.501, 0.501], [0.9, 0.1]]
    assert np.array_equal([features(state) for state in states], coder(states) + 1) and len(calls) == 2
    with pytest.raises(ValueError, match="read-only"):
        features(states[0])[0] = 0
    with pytest.raises(ValueError, match="2 numbers"):
        features([0.5])

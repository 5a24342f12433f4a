"""What a student sees in the picture of a grid world."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

from rlbook_helpers import plots
from rlbook_helpers.envs.text_maze import text_maze

MAZE = text_maze("S.T\n..G")


@pytest.fixture
def ax():
    (axes,) = plots.panels(1)
    yield axes
    plt.close(axes.figure)


def words_in(ax, square):
    return [text for text in ax.texts if text.get_text() and tuple(np.round(text.get_position())[::-1]) == square]


def test_a_named_square_tells_its_reward_apart_from_its_value(ax):
    plots.grid(MAZE, -np.arange(6), names={(0, 2): "trap"}, digits=0, ax=ax)
    assert [text.get_text() for text in words_in(ax, (0, 2))] == ["trap -10", "-2"]


def test_a_hazard_is_coloured_and_its_value_is_in_neither_the_picture_nor_the_scale(ax):
    plots.grid(MAZE, [1, 2, 99, 3, 4, 5], hazards=[(0, 2)], ax=ax)
    assert [text.get_text() for text in words_in(ax, (0, 2))] == ["-10"]
    assert ax.images[0].get_clim() == (1, 5)
    assert [patch.get_xy() for patch in ax.patches] == [(1.5, -0.5)]


def test_the_path_does_not_run_through_the_numbers_on_it(ax):
    plots.grid(MAZE, -np.arange(6), path=[0, 1, 4, 5], ax=ax)
    (on_path,), (beside,) = words_in(ax, (0, 1)), words_in(ax, (1, 0))
    assert on_path.get_bbox_patch() is not None and on_path.get_zorder() > ax.lines[0].get_zorder()
    assert beside.get_bbox_patch() is None

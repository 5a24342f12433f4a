"""A maze of many locations under a few large tiles, with walls between the tiles."""

from dataclasses import dataclass

from rlbook_helpers.envs.grid import MOVES, Square
from rlbook_helpers.envs.tabular import Table, TabularEnv, Transition

TILES = 8  # along each side of the maze
TILE_WIDTH = 8  # in locations
SIDE = TILES * TILE_WIDTH

PLAN = """
+-+-+-+-+-+-+-+-+
|S    | |   |   |
+ +-+ + + + + + +
|   |   | |   | |
+ +-+ +-+ +-+-+ +
| |   |   |   | |
+-+ +-+ +-+ + + +
|    G      |   |
+-+-+ +-+-+ +-+ +
|   |     |   | |
+ + +-+-+ +-+ +-+
| |       |     |
+ +-+-+ +-+ +-+ +
|   |   |   |   |
+-+ + +-+ +-+ + +
|   |     |   | |
+-+-+-+-+-+-+-+-+
"""


@dataclass(frozen=True)
class Maze:
    """Tiles and locations are both (row, column) from the top left. The state of a location is row * 64 + column.

    `plan` is a drawing like `PLAN`, in which S marks the tile of the start and G that of the goal.
    """

    plan: str = PLAN

    def __post_init__(self) -> None:
        size = 2 * TILES + 1
        if [len(line) for line in self.plan.strip().splitlines()] != [size] * size:
            raise ValueError(f"A maze's plan must have {size} lines of {size} characters.")
        for mark in "SG":
            if self.plan.count(mark) != 1 or any(place not in range(TILES) for place in self._tile_marked(mark)):
                raise ValueError(f"A maze's plan needs exactly one {mark}, inside a tile.")

    @property
    def start(self) -> Square:
        """The location at which episodes begin."""
        row, column = self._tile_marked("S")
        return row * TILE_WIDTH + TILE_WIDTH // 2, column * TILE_WIDTH + TILE_WIDTH // 2

    @property
    def goal(self) -> Square:
        """The tile in which episodes end."""
        return self._tile_marked("G")

    def is_open(self, tile: Square, other: Square) -> bool:
        """Whether both tiles are in the maze and share a side that has no wall."""
        (row, column), (other_row, other_column) = tile, other
        inside = min(*tile, *other) >= 0 and max(*tile, *other) < TILES
        if not inside or abs(row - other_row) + abs(column - other_column) != 1:
            return False
        return self.plan.strip().splitlines()[row + other_row + 1][column + other_column + 1] == " "

    def destination(self, location: Square, move: tuple[int, int]) -> Square:
        reached = location[0] + move[0], location[1] + move[1]
        here, there = _tile(location), _tile(reached)
        return reached if here == there or self.is_open(here, there) else location

    def table(self) -> Table:
        goal, locations = self.goal, [divmod(state, SIDE) for state in range(SIDE * SIDE)]

        def transition(location: Square, move: tuple[int, int]) -> Transition:
            if _tile(location) == goal:
                return Transition(1.0, _state(location), 0.0, True)
            reached = self.destination(location, move)
            return Transition(1.0, _state(reached), -1.0, _tile(reached) == goal)

        rows = [[[transition(location, move)] for move in MOVES.values()] for location in locations]
        return Table(rows, _state(self.start), [str(location) for location in locations], list(MOVES))

    def _tile_marked(self, mark: str) -> Square:
        line, place = divmod("".join(self.plan.strip().splitlines()).index(mark), 2 * TILES + 1)
        return (line // 2, place // 2) if line % 2 and place % 2 else (-1, -1)


def _tile(location: Square) -> Square:
    return location[0] // TILE_WIDTH, location[1] // TILE_WIDTH


def _state(location: Square) -> int:
    return location[0] * SIDE + location[1]


MAZE = Maze()


def tiled_maze(maze: Maze = MAZE, render_mode: str | None = None) -> TabularEnv:
    """Walk to the goal through 64×64 locations, which lie under 8×8 tiles with walls between them.

    Observation: the location, as row * 64 + column.
    Actions: 0 up, 1 right, 2 down, 3 left, each by one location. A move into a wall leaves the agent where it is.
    Rewards: -1 for every step.
    End: terminated on entering the goal's tile, truncated after 5,000 steps.
    """
    return TabularEnv(maze.table(), render_mode)

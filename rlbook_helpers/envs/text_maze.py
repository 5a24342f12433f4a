"""Turn a maze that is drawn in text into a grid world."""

from rlbook_helpers.envs.grid import MOVES, Grid, Square

SYMBOLS = {".": "floor", "#": "wall", "S": "start", "G": "goal", "T": "trap"}


def text_maze(drawing: str, step_reward: float = -1.0, goal_reward: float | None = None, trap: float = -10.0) -> Grid:
    """One line a row: `.` floor, `#` wall, `S` start, `G` goal, `T` trap. Spaces and blank lines are ignored.

    A step onto a trap pays `trap`, and onto a goal `goal_reward`, if given. Any other step pays `step_reward`.
    """
    rows = ["".join(line.split()) for line in drawing.splitlines() if line.strip()]
    squares: dict[str, list[Square]] = {symbol: [] for symbol in SYMBOLS}
    for row, line in enumerate(rows):
        if len(line) != len(rows[0]):
            raise ValueError(
                f"The row {line!r} has {len(line)} squares and the first has {len(rows[0])}. They must be equal."
            )
        for column, symbol in enumerate(line):
            if symbol not in SYMBOLS:
                known = ", ".join(f"{sign} ({meaning})" for sign, meaning in SYMBOLS.items())
                raise ValueError(f"The row {line!r} holds {symbol!r}. A maze is drawn with {known}.")
            squares[symbol].append((row, column))
    if len(squares["S"]) != 1:
        raise ValueError(f"A maze needs exactly one start, S, and this one has {len(squares['S'])}.")
    if not squares["G"]:
        raise ValueError("A maze needs a goal. Put a G on one of its squares.")
    rewards = dict.fromkeys(squares["T"], trap)
    if goal_reward is not None:
        rewards |= dict.fromkeys(squares["G"], goal_reward)
    maze = Grid((len(rows), len(rows[0])), squares["S"][0], squares["G"], squares["#"], rewards, step_reward)
    if _reachable(maze).isdisjoint(maze.ends):
        raise ValueError("Walls cut the start off from every goal. Open a way from S to G: moves are never diagonal.")
    return maze


def _reachable(maze: Grid) -> set[Square]:
    found, edge = {maze.start}, {maze.start}
    while edge:
        edge = {maze.destination(square, move) for square in edge for move in MOVES.values()} - found
        found |= edge
    return found

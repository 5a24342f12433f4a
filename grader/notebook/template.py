"""A source notebook as the grader sees it: the role of each cell. It may be any nbgrader notebook."""

import re
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any

from grader.errors import RlbookError
from grader.notebook import keys
from grader.source import regions
from grader.source.names import Names, names_in
from rlbook_helpers.checks.key import Key

SKIP_TAG = "experiment"
EXPERIMENT_LINE = "# Experiment (not graded): change it as you like."
CODE_STUB = "raise NotImplementedError"


class Role(Enum):
    TEXT = "text"  # locked Markdown; a task, if it has points
    GIVEN = "given"  # locked code
    FREE = "free"  # code or Markdown that the student may change and that is no answer
    SKIPPED = "skipped"  # an experiment
    ANSWER = "answer"  # code or Markdown; marked by hand, if it has points
    TEST = "test"  # plain asserts
    CHECK = "check"  # a chapter's check, whose values are compared outside the worker


LOCKED = (Role.GIVEN, Role.TEST, Role.CHECK)


@dataclass(frozen=True)
class Dialect:
    """What a course's nbgrader configuration says about its source notebooks."""

    solution: regions.Markers = regions.solution
    hidden: regions.Markers = regions.hidden
    rubric: regions.Markers = regions.rubric
    code_stub: str = CODE_STUB
    text_stub: str = "YOUR ANSWER HERE"
    skip_tag: str = SKIP_TAG


@dataclass(frozen=True, eq=False)
class Cell:
    """`released` is the text that students get, and `full` the text with the reference or the hidden tests."""

    role: Role
    node: dict[str, Any]
    released: str
    full: str
    exercise: str = ""  # of a check
    hidden: str = ""  # the hidden part of a check, without its key
    hidden_key: Key = field(default_factory=dict)

    @property
    def is_code(self) -> bool:
        return bool(self.node["cell_type"] == "code")

    @property
    def grade_id(self) -> str:
        return str(self.node["metadata"].get("nbgrader", {}).get("grade_id", ""))

    @cached_property
    def points(self) -> float | None:
        marks = self.node["metadata"].get("nbgrader", {})
        return float(marks.get("points", 0)) if marks.get("grade") or marks.get("task") else None

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", self.released))

    @cached_property
    def names(self) -> Names:
        return names_in(self.full) if self.is_code else Names()


class Template:
    """One notebook of an assignment. `key` is empty unless it is a chapter."""

    def __init__(self, name: str, notebook: dict[str, Any], dialect: Dialect | None = None) -> None:
        self.name, self.notebook = name, notebook
        try:
            self.cells = [_read_cell(node, dialect or Dialect()) for node in notebook["cells"]]
            found = (keys.visible_key(cell.full) for cell in self.cells if cell.role is Role.GIVEN)
            self.key: Key = next(filter(None, found), {})
        except (ValueError, KeyError, TypeError) as error:
            raise RlbookError(f"The source notebook {name} is damaged: {error}") from error
        self.checks = {cell.exercise: cell for cell in self.cells if cell.role is Role.CHECK}
        self.answers = {cell.grade_id: cell for cell in self.cells if cell.role is Role.ANSWER}
        if orphans := [name for name in self.checks if name not in self.key or name not in self.answers]:
            raise RlbookError(f"In the source notebook {name}, the check of {orphans[0]} has no answer or no key.")

    @cached_property
    def modules(self) -> set[str]:
        """What the cells that are run for grading import."""
        return {module for cell in self.cells if cell.role is not Role.SKIPPED for module in cell.names.modules}


def _read_cell(node: dict[str, Any], dialect: Dialect) -> Cell:
    marks, text, is_code = node["metadata"].get("nbgrader", {}), node["source"], node["cell_type"] == "code"
    if marks.get("solution"):
        stub = dialect.code_stub if is_code else dialect.text_stub
        released = dialect.solution.outside(text, stub) if dialect.solution.spans(text) else stub
        return Cell(Role.ANSWER, node, dialect.hidden.outside(released), dialect.solution.unmarked(text))
    released = dialect.rubric.outside(dialect.hidden.outside(text))
    if not is_code:
        return Cell(Role.TEXT if marks.get("grade_id") else Role.FREE, node, released, text)
    if not marks.get("grade"):
        if dialect.skip_tag in node["metadata"].get("tags", ()):
            return Cell(Role.SKIPPED, node, released, released)
        return Cell(Role.GIVEN if marks.get("locked") else Role.FREE, node, released, released)
    if exercise := keys.exercise_checked_by(released):
        hidden = keys.with_hidden_key(dialect.hidden.inside(text), None)
        return Cell(Role.CHECK, node, released, f"{released}\n{hidden}", exercise, hidden, keys.hidden_key(text) or {})
    return Cell(Role.TEST, node, released, dialect.hidden.unmarked(text))

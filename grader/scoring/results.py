"""What grading found, in the form in which it is stored. Nothing in it is hidden from the student."""

from dataclasses import dataclass, field
from typing import Any

from grader.sandbox.messages import Output

FORMAT = 1


@dataclass
class Item:
    """An answer, or a cell that carries points. `earned` is None where a person must mark it."""

    name: str  # nbgrader's id of the cell
    kind: str  # "answer", "test" or "task"
    title: str
    text: str = ""  # the student's answer, or the visible part of a plain test
    is_code: bool = True
    attempted: bool = True
    points: float | None = None
    earned: float | None = None
    outputs: list[Output] = field(default_factory=list)
    verdict: str = ""
    mistake: str = ""
    answer: str = ""  # of a chapter's check, the id of the answer that it checks


@dataclass
class NotebookResult:
    items: list[Item]
    repairs: list[str] = field(default_factory=list)


@dataclass
class Result:
    """One student's. With no `notebooks`, nothing could be graded, and `problems` says why."""

    student: str
    handed: str = ""  # the fingerprint of the submission
    rules: str = ""  # the fingerprint of the assignment, the limits and the grader
    timestamp: str | None = None  # as nbgrader reads it, which is how formgrader knows the submission
    handed_at: str | None = None  # as it was meant: nbgrader takes the offset in "09:00:00 -0500" for seconds
    notebooks: dict[str, NotebookResult] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    published: str = ""  # the fingerprint of the marks on the feedback pages
    format: int = FORMAT

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Result":
        result = cls(**data)
        for name, fields in data["notebooks"].items():
            items = [Item(**item | {"outputs": [Output(**o) for o in item["outputs"]]}) for item in fields["items"]]
            result.notebooks[name] = NotebookResult(items, fields["repairs"])
        return result

"""One cell of the notebook that is graded."""

from dataclasses import dataclass, field

from grader.notebook.template import Cell, Role


@dataclass(frozen=True, eq=False)
class Slot:
    """One that the student added has no `cell`."""

    cell: Cell | None
    text: str
    is_code: bool
    attachments: dict[str, dict[str, str]] = field(default_factory=dict)
    copy_of: Cell | None = None  # a further copy of this answer
    needed: bool = False  # an added cell that defines something which an answer or a test uses
    computes: bool = False  # and does so by a statement that may take time

    @property
    def runs(self) -> bool:
        return self.is_code and not (self.cell and self.cell.role is Role.SKIPPED)

    @property
    def is_added_code(self) -> bool:
        return self.is_code and self.cell is None

    @property
    def is_code_answer(self) -> bool:
        return self.is_code and self.cell is not None and self.cell.role is Role.ANSWER

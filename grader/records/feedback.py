"""A student's feedback page for one notebook."""

from dataclasses import dataclass

from grader.records.gradebook import Marks
from grader.records.pages import render
from grader.scoring.results import Item, NotebookResult


@dataclass(frozen=True)
class Section:
    """A cell that carries points or a comment, under the answers that lead up to it."""

    item: Item
    answers: list[Item]
    score: float | None

    @property
    def state(self) -> str:
        if self.item.points is None:
            return "plain"
        if self.score is None:
            return "waiting"
        if self.score >= self.item.points and (self.score or not self.item.verdict or self.item.verdict[0] == "✓"):
            return "right"
        return "wrong" if self.item.attempted or self.score else "blank"


def feedback_page(student: str, name: str, result: NotebookResult, marks: Marks) -> str:
    sections, answers = [], []
    for item in result.items:
        if item.kind == "answer" and item.points is None and item.is_code:
            answers.append(item)
        elif item.kind == "test":
            sections.append(Section(item, answers, marks.scores.get(item.name)))
            answers = []
        elif item.points is not None or item.name in marks.comments:
            sections.append(Section(item, [], marks.scores.get(item.name)))
    sections += [Section(item, [], None) for item in answers if item.name in marks.comments]
    possible = sum(item.points or 0 for item in result.items)
    return render(
        "feedback.html",
        student=student,
        name=name,
        sections=sections,
        repairs=result.repairs,
        marks=marks,
        possible=possible,
    )

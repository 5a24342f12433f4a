"""Say what had to be put right in a student's notebook."""

from grader.notebook import keys
from grader.notebook.template import LOCKED, Cell, Role, Template
from grader.source.names import functions_in
from grader.submission.match import Match
from grader.submission.slot import Slot


def list_repairs(template: Template, match: Match, slots: list[Slot], brought_forward: set[str]) -> list[str]:
    answers, copies = list(template.answers.values()), match.copies()
    locked = [cell for cell in template.cells if cell.role in LOCKED]
    skipped = [cell for cell in template.cells if cell.role is Role.SKIPPED]
    first = {cell: copies[cell][0] for cell in (*answers, *locked) if cell in copies}
    handed_order = sorted(first, key=lambda cell: match.cells.index(first[cell]))
    course_order = [cell for cell in template.cells if cell in first]
    found = {
        "These answers were found by what they define or where they stand": match.by_name,
        "The cells of these answers were not found": [cell for cell in answers if cell not in copies],
        "These answers stand more than once. The copies were taken from the top down": [
            cell for cell in answers if len(copies.get(cell, ())) > 1 and cell not in match.by_name
        ],
        "These cells had their type changed, and were changed back": [
            c for c in first if first[c].is_code != c.is_code
        ],
        "These locked cells were missing, and were put back": [cell for cell in locked if cell not in copies],
        "These locked cells differed from the course's present ones, which were run in their place": [
            cell for cell in locked if cell in first and _differs(cell, first[cell].text)
        ],
        "These locked cells stand more than once, and were run once": [c for c in locked if len(copies.get(c, ())) > 1],
        "These locked cells had been tagged, and were run all the same": [
            c for c in locked if c in first and set(first[c].tags) - set(c.node["metadata"].get("tags", ()))
        ],
        "These cells were out of order, and were run in their own places": [
            handed for handed, course in zip(handed_order, course_order) if handed is not course
        ],
        "These experiments were copied or had lost their tag, and were still skipped": [
            cell for cell in skipped if len(copies.get(cell, ())) > 1 or not all(h.tags for h in copies.get(cell, ()))
        ],
        "These answers are defined again below their tests, too late to count": _defined_again(slots),
    }
    names = {what: [c.grade_id or c.node.get("id", "a cell") for c in cells] for what, cells in found.items()}
    names["These names are defined further down, or in a cell that is not run, and were run first"] = sorted(
        brought_forward
    )
    return [f"{what}: {_listed(listed)}." for what, listed in names.items() if listed]


def _defined_again(slots: list[Slot]) -> list[Cell]:
    """Answers that an added cell below their test defines anew. As when run from the top, that comes too late."""
    again, tested, waiting = [], list[Cell](), list[Cell]()
    for slot in slots:
        if slot.is_added_code:
            again += [cell for cell in tested if set(cell.names.functions) & set(functions_in(slot.text))]
        elif slot.cell and slot.cell.role is Role.ANSWER:
            waiting.append(slot.cell)
        elif slot.cell and slot.cell.role in (Role.TEST, Role.CHECK):
            tested, waiting = tested + waiting, []
    return list(dict.fromkeys(again))


def _differs(cell: Cell, text: str) -> bool:
    """A handout's set-up cell gets the helpers in its own way, which is no change of the student's."""
    return text.split() != cell.released.split() and not keys.holds_key(text)


def _listed(names: list[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")

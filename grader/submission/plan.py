"""Put a submission in order: the course's cells in their own places, with the student's answers and added cells."""

from collections import defaultdict
from dataclasses import dataclass

from grader.notebook.template import Cell, Role, Template
from grader.submission.match import Match, is_untouched
from grader.submission.read import HandedCell
from grader.submission.repairs import list_repairs
from grader.submission.slot import Slot
from grader.submission.supply import mark_needed, supply_names


@dataclass(frozen=True)
class Plan:
    """`repairs` tells the student and the instructor what had to be put right."""

    slots: list[Slot]
    repairs: list[str]


def reference_plan(template: Template) -> Plan:
    return Plan([Slot(c, c.full if c.role is Role.ANSWER else c.released, c.is_code) for c in template.cells], [])


def make_plan(template: Template, match: Match) -> Plan:
    copies, places = match.copies(), {cell: number for number, cell in enumerate(template.cells)}
    extras: dict[int, list[Slot]] = defaultdict(list)
    firsts = {cell: _first_answer(cell, found) for cell, found in copies.items() if cell.role is Role.ANSWER}
    anchor, reached = -1, set()
    for handed in match.cells:
        cell = match.owner.get(handed)
        if cell is None or (cell.role is Role.FREE and cell.is_code and handed is not copies[cell][0]):
            extras[anchor].append(Slot(None, handed.text, handed.is_code, handed.attachments))
        elif cell.role is Role.ANSWER and cell.is_code and handed is not firsts[cell]:
            if cell in reached:
                extras[max(anchor, places[cell])].append(Slot(None, handed.text, True, copy_of=cell))
        elif handed is copies[cell][0] or cell.role is Role.ANSWER:
            anchor = places[cell]
            reached.add(cell)
    slots = extras[-1]
    for cell, number in places.items():
        slots += [_slot(cell, copies.get(cell, [])), *extras[number]]
    slots, brought_forward = supply_names(template, match, slots)
    return Plan(mark_needed(slots), list_repairs(template, match, slots, brought_forward))


def _first_answer(cell: Cell, copies: list[HandedCell]) -> HandedCell:
    """A stub that was left standing above the student's real answer is passed over."""
    return next((handed for handed in copies if not is_untouched(cell, handed.text)), copies[0])


def _slot(cell: Cell, copies: list[HandedCell]) -> Slot:
    if not copies or cell.role not in (Role.ANSWER, Role.FREE) or all(h.text == cell.released for h in copies):
        return Slot(cell, cell.released, cell.is_code, cell.node.get("attachments", {}))
    if cell.is_code:
        return Slot(cell, (_first_answer(cell, copies) if cell.role is Role.ANSWER else copies[0]).text, True)
    written = [handed for handed in copies if not is_untouched(cell, handed.text)] or copies[:1]
    attachments = {name: forms for handed in written for name, forms in handed.attachments.items()}
    return Slot(cell, "\n\n".join(dict.fromkeys(handed.text for handed in written)), False, attachments)

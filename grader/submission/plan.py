"""Put a submission in order: the course's cells in their own places, with the student's answers and added cells."""

import ast
import builtins
import dataclasses
import re
from collections import defaultdict
from dataclasses import dataclass, field

from grader.notebook import keys
from grader.notebook.template import Cell, Role, Template
from grader.source.names import DEFINITIONS, names_in, reachable, statements
from grader.submission.match import Match, is_untouched
from grader.submission.read import HandedCell

_QUICK = (*DEFINITIONS, ast.Import, ast.ImportFrom)
_LOCKED = (Role.GIVEN, Role.TEST, Role.CHECK)


@dataclass(frozen=True, eq=False)
class Slot:
    """A cell of the notebook that is graded. One that the student added has no `cell`."""

    cell: Cell | None
    text: str
    is_code: bool
    attachments: dict[str, dict[str, str]] = field(default_factory=dict)
    copy_of: Cell | None = None  # a further copy of this answer
    needed: bool = False  # an added cell that defines something which an answer or a test uses
    computes: bool = False  # and does so by a statement that may take time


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
    repairs = _repairs(template, match, copies)
    # The student may have typed an import or a helper into a cell whose text is not run.
    unrun = [
        h for h, c in match.owner.items() if c.is_code and c.role in (*_LOCKED, Role.SKIPPED) and _adds_to(c, h.text)
    ]
    if unrun or _calls_ahead(slots) or any(slot.cell is None and slot.is_code for slot in slots):
        slots = _mark_needed(_supply_names(slots, [handed.text for handed in unrun], repairs))
        if again := _defined_again(slots):
            repairs.append(f"These answers are defined again below their tests, too late to count: {_listed(again)}.")
    return Plan(slots, repairs)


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


def _calls_ahead(slots: list[Slot]) -> bool:
    """Whether an answer may call a later one. That works in a notebook whose cells were run out of order."""
    answers = [slot for slot in slots if slot.cell and slot.cell.role is Role.ANSWER and slot.is_code]
    above = ""
    for slot in answers:
        if slot.cell and any(f"{name}(" in above for name in slot.cell.names.functions):
            return True
        above += slot.text
    return False


def _supply_names(slots: list[Slot], unrun: list[str], repairs: list[str]) -> list[Slot]:
    """Before each answer, run the statements from further down that define what it uses and lacks."""
    supply: dict[str, str] = {}
    for text in [*(slot.text for slot in slots if slot.cell is None and slot.is_code), *unrun]:
        for node, statement in statements(text):
            if isinstance(node, (*_QUICK, ast.Assign, ast.AnnAssign)):
                for name in names_in(statement).defines:
                    supply.setdefault(name, statement)
    for slot in slots:
        for node, statement in (
            statements(slot.text) if slot.cell and slot.cell.role is Role.ANSWER and slot.is_code else ()
        ):
            if isinstance(node, DEFINITIONS):
                supply.setdefault(node.name, statement)
    # A name that the course's cells define further down is not the student's to bring forward.
    for slot in filter(_runs, slots):
        for name in slot.cell.names.defines if slot.cell and slot.cell.role is not Role.ANSWER else ():
            supply.pop(name, None)
    result: list[Slot] = []
    known = set(vars(builtins))
    for slot in slots:
        if slot.cell and slot.cell.role is Role.ANSWER and slot.is_code:
            names = names_in(slot.text)
            above = [names_in(earlier.text) for earlier in result if earlier.cell is None and earlier.is_code]
            wanted = reachable(names.uses, [*above, *map(names_in, supply.values())]) | {"*"}
            if lacking := (wanted - known - names.defines) & supply.keys():
                moved = dict.fromkeys(statement for name, statement in supply.items() if name in lacking)
                result.append(Slot(None, "\n".join(_in_running_order(list(moved))), True))
                known |= lacking
                late = "These names are defined further down, or in a cell that is not run, and were run first"
                repairs.append(f"{late}: {', '.join(sorted(lacking))}.")
        result.append(slot)
        if _runs(slot):
            known |= names_in(slot.text).defines
    return result


def _in_running_order(moved: list[str]) -> list[str]:
    return sorted(moved, key=lambda statement: not names_in(statement).modules)


def _mark_needed(slots: list[Slot]) -> list[Slot]:
    graded = [slot for slot in slots if _runs(slot) and (slot.cell or slot.copy_of)]
    uses = {"*"}.union(
        *(names_in(slot.cell.full if slot.cell and slot.cell.role in _LOCKED else slot.text).uses for slot in graded)
    )
    added = [slot for slot in slots if slot.cell is None and slot.is_code]
    pieces = {slot: [(node, names_in(text)) for node, text in statements(slot.text)] for slot in added}
    wanted = reachable(uses, [names for slot in added for _, names in pieces[slot]])
    marked = {}
    for slot in added:
        useful = [node for node, names in pieces[slot] if names.defines & wanted]
        computes = any(not isinstance(node, _QUICK) for node in useful)
        needed = bool(useful or slot.copy_of or names_in(slot.text).defines & wanted)
        marked[slot] = dataclasses.replace(slot, needed=needed, computes=computes)
    return [marked.get(slot, slot) for slot in slots]


def _runs(slot: Slot) -> bool:
    return slot.is_code and not (slot.cell and slot.cell.role is Role.SKIPPED)


def _repairs(template: Template, match: Match, copies: dict[Cell, list[HandedCell]]) -> list[str]:
    answers = list(template.answers.values())
    locked = [cell for cell in template.cells if cell.role in _LOCKED]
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
    }
    return [f"{what}: {_listed(cells)}." for what, cells in found.items() if cells]


def _adds_to(cell: Cell, text: str) -> bool:
    lines = set(text.split("\n")) - set(cell.released.split("\n")) if text != cell.released else ()
    return any(re.match(r"\w", line) for line in lines)


def _defined_again(slots: list[Slot]) -> list[Cell]:
    """Answers that an added cell below their test defines anew. As when run from the top, that comes too late."""
    again, tested, waiting = [], list[Cell](), list[Cell]()
    for slot in slots:
        if slot.cell is None and slot.is_code:
            again += [cell for cell in tested if set(cell.names.functions) & set(names_in(slot.text).functions)]
        elif slot.cell and slot.cell.role is Role.ANSWER:
            waiting.append(slot.cell)
        elif slot.cell and slot.cell.role in (Role.TEST, Role.CHECK):
            tested, waiting = tested + waiting, []
    return list(dict.fromkeys(again))


def _differs(cell: Cell, text: str) -> bool:
    """A handout's set-up cell gets the helpers in its own way, which is no change of the student's."""
    return text.split() != cell.released.split() and not keys.holds_key(text)


def _listed(cells: list[Cell]) -> str:
    names = [cell.grade_id or cell.node.get("id", "a cell") for cell in cells]
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")

"""Give each answer the names that it uses, wherever in the student's notebook they are defined.

In a live notebook, cells run in any order and experiments run too. The grader runs neither way.
"""

import ast
import builtins
import dataclasses
import re
from functools import lru_cache

from grader.notebook.template import LOCKED, Cell, Role, Template
from grader.source.names import DECLARATIONS, DEFINITIONS, names_in, reachable, statements
from grader.submission.match import Match
from grader.submission.slot import Slot


def supply_names(template: Template, match: Match, slots: list[Slot]) -> tuple[list[Slot], set[str]]:
    """Returns the slots with the definitions that an answer lacks put before it, and the names so brought forward."""
    own = [slot.text for slot in slots if slot.is_added_code]
    own += [h.text for h, c in match.owner.items() if c.role in (*LOCKED, Role.SKIPPED) and _adds_to(c, h.text)]
    lent = _in_experiments(template)
    if not own and not _may_lack(slots, lent):  # most notebooks, which then need no parsing
        return slots, set()
    supply = _definitions(own, (*DECLARATIONS, ast.Assign, ast.AnnAssign))
    supply = _definitions([slot.text for slot in slots if slot.is_code_answer], DEFINITIONS) | lent | supply
    for name in _given(template):
        supply.pop(name, None)
    result: list[Slot] = []
    known, brought = set(vars(builtins)), set[str]()
    for slot in slots:
        if slot.is_code_answer:
            names, above = names_in(slot.text), [names_in(s.text) for s in result if s.is_added_code]
            wanted = reachable(names.uses, [*map(names_in, supply.values()), *above]) | {"*"}
            if lacking := (wanted - known - names.defines) & supply.keys():
                moved = dict.fromkeys(statement for name, statement in supply.items() if name in lacking)
                imports_first = sorted(moved, key=lambda statement: not names_in(statement).modules)
                result.append(Slot(None, "\n".join(imports_first), True))
                known, brought = known | lacking, brought | lacking
        result.append(slot)
        known |= names_in(slot.text).defines if slot.runs else set()
    return result, brought


def mark_needed(slots: list[Slot]) -> list[Slot]:
    """Tell the added cells that answers depend on from scratch work."""
    added = [slot for slot in slots if slot.is_added_code]
    if not added:
        return slots
    graded = [slot for slot in slots if slot.runs and (slot.cell or slot.copy_of)]
    uses = {"*"}.union(
        *(names_in(slot.cell.full if slot.cell and slot.cell.role in LOCKED else slot.text).uses for slot in graded)
    )
    pieces = {slot: [(node, names_in(text)) for node, text in statements(slot.text)] for slot in added}
    wanted = reachable(uses, [names for slot in added for _, names in pieces[slot]])
    marked = {}
    for slot in added:
        useful = [node for node, names in pieces[slot] if names.defines & wanted]
        computes = any(not isinstance(node, DECLARATIONS) for node in useful)
        needed = bool(useful or slot.copy_of or names_in(slot.text).defines & wanted)
        marked[slot] = dataclasses.replace(slot, needed=needed, computes=computes)
    return [marked.get(slot, slot) for slot in slots]


def _definitions(texts: list[str], kinds: tuple[type, ...]) -> dict[str, str]:
    """The first statement of these kinds that defines each name."""
    found: dict[str, str] = {}
    for text in texts:
        for node, statement in statements(text):
            for name in names_in(statement).defines if isinstance(node, kinds) else ():
                found.setdefault(name, statement)
    return found


@lru_cache(maxsize=16)
def _in_experiments(template: Template) -> dict[str, str]:
    """Their functions, imports and constants in capitals."""
    texts = [cell.released for cell in template.cells if cell.role is Role.SKIPPED]
    constants = {name: statement for name, statement in _definitions(texts, (ast.Assign,)).items() if name.isupper()}
    found, taken = constants | _definitions(texts, DECLARATIONS), _given(template)
    taken = taken.union(*(cell.names.defines for cell in template.answers.values()))
    return {name: statement for name, statement in found.items() if name not in taken}


def _given(template: Template) -> set[str]:
    """What the course's own cells define is not the student's to bring forward."""
    roles = (*LOCKED, Role.FREE)
    return {name for cell in template.cells if cell.role in roles for name in cell.names.defines}


def _may_lack(slots: list[Slot], lent: dict[str, str]) -> bool:
    """Whether an answer mentions a later answer, or something from an experiment."""
    above: set[str] = set()
    for slot in slots:
        if slot.cell and slot.is_code_answer:
            if above.intersection(slot.cell.names.functions):
                return True
            above.update(set(re.findall(r"\w+", slot.text)) - slot.cell.words)
    return not above.isdisjoint(lent)


def _adds_to(cell: Cell, text: str) -> bool:
    """Whether the student typed a top-level statement into a code cell whose text is not run."""
    lines = set(text.split("\n")) - set(cell.released.split("\n")) if cell.is_code and text != cell.released else ()
    return any(re.match(r"\w", line) for line in lines)

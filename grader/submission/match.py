"""Work out which of the course's cells each of the student's cells is."""

import ast
import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import takewhile

from rapidfuzz import fuzz, process

from grader.notebook import keys
from grader.notebook.template import EXPERIMENT_LINE, Cell, Role, Template
from grader.source.names import functions_in, names_in, parse, statements
from grader.submission.read import HandedCell

SIMILAR = 80  # out of 100: an edited copy of a cell
SIMILAR_FREE = 60  # less, for a cell that students are meant to edit


@dataclass
class Match:
    """`owner` maps a student's cell to the course's. Several may have one owner, and an added cell has none."""

    cells: list[HandedCell]
    owner: dict[HandedCell, Cell] = field(default_factory=dict)
    by_name: list[Cell] = field(default_factory=list)  # answers that had lost their ids

    def copies(self) -> dict[Cell, list[HandedCell]]:
        copies = defaultdict(list)
        for handed in self.cells:
            if handed in self.owner:
                copies[self.owner[handed]].append(handed)
        return copies

    def added(self) -> list[HandedCell]:
        return [handed for handed in self.cells if handed not in self.owner]


class Matcher:
    """Made once for a template, and used for every student."""

    def __init__(self, template: Template) -> None:
        self.template = template
        cells = template.cells
        self._by_grade_id = {cell.grade_id: cell for cell in cells if cell.grade_id}
        self._by_cell_id = {cell.node["id"]: cell for cell in cells if "id" in cell.node}
        self._by_text: dict[str, list[Cell]] = defaultdict(list)
        for cell in cells:
            if cell.role is not Role.ANSWER and cell.released.strip():
                self._by_text[cell.released.strip()].append(cell)
        self._setup = next((cell for cell in cells if cell.role is Role.GIVEN and keys.holds_key(cell.full)), None)
        self._answer_for = {
            name: cell
            for cell in reversed(template.answers.values())
            for name in cell.names.functions or cell.names.defines
        }

    def match(self, cells: list[HandedCell]) -> Match:
        match = Match(list(cells))
        self._by_identity(match)
        self._by_content(match)
        self._by_name(match)
        self._by_place(match)
        self._beside(match)
        return match

    def likeness(self, match: Match) -> float:
        """Above 0 if this is the template's notebook at all, and higher the more of it is there."""
        ids = {cell.grade_id or keys.exercise_checked_by(cell.text) for cell in match.cells} - {""}
        if 2 * len(ids - self._by_grade_id.keys()) > len(ids):
            return 0
        same_text = sum(cell.text.strip() in self._by_text for cell in match.cells)
        answers = [(handed, cell) for handed, cell in match.owner.items() if cell.role is Role.ANSWER]
        # Ids alone prove little: every assignment of a course may call its first answer "q1".
        if not same_text and self._by_text and not any(names_in(h.text).defines & c.names.defines for h, c in answers):
            return 0
        found = len({cell for _, cell in answers})
        if not found and 2 * same_text <= len(self._by_text):
            return 0
        return (1 + same_text + found) / (1 + len(self._by_text) + len(self.template.answers))

    def _by_identity(self, match: Match) -> None:
        for handed in match.cells:
            if cell := self._by_grade_id.get(handed.grade_id) or self._by_cell_id.get(handed.cell_id):
                match.owner[handed] = cell
        # A copy keeps the id of its original, whatever is typed into it afterwards.
        for cell, copies in match.copies().items():
            if cell.role is Role.ANSWER:
                for handed in copies if cell.is_code else ():
                    defined = functions_in(handed.text)
                    others = {self._answer_for.get(name) for name in defined} - {None}
                    if others and not set(defined) & cell.names.defines:
                        del match.owner[handed]
            elif len(copies) > 1:
                original = max(copies, key=lambda handed: fuzz.ratio(handed.text, cell.released))
                for handed in copies:
                    if handed is not original and fuzz.ratio(handed.text, cell.released) < SIMILAR:
                        del match.owner[handed]

    def _by_content(self, match: Match) -> None:
        claimed = set(match.owner.values())
        for handed in match.added():
            same = self._by_text.get(handed.text.strip(), [])
            cell = next((cell for cell in same if cell not in claimed), same[0] if same else None)
            if cell := cell or self._edited(handed, claimed):
                match.owner[handed] = cell
                claimed.add(cell)

    def _edited(self, handed: HandedCell, claimed: set[Cell]) -> Cell | None:
        if handed.is_code:
            if any(name in self._answer_for for name in names_in(handed.text).functions):
                return None
            if cell := self.template.checks.get(keys.exercise_checked_by(handed.text)):
                return cell
            if keys.holds_key(handed.text):
                return self._setup
        # A second copy of an experiment or a test is left out. Any other cell is recognised once.
        choices = {
            cell: cell.released
            for cell in self.template.cells
            if cell.is_code == handed.is_code
            and cell.role is not Role.ANSWER
            and (cell not in claimed or cell.role is Role.SKIPPED)
        }
        marked = EXPERIMENT_LINE in handed.text or "exercises.require(" in handed.text
        if marked and (experiments := {cell: text for cell, text in choices.items() if cell.role is Role.SKIPPED}):
            return process.extractOne(handed.text, experiments, scorer=fuzz.ratio)[2]
        best = process.extractOne(handed.text, choices, scorer=fuzz.ratio, score_cutoff=SIMILAR_FREE)
        return best[2] if best and (best[1] >= SIMILAR or best[2].role is Role.FREE) else None

    def _by_name(self, match: Match) -> None:
        """An answer that is missing or untouched is looked for in the added cells, by the names that it defines."""
        copies = match.copies()
        missing = {
            cell
            for cell in self.template.answers.values()
            if cell.is_code and all(_is_stub(cell, handed.text) for handed in copies.get(cell, ()))
        }
        if not missing:
            return
        cells: list[HandedCell] = []
        for handed in match.cells:
            if handed in match.owner:
                pieces = [handed, *self._strays(handed, match.owner[handed], missing)]
            else:
                pieces = self._split(handed) if handed.is_code else [handed]
            for piece in pieces:
                if piece not in match.owner and piece.is_code:
                    answers = [self._answer_for.get(name) for name in sorted(names_in(piece.text).defines)]
                    cell = next((cell for cell in answers if cell in missing), None)
                    if cell and not (cell in copies and is_untouched(cell, piece.text)):
                        match.owner[piece] = cell
                        match.by_name += [cell] if cell not in match.by_name else []
            cells += pieces
        stubs = {handed for cell in match.by_name for handed in copies.get(cell, ())}
        match.cells = [handed for handed in cells if handed not in stubs]
        match.owner = {handed: cell for handed, cell in match.owner.items() if handed not in stubs}

    def _strays(self, handed: HandedCell, owner: Cell, missing: set[Cell]) -> list[HandedCell]:
        """Answers that were typed into another of the course's cells, or merged with it."""
        if not handed.is_code or not (missing - {owner}).intersection(
            map(self._answer_for.get, functions_in(handed.text))
        ):
            return []
        strays = defaultdict(list)
        for node, text in statements(handed.text):
            answer = self._answer_for.get(node.name) if isinstance(node, ast.FunctionDef | ast.ClassDef) else None
            if answer in missing and answer is not owner and text not in owner.released:
                strays[answer].append(text)
        return [HandedCell(True, "\n\n".join(texts)) for texts in strays.values()]

    def _split(self, handed: HandedCell) -> list[HandedCell]:
        """Cut a cell that several answers, or answers and checks, were pasted into."""
        answers = {self._answer_for.get(name) for name in names_in(handed.text).functions} - {None}
        if len(answers) + bool(keys.exercise_checked_by(handed.text)) < 2:
            return [handed]
        runs: list[tuple[Cell | None, list[str]]] = []
        for node, text in statements(handed.text):
            if keys.exercise_checked_by(text) or keys.holds_key(text):
                continue
            answer = self._answer_for.get(node.name) if isinstance(node, ast.FunctionDef | ast.ClassDef) else None
            if not runs or runs[-1][0] is not answer:
                runs.append((answer, []))
            runs[-1][1].append(text)
        return [HandedCell(True, "\n".join(texts)) for _, texts in runs] or [handed]

    def _by_place(self, match: Match) -> None:
        """What is left to find, such as prose, is what stands between the answer's neighbours."""
        cells, claimed = self.template.cells, set(match.owner.values())
        places = {match.owner[handed]: number for number, handed in enumerate(match.cells) if handed in match.owner}
        for number, cell in enumerate(cells):
            if cell.role is not Role.ANSWER or cell in claimed or cell.names.functions:
                continue
            if number and cells[number - 1] not in places:
                continue
            for place in range(places[cells[number - 1]] + 1 if number else 0, len(match.cells)):
                handed = match.cells[place]
                if handed in match.owner:
                    break
                if handed.is_code == cell.is_code:
                    match.owner[handed], places[cell] = cell, place
                    if number + 1 < len(cells) and cells[number + 1].role is Role.ANSWER:
                        break
            match.by_name += [cell] if cell in places else []

    def _beside(self, match: Match) -> None:
        """Prose that was written next to its untouched cell, or under the question in the question's own cell."""
        copies = match.copies()
        for cell in self.template.answers.values():
            if cell.is_code or cell not in copies or not all(is_untouched(cell, h.text) for h in copies[cell]):
                continue
            place = match.cells.index(copies[cell][0])
            above, below = match.cells[:place][::-1], match.cells[place + 1 :]
            runs = [list(takewhile(lambda handed: handed not in match.owner, side)) for side in (above, below)]
            found = [handed for handed in (*runs[0], *runs[1]) if _is_prose(handed)]
            for question in above[len(runs[0]) :][:1]:
                asked = match.owner[question].released.strip()
                if (
                    not question.is_code
                    and asked in question.text
                    and (rest := question.text.replace(asked, "").strip())
                ):
                    match.cells.insert(place, written := HandedCell(False, rest))
                    found.append(written)
            match.owner |= dict.fromkeys(found, cell)
            match.by_name += [cell] if found else []


def _is_prose(handed: HandedCell) -> bool:
    """Markdown, or a code cell that holds only comments, a string or sentences."""
    if not handed.is_code or not handed.text.strip():
        return bool(handed.text.strip())
    tree = parse(handed.text)
    return tree is None or all(isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant) for n in tree.body)


def _is_stub(answer: Cell, text: str) -> bool:
    """Untouched, but for comments such as "see below"."""
    return re.sub(r"#.*", "", text).split() in ([], re.sub(r"#.*", "", answer.released).split())


def is_untouched(answer: Cell, text: str) -> bool:
    return text.split() in ([], answer.released.split())

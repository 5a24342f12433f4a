"""`rlbook report`: one self-contained page about a class."""

import statistics
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from grader.course.assignment import load_assignment
from grader.course.folder import Course
from grader.course.standing import Standing, standings
from grader.errors import RlbookError
from grader.files import write_text
from grader.records.gradebook import Ledger
from grader.records.pages import render
from grader.report.similarity import similar_pairs

BANDS, STRUGGLING, MISTAKES_SHOWN, PAIRS_SHOWN = 10, 0.5, 12, 40


@dataclass
class Tally:
    """How a class did on one cell that carries points."""

    title: str
    counts: Counter[str] = field(default_factory=Counter)


def write_report(course: Course, name: str, out: Path | None = None) -> Path:
    possible, everyone = standings(course, name)
    with course.gradebook() as gradebook:
        templates = load_assignment(course, name, Ledger(gradebook, name, course.late_policy())).templates
    scores = [standing.total.score for standing in everyone if standing.total]
    if not scores:
        raise RlbookError(f"{name} has no grades to report on. Run `rlbook grade {name}` first.")
    cells = {f"{t.name}/{answer}": cell for t in templates for answer, cell in t.answers.items() if cell.is_code}
    answers = {standing.student: _answers(standing) for standing in everyone if standing.result}
    reference = {exercise: cell.full for exercise, cell in cells.items()}
    bands = Counter(min(int(BANDS * score / (possible or 1)), BANDS - 1) for score in scores)
    mistakes = Counter(
        (item.title, item.mistake)
        for standing in everyone
        for notebook in (standing.result.notebooks.values() if standing.result else ())
        for item in notebook.items
        if item.mistake
    )
    pairs = similar_pairs(answers, {exercise: cell.released for exercise, cell in cells.items()}, reference)
    worst_first = sorted(everyone, key=lambda s: (not s.doubts, s.total.score if s.total else -1))
    page = render(
        "report.html",
        name=name,
        possible=possible,
        graded=len(scores),
        enrolled=len(everyone),
        mean=statistics.mean(scores),
        median=statistics.median(scores),
        bands=[bands[band] for band in range(BANDS)],
        tallies=_tallies(everyone),
        mistakes=mistakes.most_common(MISTAKES_SHOWN),
        attention=[(standing, reasons) for standing in worst_first if (reasons := _concerns(standing, possible))],
        pairs=pairs,
        pairs_shown=PAIRS_SHOWN,
        answers=answers,
        reference=reference,
    )
    out = out or course.root / "reports" / f"{name}.html"
    write_text(out, page)
    return out


def _answers(standing: Standing) -> dict[str, str]:
    notebooks = standing.result.notebooks.items() if standing.result else ()
    return {f"{name}/{i.name}": i.text for name, notebook in notebooks for i in notebook.items if i.kind == "answer"}


def _tallies(everyone: list[Standing]) -> list[Tally]:
    tallies: dict[tuple[str, str], Tally] = {}
    for standing in everyone:
        if not standing.result or not standing.total:
            continue
        for name, notebook in standing.result.notebooks.items():
            for item in notebook.items:
                if item.points:
                    score = standing.total.cells.get((name, item.name))
                    state = "waiting" if score is None else "right" if score >= item.points else "wrong"
                    state = "blank" if state == "wrong" and not item.attempted else state
                    tallies.setdefault((name, item.name), Tally(item.title)).counts[state] += 1
    return list(tallies.values())


def _concerns(standing: Standing, possible: float) -> list[str]:
    if not standing.handed_in and not standing.total:
        return ["handed nothing in"]
    concerns = [*standing.doubts, *(standing.result.problems if standing.result else ())]
    if standing.total and not standing.total.to_mark and standing.total.score < STRUGGLING * possible:
        concerns.append("scored under half")
    return concerns + ["was late"] * standing.late

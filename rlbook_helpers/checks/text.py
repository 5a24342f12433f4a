"""Put a verdict into words, the same in a notebook, a terminal and a feedback page."""

import math
import textwrap
from collections.abc import Mapping
from typing import Any

from rlbook_helpers.checks.attempt import Failure
from rlbook_helpers.checks.key import Key
from rlbook_helpers.checks.values import Case
from rlbook_helpers.checks.verdict import Row, Verdict

WIDTH = 96
MAX_SHOWN = 400


def show(value: Any, digits: int = 4) -> str:
    """A value in few characters: floats get `digits` decimals at most, or as many significant digits if tiny."""
    if isinstance(value, float) and math.isfinite(value):
        if value and not 10.0 ** (1 - digits) <= abs(value) < 1e9:
            return f"{value:.{digits}g}"
        return repr(round(value, digits) + 0.0)
    if isinstance(value, list):
        text = "[" + ", ".join(show(part, digits) for part in value[:MAX_SHOWN]) + "]"
    elif isinstance(value, dict):
        text = "{" + ", ".join(f"{name}: {show(part, digits)}" for name, part in value.items()) + "}"
    else:
        text = str(value)
    return text if len(text) <= MAX_SHOWN else text[:MAX_SHOWN] + " …"


def show_expected(case: Case) -> str:
    if case.digits is not None:
        return "(not shown)"
    return _show_for(case, case.value) if case.draws is None else f"about {_show_for(case, case.value)}"


def _show_for(case: Case, value: Any) -> str:
    if case.draws is not None and isinstance(value, list):
        return show([round(share, 2) if isinstance(share, float) else share for share in value])
    return show(value)


def headline(verdict: Verdict) -> str:
    if not verdict.attempted:
        return "not attempted yet"
    if verdict.waiting_for:
        return f"needs {verdict.waiting_for.label} first"
    right, total = sum(row.right for row in verdict.rows), len(verdict.rows)
    if verdict.passed:
        return f"all {total} cases pass" if total > 1 else "passes"
    return f"{right} of {total} cases pass"


def mark(verdict: Verdict | None) -> str:
    return "○" if verdict is None or verdict.waiting_for else "✓" if verdict.passed else "✗"


def explain(verdict: Verdict) -> str:
    """All that a student reads under a check."""
    failure = verdict.attempt.failure
    paragraphs = []
    if verdict.waiting_for:
        if failure and failure.kind == "NameError":
            cure = (
                "Run the cell that defines it, then this one. From a clean start, an answer sees only the cells above."
            )
            paragraphs.append(_wrap(f"Python says: {failure.message}. {cure}"))
        elif not verdict.attempted:
            paragraphs.append(
                "Replace the line `raise NotImplementedError` with your code. Run that cell, then this one."
            )
    elif not verdict.passed:
        if any(row.ran for row in verdict.rows):
            paragraphs.append(_table([row for row in verdict.rows if row.ran]))
        if failure:
            paragraphs.append(_describe(failure, next((row.case.name for row in verdict.rows if not row.ran), "")))
        if verdict.advice:
            paragraphs.append(_wrap(verdict.advice))
        elif not failure:
            paragraphs.append("Print your values step by step in the first wrong case, and compare each with the task.")
    elif verdict.list_for_array:
        paragraphs.append("Your values are right, but later cells count on a NumPy array: use `np.array`.")
    if verdict.attempt.printed.strip():
        lines = verdict.attempt.printed.rstrip().splitlines()
        paragraphs.append("\n".join(["Your code printed:", *lines[:12], *(["…"] if len(lines) > 12 else [])]))
    title = f"{mark(verdict)} {verdict.exercise.name}: {headline(verdict)}"
    return "\n\n".join([title, *(textwrap.indent(paragraph, "  ") for paragraph in paragraphs)])


def score_table(key: Key, verdicts: Mapping[str, Verdict]) -> str:
    """One line an exercise, and the total. An exercise without a verdict is one whose check has not run."""
    lines, total = [], 0.0
    width = max((len(name) for name in key), default=0)
    for name, exercise in key.items():
        verdict = verdicts.get(name)
        earned = exercise.points if verdict and verdict.passed else 0
        total += earned
        note = "its check has not run" if verdict is None else "" if verdict.passed else headline(verdict)
        lines.append(f"{mark(verdict)} {exercise.number:<5} {name:<{width}}  {earned:g}/{exercise.points:g}  {note}")
    lines += ["", f"Score: {total:g} of {sum(exercise.points for exercise in key.values()):g} points"]
    return "\n".join(line.rstrip() for line in lines)


def _wrap(text: str) -> str:
    return textwrap.fill(text, WIDTH)


def _describe(failure: Failure, case: str) -> str:
    where = f"In the case “{case}”, " if case else "After the last case, "
    who = f"`{failure.function}` stopped at" if failure.function else "the check could not use your code at"
    if not failure.line:
        return _wrap(failure.message)
    return f"{_wrap(where + who)}\n\n    {failure.line}\n\n{_wrap(f'{failure.kind}: {failure.message}')}"


def _table(rows: list[Row]) -> str:
    cells = [("case", "expected", "yours", "")]
    cells += [(r.case.name, show_expected(r.case), _show_for(r.case, r.actual), "✓" if r.right else "✗") for r in rows]
    a, b, c = (max(len(line[column]) for line in cells) for column in range(3))
    if a + b + c + 9 <= WIDTH:
        return "\n".join(f"{name:<{a}}   {want:>{b}}   {got:>{c}}  {sign}".rstrip() for name, want, got, sign in cells)
    lines = []
    for name, want, got, sign in cells[1:]:
        lines.append(f"{sign} {name}")
        if sign == "✗":
            for label, text in (("expected", want), ("yours", got)):
                lines.append(textwrap.fill(text, WIDTH, initial_indent=f"    {label:<10}", subsequent_indent=" " * 15))
    return "\n".join(lines)

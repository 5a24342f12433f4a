"""Turn the runs of a notebook into points and explanations."""

import contextlib

from grader.notebook.template import Cell, Role, Template
from grader.sandbox.messages import STOPPED, Outcome, Output
from grader.scoring.results import Item, NotebookResult
from grader.scoring.runs import Runs
from grader.submission.match import is_untouched
from grader.submission.slot import Slot
from rlbook_helpers.checks.text import explain

HIDDEN_FAILURE = (
    "The visible cases pass, but the same check on other inputs does not. Your code should work for any input that "
    "the exercise describes: look for a number or a size that is right only for the visible cases."
)
_CANNOT_RUN_HERE = {
    "ModuleNotFoundError": "imports a module that the grader does not have",
    "EOFError": "asks for input, which nobody can type while grading",
    "UsageError": "uses a magic that the grader does not have",
}


def score(runs: Runs) -> NotebookResult:
    items, repairs = [], list(runs.plan.repairs)
    for slot in runs.plan.slots:
        repairs += _incidents(slot, runs.shown.get(slot))
        match slot.cell:
            case Cell(role=Role.ANSWER) as cell:
                items.append(_answer(runs, cell))
            case Cell(role=Role.CHECK) as cell:
                items.append(_check(runs, cell))
            case Cell(role=Role.TEST) as cell:
                items.append(_test(cell, runs.shown[slot], runs.tests[cell]))
            case Cell() as cell if cell.points is not None:
                items.append(
                    Item(cell.grade_id, "task", cell.grade_id, cell.released, cell.is_code, points=cell.points)
                )
    return NotebookResult(items, list(dict.fromkeys(repairs))[:40])


def not_handed_in(template: Template) -> NotebookResult:
    """As under nbgrader, a notebook that is missing from a submission scores zero."""
    cells = [cell for cell in template.cells if cell.points is not None]
    items = [Item(c.grade_id, "test", c.grade_id, attempted=False, points=c.points, earned=0) for c in cells]
    return NotebookResult(items, ["This notebook was not handed in."])


def _answer(runs: Runs, cell: Cell) -> Item:
    slots = [slot for slot in runs.plan.slots if cell in (slot.cell, slot.copy_of)]
    attempted = not all(is_untouched(cell, slot.text) for slot in slots)
    text = "\n\n# Your next copy of this cell:\n".join(slot.text for slot in slots)
    outputs = [output for slot in slots if slot in runs.shown for output in shown_outputs(runs.shown[slot])]
    earned = None if cell.points is None or (attempted and cell.points) else 0
    title = cell.grade_id if cell.is_code else f"Written answer ({cell.grade_id})"
    return Item(cell.grade_id, "answer", title, text, cell.is_code, attempted, cell.points, earned, outputs)


def _check(runs: Runs, cell: Cell) -> Item:
    name, key = cell.exercise, runs.template.key
    visible, retry, passed = runs.visible[name], runs.retries.get(name), runs.passed(name)
    paragraphs, mistake = [explain(visible)], visible.mistake.why if visible.mistake else ""
    answer = _answer(runs, runs.template.answers[name])
    broken = answer.attempted and any(output.kind == "error" for output in answer.outputs)
    if broken and not visible.attempted:
        paragraphs = [f"✗ {name}: not defined", "Your answer's cell stops with the error that is shown below it."]
    if visible.passed and name in runs.hidden and not runs.hidden[name].passed:
        failure = runs.hidden[name].attempt.failure
        slow = failure is not None and failure.kind == STOPPED
        paragraphs = [f"✗ {name}: fails on other inputs", "On them it passed a limit." if slow else HIDDEN_FAILURE]
    if retry and (retry.faulty or retry.passed):
        earlier = " and ".join(key[other].label for other in retry.faulty or retry.replaced)
        cause = "where you have a fault" if retry.faulty else "where yours differs in a way that its check allows"
        tried = f"This exercise calls {earlier}, {cause}, so it was tried again with a right version."
        mistake = retry.mistake
        if passed:
            paragraphs = [f"✓ {name}: passes", f"{tried} Then it passes, and it gets its points."]
        else:
            paragraphs.append(f"{tried} It still does not pass. {mistake}".strip())
    earned = cell.points if passed else 0
    verdict = "\n\n".join(paragraphs)
    return Item(
        cell.grade_id,
        "test",
        key[name].label,
        "",
        True,
        visible.attempted or broken,
        cell.points,
        earned,
        [],
        verdict,
        mistake,
        name,
    )


def _test(cell: Cell, shown: Outcome, scored: Outcome) -> Item:
    """nbgrader's rule, except that output to stderr costs nothing."""
    points, earned, verdict = cell.points or 0, 0.0, ""
    if not scored.error and not scored.stopped:
        earned = points
        with contextlib.suppress(ValueError):
            earned = min(float(scored.value), points) if float(scored.value) >= 0 else points
    if earned < points or scored.error or scored.stopped:
        verdict = "This test gives partial credit."
        if scored.stopped:
            verdict = f"Your code {scored.stopped}, and was stopped."
        elif scored.error:
            verdict = (
                "This test fails." if shown.error else "The visible part of this test passes, and a hidden part fails."
            )
    attempted = shown.error != "NotImplementedError"
    return Item(
        cell.grade_id,
        "test",
        cell.grade_id,
        cell.released,
        True,
        attempted,
        points,
        earned,
        list(shown.outputs),
        verdict,
    )


def shown_outputs(outcome: Outcome) -> list[Output]:
    stop = [Output("error", f"A statement in this cell {outcome.stopped}, and was stopped.")] if outcome.stopped else []
    return [*outcome.outputs, *stop]


def _incidents(slot: Slot, outcome: Outcome | None) -> list[str]:
    """What a cell of the student's did that had to be worked round."""
    if not slot.is_code or (slot.cell and slot.cell.role not in (Role.ANSWER, Role.FREE)):
        return []
    where = f"The answer {slot.cell.grade_id}" if slot.cell and slot.cell.grade_id else "A cell of yours"
    if outcome is None:
        return (
            ["Some added cells were not run, because earlier ones had used up their time."] if slot.text.strip() else []
        )
    incidents = list(outcome.notes)
    if outcome.stopped:
        incidents.append(f"{where} {outcome.stopped}. The statement that did so was left out.")
    if outcome.error in _CANNOT_RUN_HERE:
        incidents.append(f"{where} {_CANNOT_RUN_HERE[outcome.error]}. The rest of it was run.")
    return incidents

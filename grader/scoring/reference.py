"""Grade the course's own answers first, so that nobody is scored by a stale key or a test that cannot run."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from grader.errors import RlbookError
from grader.notebook.template import Template
from grader.sandbox.launch import Launcher
from grader.sandbox.limits import Limits
from grader.sandbox.messages import STOPPED
from grader.scoring.runs import Runner
from grader.submission.plan import reference_plan
from rlbook_helpers.checks.verdict import Verdict

_SET_UP_FAULTS = {
    "PermissionError": "does something that the sandbox forbids. Name the folders it needs in c.Rlbook.readable",
    "ModuleNotFoundError": "imports a module that is not installed. Install it",
}


def try_reference(
    assignment: str, template: Template, files: Mapping[str, Path], launcher: Launcher, limits: Limits
) -> list[str]:
    """Raises an error if grading would be wrong. Returns warnings about plain tests that the source itself fails."""
    runs = Runner(template, reference_plan(template), files, launcher, limits).run(strict=True)
    stops = [outcome.stopped for outcome in (*runs.shown.values(), *runs.tests.values())]
    failures = filter(None, (verdict.attempt.failure for verdict in runs.hidden.values()))
    stops += ["passes a limit in a hidden part" for failure in failures if failure.kind == STOPPED]
    if stopped := next(filter(None, stops), ""):
        raise RlbookError(f"The source notebook {template.name} itself {stopped}. Raise that limit with --limit.")
    for name in template.checks:
        verdicts = [runs.visible[name], *filter(None, [runs.hidden.get(name)])]
        if not runs.passed(name) or not all(map(_same_cases, verdicts)):
            raise RlbookError(
                f"The key of {name} is stale: since an edit or an upgrade, the course's own answer no longer gives it. "
                f"Nothing was graded. Run `rlbook update {assignment}`."
            )
    failing = [cell.grade_id for cell, outcome in runs.tests.items() if outcome.error]
    for outcome in (*runs.shown.values(), *runs.tests.values()) if failing else ():
        if cure := _SET_UP_FAULTS.get(outcome.error):
            raise RlbookError(f"The source notebook {template.name} {cure} ({outcome.error_text}). Nothing was graded.")
    return [f"The source notebook {template.name} fails its own test {name}." for name in failing]


def _same_cases(verdict: Verdict) -> bool:
    """A case that was added, or given another tolerance, makes a key stale although the reference still passes."""
    ran, recorded = (
        [dataclasses.replace(case, value=None) for case in cases]
        for cases in (verdict.attempt.cases, verdict.exercise.cases)
    )
    return ran == recorded

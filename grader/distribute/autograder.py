"""What runs on Gradescope: grades `submission/` into `results/results.json`, with the code of `rlbook grade`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from grader.errors import RlbookError
from grader.files import write_json
from grader.notebook.template import Dialect, Template
from grader.sandbox.launch import Launcher
from grader.sandbox.limits import Limits
from grader.scoring.assignment import Assignment
from grader.scoring.reference import try_reference
from grader.scoring.results import Item
from grader.scoring.runs import Runs
from grader.scoring.score import not_handed_in, score, shown_outputs
from grader.source.regions import Markers
from grader.submission.find import find_notebooks
from grader.submission.folder import list_files
from grader.submission.read import Unreadable
from rlbook_helpers.checks.text import explain

NOBODY = 65534
AS_TEXT = dict.fromkeys(("output_format", "test_output_format", "test_name_format"), "text")


def main(root: Path, only_reference: bool) -> None:
    settings = json.loads((root / "source" / "assignment.json").read_bytes())
    markers = {name: Markers(**settings["dialect"][name]) for name in ("solution", "hidden", "rubric")}
    dialect = Dialect(**settings["dialect"] | markers)
    templates = [Template(name, notebook, dialect) for name, notebook in settings["notebooks"].items()]
    assignment = Assignment(settings["name"], templates, list_files(root / "source" / "files"), settings["editable"])
    limits = Limits(**settings["limits"])
    # The submission runs as nobody, and so can reach none of these, with or without Landlock.
    (root / "results").mkdir(exist_ok=True)
    for path in (root / "source", root / "results", root / "submission", root / "submission_metadata.json"):
        if path.exists():
            path.chmod(0o700)
    with Launcher(assignment.modules, user=NOBODY) as launcher:
        for template in templates:
            try_reference(assignment.name, template, assignment.files, launcher, limits)
        if not only_reference:
            results = _results(root / "submission", assignment, launcher, limits, settings["strict"])
            write_json(root / "results" / "results.json", AS_TEXT | results)


def _results(folder: Path, assignment: Assignment, launcher: Launcher, limits: Limits, strict: bool) -> dict[str, Any]:
    try:
        found = find_notebooks(list_files(folder, limits=limits), assignment.matchers, limits)
    except Unreadable as fault:
        return {"score": 0, "output": f"Nothing could be graded. {fault} Please hand in again.", "tests": []}
    all_runs = assignment.run(found, launcher, limits, strict=strict)
    tests: list[dict[str, Any]] = []
    notes = list(found.problems)
    for template in assignment.templates:
        runs = all_runs.get(template.name)
        result = score(runs) if runs else not_handed_in(template)
        notes += result.repairs
        for item in result.items:
            if item.kind == "test":
                tests += _tests(
                    item, f"{template.name}: {item.title}" if len(assignment.templates) > 1 else item.title, runs
                )
    output = "\n".join(["The visible checks are below. Your points appear once the grades are published.", *notes])
    return {"score": sum(test.get("score", 0) for test in tests), "output": output, "tests": tests}


def _tests(item: Item, title: str, runs: Runs | None) -> Iterator[dict[str, Any]]:
    """One entry from the shown run alone, to see at once, and one with the points, for after publication."""
    if runs:
        if item.answer:
            passed, text = runs.visible[item.answer].passed, explain(runs.visible[item.answer])
        else:
            shown = next(run for slot, run in runs.shown.items() if slot.cell and slot.cell.grade_id == item.name)
            passed, text = not (shown.error or shown.stopped), "\n".join(o.text for o in shown_outputs(shown))
        yield {"name": f"{title}, visible part", "status": _status(passed), "output": text, "visibility": "visible"}
    yield {
        "name": title,
        "score": item.earned,
        "max_score": item.points,
        "status": _status(item.earned == item.points),
        "output": item.verdict,
        "visibility": "after_published",
    }


def _status(passed: bool) -> str:
    return "passed" if passed else "failed"


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), "--try-reference" in sys.argv)
    except RlbookError as error:
        sys.exit(f"rlbook: {error}")

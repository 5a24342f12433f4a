"""`rlbook check`: run a notebook's own checks from a clean start."""

from pathlib import Path

from grader.errors import RlbookError
from grader.notebook import keys
from grader.notebook.assemble import EXPERIMENT_LINE
from grader.notebook.template import SKIP_TAG
from grader.sandbox.launch import Launcher
from grader.sandbox.limits import Limits
from grader.sandbox.messages import Step
from grader.sandbox.session import Allowance, Session
from grader.submission.read import read_cells
from rlbook_helpers.checks.key import Key
from rlbook_helpers.checks.text import explain, score_table
from rlbook_helpers.checks.verdict import Verdict, judge


def run_checks(path: Path, launcher: Launcher) -> tuple[Key, dict[str, Verdict]]:
    """The notebook is judged by the key that it carries, so an upgrade of rlbook changes nothing."""
    limits = Limits()
    cells = [cell for cell in read_cells(path, limits) if cell.is_code]
    try:
        key = next(filter(None, (keys.visible_key(cell.text) for cell in cells)), None)
    except (ValueError, TypeError, KeyError) as error:
        raise RlbookError(f"The set-up cell of {path} is damaged ({error}). Copy it from a fresh notebook.") from error
    if key is None:
        raise RlbookError(f"{path} has no set-up cell, so it is not a chapter. If you deleted it, copy it back in.")
    verdicts = {}
    helpers = {file.name: file for file in path.parent.glob("*.py")}
    with Session(launcher, Allowance(limits), helpers, shown=True) as session:
        for cell in cells:
            if (name := keys.exercise_checked_by(cell.text)) in key:
                outcome = session.run(Step(cell.text, limits.check_seconds, keeps=False))
                verdicts[name] = judge(key, name, outcome.as_attempt())
            elif SKIP_TAG not in cell.tags and EXPERIMENT_LINE not in cell.text and "exercises." not in cell.text:
                session.run(Step(cell.text, limits.cell_seconds, own=True))
    return key, verdicts


def check_notebook(path: Path) -> str:
    with Launcher(()) as launcher:
        key, verdicts = run_checks(path, launcher)
    wrong = [explain(verdict) for verdict in verdicts.values() if not verdict.passed and not verdict.waiting_for]
    return "\n\n".join([str(path), *wrong, score_table(key, verdicts)]) + "\n"

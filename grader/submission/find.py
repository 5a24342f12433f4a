"""Pick the student's notebooks out of what was handed in, by their content."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from grader.notebook.template import Role
from grader.sandbox.limits import Limits
from grader.submission.folder import TIMESTAMP
from grader.submission.match import Match, Matcher, is_untouched
from grader.submission.plan import Plan, make_plan
from grader.submission.read import Unreadable, read_cells

MAX_NOTEBOOKS = 50


@dataclass
class Found:
    """`plans` has each of the assignment's notebooks that was found. `problems` are for the instructor to look into."""

    plans: dict[str, Plan] = field(default_factory=dict)
    supporting: dict[str, Path] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    answered: int = 0


def find_notebooks(files: Mapping[str, Path], matchers: Sequence[Matcher], limits: Limits) -> Found:
    """Raises `Unreadable` if none of the assignment's notebooks is there."""
    found, faults = Found(), []
    files = {name: path for name, path in files.items() if name != TIMESTAMP}
    notebooks = [name for name, path in files.items() if _may_be_notebook(path)]
    if len(notebooks) > MAX_NOTEBOOKS:
        raise Unreadable(f"The submission holds more than {MAX_NOTEBOOKS} notebooks.")
    candidates: dict[Matcher, dict[str, Match]] = defaultdict(dict)
    for name in notebooks:
        try:
            cells = read_cells(files[name], limits)
        except Unreadable as fault:
            faults.append(str(fault))
            continue
        matches = {matcher: matcher.match(cells) for matcher in matchers}
        likeness, _, best = max(
            ((m.likeness(match), Path(name).stem == m.template.name, m) for m, match in matches.items()),
            key=lambda ranked: ranked[:2],
        )
        if likeness:
            candidates[best][name] = matches[best]
        else:
            faults.append(f"{name} is not a notebook of this assignment.")
    if not candidates:
        others = f"No notebook was handed in, only {', '.join(list(files)[:5])}." if files else "The folder is empty."
        raise Unreadable(" ".join(faults[:5]) or others)
    home = ""
    for matcher in matchers:
        wanted, choices = f"{matcher.template.name}.ipynb", candidates[matcher]
        if not choices:
            found.problems.append(f"{wanted} is missing, and scores zero.")
            continue
        answered = {name: _answered(match) for name, match in choices.items()}
        name = max(choices, key=lambda n: (bool(answered[n]), files[n].stat().st_mtime, n == wanted, len(n), n))
        plan = found.plans[matcher.template.name] = make_plan(matcher.template, choices[name])
        found.answered += answered[name]
        if fuller := [other for other in choices if answered[other] > answered[name]]:
            found.problems.append(f"{name} is the latest notebook and was graded, but {fuller[0]} has more answers.")
        home = name.removesuffix(Path(name).name)
        if len(choices) > 1:
            plan.repairs.insert(0, f"Of several notebooks, the latest with answers in it was graded: {name}.")
        elif name != wanted:
            plan.repairs.insert(0, f"The notebook had another name, and was recognised by its content: {name}.")
    # A damaged file may have been the student's real work.
    found.problems += [fault for fault in faults[:5] if found.problems or not fault.endswith("this assignment.")]
    found.supporting = {name.removeprefix(home): path for name, path in files.items() if name not in notebooks}
    return found


def _may_be_notebook(path: Path) -> bool:
    if ".ipynb" in path.name.lower():
        return True
    with path.open("rb") as file:
        start = file.read(2000)
    return start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and (b'"cell_type"' in start or b'"nbformat"' in start)


def _answered(match: Match) -> int:
    return len({c for handed, c in match.owner.items() if c.role is Role.ANSWER and not is_untouched(c, handed.text)})

"""Grade one student's folder. Many threads do this at once, and none touches the gradebook."""

import contextlib
import re
import shutil
import threading
from pathlib import Path

from nbgrader.utils import parse_utc

from grader.content import content_root
from grader.files import write_json
from grader.records.autograded import autograded_notebook
from grader.sandbox.launch import Launcher
from grader.sandbox.limits import Limits
from grader.scoring.assignment import Assignment
from grader.scoring.reference import try_reference
from grader.scoring.results import Result
from grader.scoring.score import not_handed_in, score
from grader.submission.find import find_notebooks
from grader.submission.folder import TIMESTAMP


class Examiner(contextlib.AbstractContextManager):
    """Starts its workers' server, and tries the reference answers, when the first submission needs them."""

    def __init__(
        self,
        assignment: Assignment,
        limits: Limits,
        *,
        strict: bool,
        confined: bool,
        secret: list[Path],
        readable: list[Path],
    ) -> None:
        self.warnings: list[str] = []
        self._assignment, self._limits, self._strict = assignment, limits, strict
        self._confined, self._secret, self._readable = confined, secret, readable
        self._lock = threading.Lock()
        self._launcher: Launcher | None = None
        self._failure: Exception | None = None

    def __exit__(self, *exception: object) -> None:
        if self._launcher:
            self._launcher.close()

    def examine(self, result: Result, files: dict[str, Path], autograded: Path) -> None:
        """Fill `result` in, and write the graded notebooks to `autograded`. May raise `Unreadable`."""
        found = find_notebooks(files, self._assignment.matchers, self._limits)
        all_runs = self._assignment.run(found, self._ready(), self._limits, strict=self._strict)
        supporting = self._assignment.files_with(found.supporting)
        result.problems = found.problems
        if TIMESTAMP in files:
            text = files[TIMESTAMP].read_text(encoding="utf-8-sig", errors="replace").strip()
            try:
                if text:
                    result.timestamp = parse_utc(text).isoformat()
                    result.handed_at = parse_utc(re.sub(r" (?=[+-]\d\d:?\d\d$)", "", text)).isoformat()
            except (ValueError, OverflowError):
                result.problems.append(f"{TIMESTAMP} holds no time that can be read, so lateness was not judged.")
        notebooks = {}
        for template in self._assignment.templates:
            if runs := all_runs.get(template.name):
                result.notebooks[template.name] = score(runs)
                notebooks[template.name] = autograded_notebook(runs, result.notebooks[template.name])
            else:
                result.notebooks[template.name] = not_handed_in(template)
        shutil.rmtree(autograded, ignore_errors=True)
        for name, path in (supporting | {name: files[name] for name in files.keys() & {TIMESTAMP}}).items():
            (autograded / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, autograded / name)
        for name, notebook in notebooks.items():
            write_json(autograded / f"{name}.ipynb", notebook)

    def _ready(self) -> Launcher:
        with self._lock:
            if self._launcher is None and self._failure is None:
                try:
                    self._start()
                except Exception as error:  # the other threads must stop for the same reason
                    self._failure = error
            if self._failure:
                raise self._failure
            assert self._launcher
            return self._launcher

    def _start(self) -> None:
        assignment, secret = self._assignment, [*self._secret, content_root() / "solutions"]
        self._launcher = Launcher(assignment.modules, confined=self._confined, secret=secret, readable=self._readable)
        for template in assignment.templates:
            self.warnings += try_reference(assignment.name, template, assignment.files, self._launcher, self._limits)

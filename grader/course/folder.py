"""A course folder: its nbgrader configuration, and where everything in it lies."""

import contextlib
import dataclasses
import glob
import logging
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

import filelock
from jupyter_core.paths import jupyter_config_path
from nbgrader import api, preprocessors
from nbgrader.coursedir import CourseDirectory
from nbgrader.plugins import LateSubmissionPlugin
from traitlets.config import Config, PyFileConfigLoader

from grader.errors import DISK_FULL, RlbookError
from grader.notebook.template import Dialect
from grader.records.gradebook import open_gradebook
from grader.sandbox.limits import Limits
from grader.source.regions import Markers

CONFIG = "nbgrader_config.py"
quiet_log = logging.getLogger("rlbook.nbgrader")
quiet_log.addHandler(logging.NullHandler())


class Course:
    """Any nbgrader course. What only rlbook needs is kept in its `.rlbook` folder."""

    def __init__(self, folder: Path) -> None:
        folder = folder.resolve()
        self.config = Config(CourseDirectory={"root": str(folder)})
        for place in reversed([folder, *map(Path, jupyter_config_path())]):
            if (place / CONFIG).is_file():
                try:
                    with contextlib.chdir(folder):
                        self.config.merge(PyFileConfigLoader(CONFIG, str(place)).load_config())
                except Exception as error:  # it is the instructor's Python, and can fail in any way
                    raise RlbookError(f"{place / CONFIG} does not run: {type(error).__name__}: {error}") from error
        self.config.CourseDirectory.root = str((folder / self.config.CourseDirectory.root).resolve())
        self.layout = CourseDirectory(config=self.config, log=quiet_log)
        self.root = Path(self.layout.root)
        self.private = self.root / ".rlbook"
        if not (folder / CONFIG).is_file() and not (self.root / self.layout.source_directory).is_dir():
            raise RlbookError(f"{folder} is not a course. Go to your course's folder, or make one with `rlbook init`.")

    def path(self, step: str, assignment: str, student: str = ".") -> Path:
        """`step` is source, release, submitted, autograded or feedback."""
        return Path(self.layout.format_path(getattr(self.layout, f"{step}_directory"), student, assignment))

    def assignments(self) -> list[str]:
        return self._wildcard(self.path("source", "\0"))

    def students(self, assignment: str) -> list[str]:
        """Those who have handed something in."""
        excluded = self.layout.student_id_exclude.split(",")
        return [name for name in self._wildcard(self.path("submitted", assignment, "\0")) if name not in excluded]

    def assignment_named(self, name: str) -> str:
        """Takes a chapter's number, or a folder's path as a shell completes it, for the name."""
        known, name = self.assignments(), Path(name).name
        matches = [name] if name in known else [other for other in known if other.startswith(f"{name.zfill(2)}_")]
        if len(matches) != 1:
            raise RlbookError(f"This course has no assignment {name}. It has: {', '.join(known) or 'none yet'}.")
        return matches[0]

    def gradebook(self) -> contextlib.AbstractContextManager[api.Gradebook]:
        return open_gradebook(self.layout.db_url, self.layout.course_id or "default_course")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when its holder ends, however that happens."""
        self.private.mkdir(exist_ok=True)
        try:
            lock = filelock.FileLock(self.private / "lock").acquire(timeout=0)
        except filelock.Timeout:
            raise RlbookError("Another rlbook command is at work in this course. Wait for it to finish.") from None
        try:
            with lock:
                yield
        except OSError as error:
            if error.errno not in DISK_FULL:
                raise
            raise RlbookError("The disk is full. No grade was lost. Free some space, and run this again.") from error

    @cached_property
    def dialect(self) -> Dialect:
        solutions = preprocessors.ClearSolutions(config=self.config)
        hidden = preprocessors.ClearHiddenTests(config=self.config)
        rubric = preprocessors.ClearMarkScheme(config=self.config)
        return Dialect(
            Markers(solutions.begin_solution_delimeter, solutions.end_solution_delimeter),
            Markers(hidden.begin_test_delimeter, hidden.end_test_delimeter),
            Markers(rubric.begin_mark_scheme_delimeter, rubric.end_mark_scheme_delimeter),
            solutions.code_stub.get("python", ""),
            solutions.text_stub,
            preprocessors.Execute(config=self.config).skip_cells_with_tag,
        )

    def late_policy(self) -> LateSubmissionPlugin:
        step = preprocessors.AssignLatePenalties(config=self.config, log=quiet_log)
        step.init_plugin()
        return step.plugin_inst

    def limits(self, overrides: Mapping[str, str]) -> Limits:
        """The defaults, then nbgrader's time limit for a cell, then `c.Rlbook`, then the command line."""
        timeout = self.config.Execute.get("timeout", self.config.ExecutePreprocessor.get("timeout"))
        settings = {}
        if timeout and timeout > 0:
            settings = {"cell_seconds": timeout, "submission_seconds": max(4 * timeout, Limits.submission_seconds)}
        settings |= {name: value for name, value in self.config.Rlbook.items() if name != "readable"} | dict(overrides)
        kinds: dict[str, type] = {
            field.name: int if field.type is int else float for field in dataclasses.fields(Limits)
        }
        for name, value in settings.items():
            if name not in kinds:
                raise RlbookError(f"There is no limit called {name}. There are: {', '.join(kinds)}.")
            if not re.fullmatch(r"\d{1,9}(\.\d*)?", str(value)) or not float(value):
                raise RlbookError(f"The limit {name} must be a number above zero, not {value}.")
        return Limits(**{name: kinds[name](float(value)) for name, value in settings.items()})

    def readable(self) -> list[Path]:
        """Folders that the instructor lets submissions read, such as a data set's."""
        paths = [self.root / Path(path).expanduser() for path in self.config.Rlbook.get("readable", ())]
        for path in paths:
            if not path.exists() or self.root.is_relative_to(path.resolve()):
                raise RlbookError(f"c.Rlbook.readable names {path}, which is missing or holds the course itself.")
        return paths

    @staticmethod
    def _wildcard(pattern: Path) -> list[str]:
        """What stands for the NUL in each folder that fits `pattern`."""
        before, after = str(pattern).split("\0")
        found = glob.glob(f"{glob.escape(before)}*{glob.escape(after)}")  # noqa: PTH207 (it leaves out dot folders)
        return sorted(path[len(before) : len(path) - len(after)] for path in found if Path(path).is_dir())

"""An assignment, and the scoring of one student's folder against it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from grader.notebook.template import Template
from grader.sandbox.launch import Launcher
from grader.sandbox.limits import Limits
from grader.scoring.runs import Runner, Runs
from grader.submission.find import Found
from grader.submission.match import Matcher


@dataclass(frozen=True)
class Assignment:
    """`files` replace a student's of the same names, except those in `editable`."""

    name: str
    templates: list[Template]
    files: dict[str, Path]
    editable: list[str]

    @cached_property
    def matchers(self) -> list[Matcher]:
        return [Matcher(template) for template in self.templates]

    @property
    def modules(self) -> set[str]:
        """What to import in advance. A supporting file of the same name must win over an installed module."""
        local = {Path(name).parts[0].removesuffix(".py") for name in self.files}
        return {module for t in self.templates for module in t.modules if module.split(".")[0] not in local}

    def files_with(self, handed: dict[str, Path]) -> dict[str, Path]:
        ours = {name: path for name, path in self.files.items() if name not in self.editable or name not in handed}
        # One of the student's files may stand where ours need a folder, or the reverse.
        folders = {parent.as_posix() for name in ours for parent in Path(name).parents}
        theirs = {
            name: path
            for name, path in handed.items()
            if name not in folders and not any(parent.as_posix() in ours for parent in Path(name).parents)
        }
        return theirs | ours

    def run(self, found: Found, launcher: Launcher, limits: Limits, *, strict: bool) -> dict[str, Runs]:
        """The runs of each notebook that was handed in."""
        files = self.files_with(found.supporting)
        return {
            template.name: Runner(template, found.plans[template.name], files, launcher, limits).run(strict=strict)
            for template in self.templates
            if template.name in found.plans
        }

"""Decide which of a student's attempts counts, and keep the others."""

import contextlib
import shutil
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from pathlib import Path

from grader.course.folder import Course
from grader.files import write_text
from grader.lms.archive import Entry, Unpacker
from grader.lms.names import Named
from grader.lms.register import Receipt
from grader.scoring.assignment import Assignment
from grader.submission.find import find_notebooks
from grader.submission.folder import TIMESTAMP, fingerprint, list_files
from grader.submission.read import Unreadable

Attempt = list[tuple[Entry, Named]]


@dataclass
class Collected:
    lms: str
    new: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unplaced: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        counts = f"{len(self.new)} new, {len(self.replaced)} handed in again, {len(self.unchanged)} unchanged"
        lines = [
            f"Read as {f'a download from {self.lms.title()}' if self.lms else 'a plain folder'}: {counts}.",
            *self.notes,
        ]
        return lines + (["Not placed:", *(f"  {line}" for line in self.unplaced)] if self.unplaced else [])


class Shelf:
    """Puts a student's attempts where they belong. Nothing that was handed in is ever deleted."""

    def __init__(self, course: Course, assignment: Assignment, zone: tzinfo | None, result: Collected) -> None:
        self._course, self._assignment, self._zone, self._result = course, assignment.name, zone, result
        self._matchers, self._limits = assignment.matchers, course.limits({})

    def put(self, student: str, receipt: Receipt, files: Attempt) -> None:
        by_time: dict[str, Attempt] = defaultdict(list)
        for entry, named in files:
            by_time[self._utc(named.time)].append((entry, named))
        had, before = self._course.path("submitted", self._assignment, student).exists(), receipt.seen[-1:]
        for time, attempt in sorted(by_time.items()):
            if staged := self._unpack(student, time, attempt):
                self._file(student, receipt, staged, time, [named for _, named in attempt])
        if receipt.seen[-1:] != before:
            (self._result.replaced if had else self._result.new).append(student)
        elif had:
            self._result.unchanged.append(student)

    def _unpack(self, student: str, time: str, attempt: Attempt) -> Path | None:
        staged = self._course.private / "unpacking"
        shutil.rmtree(staged, ignore_errors=True)
        unpacker = Unpacker(staged, self._limits.folder_mb)
        try:
            for entry, named in attempt:
                if named.file != ".txt":  # Blackboard's receipt
                    unpacker.add(entry, named.file)
        except Unreadable as fault:
            self._result.unplaced.append(f"{attempt[0][0].name} and the rest of {student}'s attempt: {fault}")
            shutil.rmtree(staged)
            if not (current := self._course.path("submitted", self._assignment, student)).exists():
                write_text(current / "too large to collect.txt", f"{fault}\n")  # so that `grade` names them too
            return None
        self._result.unplaced += unpacker.refused
        if time:
            (staged / TIMESTAMP).write_text(f"{time} UTC\n", encoding="utf-8")
        return staged

    def _file(self, student: str, receipt: Receipt, staged: Path, time: str, names: list[Named]) -> None:
        files, current = list_files(staged), self._course.path("submitted", self._assignment, student)
        mark, order = fingerprint(files), max(named.order for named in names)
        if mark in receipt.seen and current.exists():
            shutil.rmtree(staged)
            if mark == receipt.seen[-1]:
                receipt.late = names[0].late  # an extension in the LMS lifts the flag
            elif not time:
                self._result.notes.append(f"{student}: this is an attempt from before, so the later one stays.")
            return
        older = bool(time or order) and (time, order) < (receipt.time, receipt.order)
        if current.exists() and (older or self._worth(files) < self._worth(list_files(current))):
            why = (
                "is older than the one already collected" if older else "holds no answered notebook of this assignment"
            )
            self._result.notes.append(f"{student}: an attempt that {why} was put in {self._archive(student, staged)}.")
            receipt.seen.insert(0, mark)
            return
        if current.exists():
            self._archive(student, current)
        current.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(staged, current)
        receipt.seen.append(mark)
        if receipt.lms == self._result.lms:
            receipt.time, receipt.order, receipt.late, receipt.prefix = time, order, names[0].late, names[-1].prefix

    def _archive(self, student: str, folder: Path) -> Path:
        shelf = self._course.root / "attempts" / student / self._assignment
        shelf.mkdir(parents=True, exist_ok=True)
        numbers = [int(path.name) for path in shelf.iterdir() if path.name.isdigit()]
        return Path(shutil.move(folder, shelf / str(max(numbers, default=0) + 1))).relative_to(self._course.root)

    def _utc(self, time: datetime | None) -> str:
        return time.replace(tzinfo=self._zone).astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S") if time else ""

    def _worth(self, files: dict[str, Path]) -> int:
        """2 for this assignment's notebook with answers in it, 1 for any other notebook, and 0 for none."""
        with contextlib.suppress(Unreadable):
            if find_notebooks(files, self._matchers, self._limits).answered:
                return 2
        return any(".ipynb" in name.lower() for name in files)

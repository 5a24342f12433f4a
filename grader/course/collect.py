"""`rlbook collect`: sort an LMS's download into `submitted/`, and keep every earlier attempt in `attempts/`."""

import contextlib
import re
import shutil
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from pathlib import Path

from grader.course.assignment import load_assignment
from grader.course.folder import Course
from grader.errors import RlbookError
from grader.files import write_bytes, write_text
from grader.lms.archive import Entry, Unpacker, entries_in
from grader.lms.names import Named, read_names, recognise
from grader.lms.people import Directory, Person, read_directory, split_name
from grader.lms.register import Receipt, all_registers, read_register, write_register
from grader.lms.table import Row
from grader.records.gradebook import Ledger
from grader.records.students import Details, read_students, save_students
from grader.scoring.assignment import Assignment
from grader.submission.find import find_notebooks
from grader.submission.folder import TIMESTAMP, fingerprint, list_files
from grader.submission.read import Unreadable

ROSTER = "roster.csv"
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


def collect(
    course: Course,
    assignment: str,
    download: Path,
    roster: Path | None = None,
    lms: str | None = None,
    zone: tzinfo | None = None,
) -> Collected:
    """`zone` is that of the LMS's clock, and by default this machine's."""
    kept = course.private / ROSTER
    directory = read_directory(roster or kept) if roster or kept.exists() else None
    with course.locked(), course.gradebook() as gradebook, entries_in(download) as entries:
        known = read_students(gradebook)
        listed = [directory.student_id(row) for row in directory.rows] if directory else []
        result = Collected(recognise([entry.name for entry in entries]) if lms is None else lms)
        names = read_names(result.lms, [entry.name for entry in entries], {*known, *listed})
        if not names:
            raise RlbookError(
                f"No file in {download} is named as an LMS names them, or as <student>.ipynb or <student>/…."
            )
        by_key: dict[str, Attempt] = defaultdict(list)
        for entry in entries:
            if entry.name in names:
                by_key[names[entry.name].key].append((entry, names[entry.name]))
            elif (result.lms, Path(entry.name).name) != ("brightspace", "index.html"):
                result.unplaced.append(f"{entry.name}: the student or the time cannot be read from this name")
        receipts = read_register(course.private, assignment)
        people = [Person(result.lms, key, files[0][1].name) for key, files in by_key.items()]
        students, details = _identify(course, people, receipts, known, directory, result)
        save_students(gradebook, details)
        ledger = Ledger(gradebook, assignment, course.late_policy())
        shelf = _Shelf(course, load_assignment(course, assignment, ledger), zone, result)
        try:
            for person, student in zip(people, students):
                shelf.put(student, receipts[student], by_key[person.key])
        finally:
            write_register(course.private, assignment, receipts)
        if late := [student for student in students if receipts[student].late]:
            result.notes.append(
                f"Canvas marks these as late. It gives no time, so no penalty is worked out: {', '.join(late)}."
            )
        if any(named.time for named in names.values()):
            result.notes.append(
                f"Times were read as {zone or datetime.now().astimezone().tzname()}. --timezone changes that."
            )
    return result


def _identify(
    course: Course,
    people: list[Person],
    receipts: dict[str, Receipt],
    known: dict[str, Details],
    directory: Directory | None,
    result: Collected,
) -> tuple[list[str], dict[str, Details]]:
    """Each person's id in the course, and what the gradebook should know. Each gets a receipt."""
    # Moodle numbers its participants afresh for each assignment. The other systems' numbers last.
    registers = [receipts] if result.lms == "moodle" else [*all_registers(course.private), receipts]
    earlier = {r.key: student for register in registers for student, r in register.items() if r.lms == result.lms}
    if result.lms == "canvas":
        earlier = {details.lms_user_id: student for student, details in known.items() if details.lms_user_id} | earlier
    rows = directory.match(people) if directory else [None] * len(people)
    taken = {student.casefold() for student in (*receipts, *(earlier.get(person.key, "") for person in people))}
    students, details = [], {}
    for person, row in zip(people, rows):
        from_roster = directory.student_id(row) if directory and row else ""
        made_up = person.key if person.lms in ("", "blackboard") else f"{person.name.lower()} {person.key}"
        student = earlier.get(person.key) or _free_id(from_roster or made_up, taken)
        students.append(student)
        receipt = receipts.setdefault(student, Receipt(person.lms, person.key, person.name))
        receipt.login = from_roster or receipt.login
        lasting = person.key if person.lms not in ("", "moodle") and not person.key.startswith("anon_") else ""
        names = split_name(person.name) if person.lms and student not in known else ("", "")
        details[student] = Details(*names, lms_user_id=lasting)
        if directory and row:
            details[student] = Details(*directory.first_and_last(row), directory.email(row), lasting)
        elif directory:
            result.notes.append(
                f'{student} fits no row of the roster, or several. A roster with a column "LMS user id" would tell.'
            )
    absent = _listed(directory, but=[row for row in rows if row]) if directory else {}
    return students, absent | details


def load_roster(course: Course, path: Path) -> int:
    """Add a roster's students to the gradebook, and keep it for every `collect`. Returns how many it lists."""
    students = _listed(read_directory(path), but=[])
    with course.locked(), course.gradebook() as gradebook:
        save_students(gradebook, students)
        write_bytes(course.private / ROSTER, path.read_bytes())
    return len(students)


def _listed(directory: Directory, but: list[Row]) -> dict[str, Details]:
    lines = {row.line for row in but}
    return {
        _safe_id(directory.student_id(row)): Details(*directory.first_and_last(row), directory.email(row))
        for row in directory.rows
        if row.line not in lines
    }


def _safe_id(text: str) -> str:
    """Safe as a folder's name and in formgrader's addresses."""
    return re.sub(r"[^\w.@-]+", "-", text.replace("'", "").replace("’", "")).strip("-.")[:60] or "student"


def _free_id(text: str, taken: set[str]) -> str:
    student, number = _safe_id(text), 1
    while student.casefold() in taken:
        number += 1
        student = f"{_safe_id(text)}-{number}"
    taken.add(student.casefold())
    return student


class _Shelf:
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
        older = (time, order) < (receipt.time, receipt.order)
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

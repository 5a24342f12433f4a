"""`rlbook collect`: sort an LMS's download into `submitted/`, and keep every earlier attempt in `attempts/`."""

from collections import defaultdict
from datetime import datetime, tzinfo
from pathlib import Path

from grader.course.assignment import load_assignment
from grader.course.folder import Course
from grader.course.roster import identify, kept_roster
from grader.course.shelf import Attempt, Collected, Shelf
from grader.errors import RlbookError
from grader.lms.archive import entries_in
from grader.lms.names import read_names, recognise
from grader.lms.people import Person, read_directory
from grader.lms.register import read_register, write_register
from grader.records.gradebook import Ledger
from grader.records.students import read_students, save_students


def collect(
    course: Course,
    assignment: str,
    download: Path,
    roster: Path | None = None,
    lms: str | None = None,
    zone: tzinfo | None = None,
) -> Collected:
    """`zone` is that of the LMS's clock, and by default this machine's."""
    directory = read_directory(roster) if roster else kept_roster(course)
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
        students, details = identify(course, people, receipts, known, directory, result.notes)
        save_students(gradebook, details)
        ledger = Ledger(gradebook, assignment, course.late_policy())
        shelf = Shelf(course, load_assignment(course, assignment, ledger), zone, result)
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

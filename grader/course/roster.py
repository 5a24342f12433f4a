"""Give each person in a download their id in the course, with the help of a roster if there is one."""

import re
from pathlib import Path

from grader.course.folder import Course
from grader.files import write_bytes
from grader.lms.people import Directory, Person, read_directory, split_name
from grader.lms.register import Receipt, all_registers
from grader.lms.table import Row
from grader.records.students import Details, save_students

ROSTER = "roster.csv"


def identify(
    course: Course,
    people: list[Person],
    receipts: dict[str, Receipt],
    known: dict[str, Details],
    directory: Directory | None,
    notes: list[str],
) -> tuple[list[str], dict[str, Details]]:
    """Each person's id in the course, and what the gradebook should know. Each gets a receipt."""
    lms = people[0].lms
    # Moodle numbers its participants afresh for each assignment. The other systems' numbers last.
    registers = [receipts] if lms == "moodle" else [*all_registers(course.private), receipts]
    earlier = {r.key: student for register in registers for student, r in register.items() if r.lms == lms}
    if lms == "canvas":
        earlier = {details.lms_user_id: student for student, details in known.items() if details.lms_user_id} | earlier
    rows = directory.match(people) if directory else [None] * len(people)
    # An id that came by another way is not taken: work that a student emails is still that student's.
    same_way = [student for student, receipt in receipts.items() if receipt.lms == lms]
    taken = {student.casefold() for student in (*same_way, *(earlier.get(person.key, "") for person in people))}
    students, details = [], {}
    for person, row in zip(people, rows):
        from_roster = directory.student_id(row) if directory and row else ""
        made_up = person.key if person.lms in ("", "blackboard") else f"{person.name.lower()} {person.key}"
        student = earlier.get(person.key) or _free_id(from_roster or made_up, taken)
        students.append(student)
        receipt = receipts.setdefault(student, Receipt(person.lms, person.key, person.name))
        if lms:
            receipt.lms, receipt.key = lms, person.key
        receipt.login = from_roster or receipt.login
        lasting = person.key if person.lms not in ("", "moodle") and not person.key.startswith("anon_") else ""
        names = split_name(person.name) if person.lms and student not in known else ("", "")
        details[student] = Details(*names, lms_user_id=lasting)
        if directory and row:
            details[student] = Details(*directory.first_and_last(row), directory.email(row), lasting)
        elif directory:
            notes.append(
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


def kept_roster(course: Course) -> Directory | None:
    return read_directory(course.private / ROSTER) if (course.private / ROSTER).exists() else None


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

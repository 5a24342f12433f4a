"""Where every student stands in one assignment, for `export` and `report`."""

from dataclasses import dataclass

from grader.course.folder import Course
from grader.course.publish import Publisher
from grader.lms.people import Person
from grader.lms.register import Receipt, all_registers, read_register
from grader.records.gradebook import Ledger, Total
from grader.records.students import Details, read_students
from grader.scoring.results import Result
from grader.submission.folder import fingerprint, list_files
from grader.submission.read import Unreadable


@dataclass
class Standing:
    """`total` is None for a student with no grade. `doubts` say why a score may be missing or not final."""

    student: str
    details: Details
    person: Person
    receipt: Receipt | None
    total: Total | None
    result: Result | None
    handed_in: bool
    doubts: list[str]

    @property
    def late(self) -> bool:
        return bool((self.receipt and self.receipt.late) or (self.total and self.total.seconds_late > 0))


def standings(course: Course, assignment: str) -> tuple[float, list[Standing]]:
    """The points possible, and everyone whom the gradebook or `submitted/` knows.

    Penalties and feedback pages are first renewed for any marks and dates that have changed since grading.
    """
    handed_in, limits = set(course.students(assignment)), course.limits({})
    with course.locked(), course.gradebook() as gradebook:
        ledger, known = Ledger(gradebook, assignment, course.late_policy()), read_students(gradebook)
        publisher, graded, outdated = Publisher(course, assignment, ledger), ledger.totals(), set()
        results = {student: result for student in graded if (result := publisher.stored(student))}
        for student, result in results.items():
            try:
                files = list_files(course.path("submitted", assignment, student), course.layout.ignore, limits)
            except Unreadable:
                files = {}
            if fingerprint(files) != result.handed:
                outdated.add(student)
            elif ledger.fits(result):
                publisher.publish(result)
        totals = ledger.totals()
    receipts, everyone = read_register(course.private, assignment), []
    elsewhere = {student: r for register in all_registers(course.private) for student, r in register.items()}
    for student in sorted({*known, *handed_in}):
        details, receipt, total = known.get(student, Details()), receipts.get(student), totals.get(student)
        doubts = {
            "handed something in that has no grade": student in handed_in and total is None,
            "has a grade for an earlier submission": student in outdated,
            "has a grade from before the points were changed": student in results and not ledger.fits(results[student]),
            "has answers that are still to be marked by hand": total and total.to_mark,
        }
        person = _person(student, details, receipt, elsewhere.get(student))
        found = [doubt for doubt, holds in doubts.items() if holds]
        everyone.append(
            Standing(student, details, person, receipt, total, results.get(student), student in handed_in, found)
        )
    return ledger.possible, everyone


def _person(student: str, details: Details, receipt: Receipt | None, elsewhere: Receipt | None) -> Person:
    source = receipt or elsewhere
    # An id that `collect` made up from a name and the LMS's number means nothing to anyone else.
    made_up = (
        source is not None and source.lms not in ("", "blackboard") and source.key in student and student != source.key
    )
    ids = tuple(filter(None, (source.login if source else "", "" if made_up else student, details.email)))
    name = details.name or (source.name if source else "")
    if source is None or (source.lms == "moodle" and receipt is None):
        return Person(name=name, ids=(*ids, *filter(None, [details.lms_user_id])))
    return Person(source.lms, source.key, name, ids)

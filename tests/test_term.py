"""A term with each LMS: init, collect, grade, a late resubmission, report and export."""

import csv
import io
import re
import zipfile
from dataclasses import dataclass

import pytest
from typer.testing import CliRunner

from grader.cli import app
from grader.course.folder import Course
from tests.support import CONFINED, TOY, TOY_SOURCE, Work, make_zip, run


@dataclass
class Student:
    first: str
    last: str
    number: int
    login: str


JOSE, SIOBHAN = Student("José", "Núñez-García", 101, "j_nunez"), Student("Siobhán", "O'Brien", 102, "sobrien")
LI, OTHER_LI = Student("Wei", "Li", 103, "wli"), Student("Wei", "Li", 104, "wli2")
ABSENT = Student("Anne-Marie", "d'Arc", 105, "adarc")
CLASS = [JOSE, SIOBHAN, LI, OTHER_LI, ABSENT]


def canvas_name(s, late):
    name = re.sub(r"\W", "", (s.last + s.first).lower())
    return f"{name}_{'LATE_' * late}{s.number}_{9000 + 500 * late + s.number}_my_toy-1.ipynb"


NAMES = {
    "canvas": canvas_name,
    "moodle": lambda s, late: f"{s.first} {s.last}_{s.number}_assignsubmission_file/my toy.ipynb",
    "blackboard": lambda s, late: f"Toy_task 1_{s.login}_attempt_2027-03-0{1 + 2 * late}-09-35-00_my_toy.ipynb",
    "brightspace": lambda s, late: f"{s.number}-777 - {s.first} {s.last} - Mar {1 + 2 * late}, 2027 935 AM/toy.ipynb",
}
GRADEBOOKS = {
    "canvas": [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "Quiz (41)", "90 Toy (42)", "Current Score"],
        ["    Points Possible", "", "", "", "", "5.00", "7.00", "(read only)"],
        *([f"{s.last}, {s.first}", s.number, f"00{s.number + 1}", s.login, "A", "4.50", "", "90"] for s in CLASS),
    ],
    "moodle": [
        ["Identifier", "Full name", "Email address", "Status", "Grade", "Maximum Grade", "Last modified (grade)"],
        *(
            [f"Participant {s.number}", f"{s.first} {s.last}", f"{s.login}@example.org", "", "", "7.00", "-"]
            for s in CLASS
        ),
    ],
    "blackboard": [
        [
            "Last Name",
            "First Name",
            "Username",
            "Student ID",
            "Quiz [Total Pts: 5 Score] |41",
            "90_toy [Total Pts: 7 Score] |42",
        ],
        *([s.last, s.first, s.login, f"00{s.number}", "4.5", ""] for s in CLASS),
    ],
    "brightspace": [
        [
            "OrgDefinedId",
            "Username",
            "Last Name",
            "First Name",
            "90_toy Points Grade <Numeric MaxPoints:7>",
            "End-of-Line Indicator",
        ],
        *([f"#00{s.number + 7}", f"#{s.login}", s.last, s.first, "", "#"] for s in CLASS),
    ],
}
GRADE_COLUMN = {"canvas": 6, "moodle": 4, "blackboard": 5, "brightspace": 4}


def as_csv(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)
    return buffer.getvalue()


def read_csv(path):
    return list(csv.reader(io.StringIO(path.read_text(encoding="utf-8-sig"))))


@pytest.mark.parametrize("lms", NAMES)
def test_a_class_goes_from_the_download_to_the_upload(tmp_path, monkeypatch, lms):
    run("rlbook", "init", "course", TOY_SOURCE, cwd=tmp_path)
    course = Course(tmp_path / "course")

    monkeypatch.chdir(course.root)

    def rlbook(*arguments):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    def download(work):
        files = {NAMES[lms](s, late): Work(course, "").type(**changes).text() for s, late, changes in work}
        return make_zip(tmp_path / "download.zip", files | {"__MACOSX/._x": "", "notes.txt": "?"})

    grade = ["grade", "90"] + ["--no-sandbox"] * (not CONFINED)
    # Brightspace's download has no id that its gradebook has, so only a roster can tell two namesakes apart.
    (tmp_path / "roster.csv").write_text(as_csv([["LMS user id", "Username"], *([s.number, s.login] for s in CLASS)]))
    collect = ["--timezone", "America/New_York"] + ["--roster", tmp_path / "roster.csv"] * (lms == "brightspace")
    rlbook("update", "90", "--due", "2027-03-02 12:00")
    work = [(JOSE, False, {}), (LI, False, {"coin": ""}), (OTHER_LI, False, {"double": ""})]
    said = rlbook("collect", "90", download([*work, (SIOBHAN, False, {"coin": "", "double": ""})]), *collect)
    assert lms.title() in said and "4 new" in said and "notes.txt" in said and "MACOSX" not in said
    assert "4 graded" in rlbook(*grade)

    said = rlbook("collect", "90", download([*work, (SIOBHAN, True, {"doubled_sum": ""})]), *collect)
    assert "0 new, 1 handed in again, 3 unchanged" in said
    assert len(list(course.root.glob("attempts/*/90_toy/1/*.ipynb"))) == 1
    assert "1 graded, 3 unchanged" in rlbook(*grade)

    rlbook("report", "90")
    report = (course.root / "reports" / f"{TOY}.html").read_text(encoding="utf-8")
    assert "4 of" in report and ("was late" in report) == (lms != "moodle")  # Moodle's download has no times

    (tmp_path / "gradebook.csv").write_text(as_csv(GRADEBOOKS[lms]), encoding="utf-8", newline="")
    rlbook("export", "--to", lms, "--gradebook", tmp_path / "gradebook.csv")
    wanted = [[str(cell) for cell in row] for row in GRADEBOOKS[lms]]
    for row, score in zip(wanted[-5:], ["7", "5", "3", "6", ""]):
        row[GRADE_COLUMN[lms]] = score
    assert read_csv(course.root / "exports" / f"{TOY}-{lms}.csv") == wanted

    rlbook("export", "--to", lms, "--out", tmp_path / "fresh.csv")
    fresh = read_csv(tmp_path / "fresh.csv")
    siobhan = {
        "canvas": ["obriensiobhán", "102", "", "", "5"],
        "moodle": ["Participant 102", "Siobhán O'Brien", "5", "7", "-"],
        "blackboard": ["sobrien", "5"],
        "brightspace": ["sobrien", "5", "#"],
    }
    assert siobhan[lms] in fresh
    with zipfile.ZipFile(course.root / "exports" / f"{TOY}-feedback.zip") as archive:
        prefix = re.sub(r"(my.)?toy(-1)?.ipynb", "", NAMES[lms](SIOBHAN, True))
        assert "5 of 7 points" in archive.read(f"{prefix}{TOY}-feedback.html").decode()

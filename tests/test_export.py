"""Scores into files, as spreadsheets and systems really save them."""

import zipfile

import pytest

from grader.course.collect import collect
from grader.course.export import Request, export
from grader.errors import RlbookError
from tests.support import TOY, Work, graded, make_zip
from tests.test_term import as_csv, read_csv

HEADER = ["Last Name", "First Name", "Username", "Quiz [Total Pts: 5 Score] |41", "90_toy [Total Pts: 10 Score] |42"]
ROWS = [["Núñez", "José", "007", "4.5", ""], ["=1+1", "<b>Eve</b>", "eve", "1", ""], ["Away", "Al", "al", "", "EX"]]
CLEAN = as_csv([HEADER, *ROWS])


@pytest.fixture(scope="module")
def marked(new_course, tmp_path_factory):
    course, folder = new_course(), tmp_path_factory.mktemp("files")
    (folder / "roster.csv").write_text(CLEAN, encoding="utf-8")
    download = {"007.ipynb": Work(course, "").text(), "eve.ipynb": Work(course, "").type(coin="").text()}
    collect(course, TOY, make_zip(folder / "class.zip", download), folder / "roster.csv")
    graded(course)
    with course.gradebook() as gradebook:
        gradebook.find_grade("coin-check", TOY, TOY, "eve").manual_score = 0.5
        gradebook.db.commit()
    return course


def filled(course, tmp_path, data, to="blackboard", **options):
    (tmp_path / "in.csv").write_bytes(data)
    result = export(course, TOY, Request(to, tmp_path / "in.csv", out=tmp_path / "out.csv", **options))
    return (tmp_path / "out.csv").read_bytes(), result


def done(text, mark="."):
    lines = text.splitlines(keepends=True)
    for number, score in ((1, "7"), (2, f"3{mark}5")):
        body = lines[number].rstrip("\r\n")
        lines[number] = (f'{body[:-1]}{score}"' if body.endswith('""') else body + score) + lines[number][len(body) :]
    return "".join(lines)


SAVED_AS = {
    "clean": (CLEAN, "utf-8"),
    "byte-order mark": (CLEAN, "utf-8-sig"),
    "Windows": (CLEAN, "cp1252"),
    "Blackboard's tabs": (as_csv([HEADER, *ROWS], delimiter="\t", quoting=1), "utf-16"),
    "Unix line ends": (CLEAN.replace("\r\n", "\n"), "utf-8"),
    "other header case": (as_csv([[heading.upper() for heading in HEADER], *ROWS]), "utf-8"),
    "zeros dropped": (CLEAN.replace("007", "7"), "utf-8"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_only_the_scores_change_however_the_gradebook_was_saved(marked, tmp_path, form):
    text, encoding = SAVED_AS[form]
    assert filled(marked, tmp_path, text.encode(encoding))[0] == done(text).encode(encoding)


def test_semicolons_get_decimal_commas(marked, tmp_path):
    text = as_csv([HEADER, *ROWS], delimiter=";").replace("4.5", "4,5")
    assert filled(marked, tmp_path, text.encode())[0].decode() == done(text, ",")


def test_title_rows_and_empty_rows_are_left_out(marked, tmp_path):
    messy = as_csv([["Grades, spring term", "", "", "", ""], [], HEADER, [""] * 5, *ROWS, [], [""] * 5])
    assert filled(marked, tmp_path, messy.encode())[0].decode() == done(CLEAN)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN.replace("007", "1.23E+11").encode(), r"in.csv:2: a spreadsheet has rounded the id"),
        (CLEAN.replace("90_toy", "Essay").encode(), r"--column: Quiz, Essay"),
        (CLEAN.replace("Quiz", "90_toy redo").replace("90_toy [", "90_toy one [").encode(), "Several columns"),
        (CLEAN.replace("Pts: 10", "Pts: 100").encode(), "out of 100.*--scale"),
        (CLEAN.replace("Away", "Away, Jr").encode(), "in.csv:4: this row has more cells"),
        (b"PK\x03\x04", "Save it as CSV"),
        (b"", "no header row"),
    ],
    ids=range(7),
)
def test_an_ambiguous_gradebook_gets_a_message_and_no_file(marked, tmp_path, data, cause):
    with pytest.raises(RlbookError, match=cause):
        filled(marked, tmp_path, data)
    assert not (tmp_path / "out.csv").exists()


def test_another_title_and_maximum_can_be_asked_for(marked, tmp_path):
    data = CLEAN.replace("90_toy [Total Pts: 10", "Essay [Total Pts: 100").encode()
    filled(marked, tmp_path, data, column="essay", scale=True)
    assert [row[-1] for row in read_csv(tmp_path / "out.csv")[1:]] == ["70", "35", "EX"]


def test_a_student_who_fits_no_row_or_two_is_named_and_not_guessed(marked, tmp_path):
    rows = [["X", "Y", "07", "", ""], ["X", "Z", "0007", "", ""], ROWS[2]]
    output, result = filled(marked, tmp_path, as_csv([HEADER, *rows]).encode())
    assert output.decode() == as_csv([HEADER, *rows])
    assert result.unmatched == ["007 (José Núñez): 7", "eve (<b>Eve</b> =1+1): 3.5"]


def test_a_namesake_with_another_id_is_not_taken_for_the_student(marked, tmp_path):
    rows = [["Núñez", "José", "jn99", "", ""], ROWS[1]]
    assert filled(marked, tmp_path, as_csv([HEADER, *rows]).encode())[1].unmatched == ["007 (José Núñez): 7"]


def test_plain_csv_has_blanks_and_keeps_names_as_text(marked, tmp_path):
    export(marked, None, Request("csv", out=tmp_path / "out.csv"))
    assert [row[:3] + row[5:6] for row in read_csv(tmp_path / "out.csv")] == [
        ["student", "first name", "last name", "90_toy (of 10)"],
        ["007", "José", "Núñez", "7"],
        ["al", "Al", "Away", ""],
        ["eve", "<b>Eve</b>", "'=1+1", "3.5"],
    ]
    with zipfile.ZipFile(tmp_path / f"{TOY}-feedback.zip") as archive:  # it has the mark given after grading
        assert "3.5 of 10 points" in archive.read(f"eve/{TOY}-feedback.html").decode()


def test_moodles_worksheet_works_in_another_language(course, tmp_path):
    collect(
        course, TOY, make_zip(tmp_path / "m.zip", {"Jo Ü_77_assignsubmission_file/a.ipynb": Work(course, "").text()})
    )
    graded(course)
    sheet = (
        "ID;Vollständiger Name;Status;Bewertung;Bestwertung;Zuletzt geändert\r\nTeilnehmer/in77;Jo Ü;;{};10,00;-\r\n"
    )
    assert filled(course, tmp_path, sheet.format("").encode(), "moodle")[0].decode() == sheet.format(7)


def test_canvass_test_student_is_not_taken_for_the_header(marked, tmp_path):
    sheet = "Student;ID;SIS Login ID;Section;90_toy (42)\r\nStudent, Test;999;t;A;\r\nX, Eve;1;eve;A;{}\r\n"
    assert filled(marked, tmp_path, sheet.format("").encode(), "canvas")[0].decode() == sheet.format("3,5")


def test_a_later_roster_tells_brightspaces_namesakes_apart(course, tmp_path):
    work = {
        f"{n}-9 - Wei Li - Mar 1, 2027 935 AM/a.ipynb": Work(course, "").type(**a).text()
        for n, a in ((1, {}), (2, {"coin": ""}))
    }
    collect(course, TOY, make_zip(tmp_path / "d.zip", work))
    graded(course)
    sheet = "Username,Last Name,First Name,90_toy Points Grade\r\n#wl1,Li,Wei,{}\r\n#wl2,Li,Wei,{}\r\n"
    assert len(filled(course, tmp_path, sheet.format("", "").encode(), "brightspace")[1].unmatched) == 2
    (tmp_path / "ids.csv").write_text("LMS user id,username\n1,wl1\n2,wl2\n")
    collect(course, TOY, tmp_path / "d.zip", tmp_path / "ids.csv")
    assert filled(course, tmp_path, sheet.format("", "").encode(), "brightspace")[0].decode() == sheet.format(7, 3)

"""An instructor's own nbgrader assignments, with plain asserts."""

import shutil
from datetime import datetime, timedelta
from pathlib import Path

import nbgrader
import pytest
from nbformat import v4

from grader.course.folder import Course
from grader.errors import RlbookError
from tests.support import Work, cell_scores, feedback, graded, marked, needs_sandbox, plain_course, run

STUB = "### BEGIN SOLUTION\n{}\n### END SOLUTION"
ONE = [
    v4.new_code_cell("import math\nfrom table import SCALE\ncalls = 0"),
    marked("answer", "area", STUB.format("def area(r): return SCALE * math.pi * r * r")),
    marked(
        "test",
        "area-test",
        "assert round(area(1), 2) == 3.14\n### BEGIN HIDDEN TESTS\nbig = 417\nassert area(big) > 5e5\n### END HIDDEN TESTS",
        2,
    ),
    marked("answer", "guess", STUB.format("guess = 4")),
    marked("test", "partial", "guess / 2", 2),
    marked("locked", "moves-on", "guess = None"),
    marked(
        "test",
        "later",
        "calls += 1\nassert calls == 1\n### BEGIN HIDDEN TESTS\nassert area(big) < 6e5\n### END HIDDEN TESTS",
        1,
    ),
    v4.new_markdown_cell("Explain your reasons."),
    marked("answer", "essay", "The model essay.", 3, markdown=True),
    marked("task", "style", "Be tidy.\n=== BEGIN MARK SCHEME ===\nRubric.\n=== END MARK SCHEME ===", 1, markdown=True),
]
TWO = [
    marked("answer", "word", STUB.format("word = open('word.txt').read()")),
    marked("test", "word-test", "assert word == 'yes'", 5),
]
FILES = {"table.py": "SCALE = 1", "word.txt": "yes"}
ANSWERS = {"area": "def area(r): return SCALE * math.pi * r**2", "guess": "guess = 3", "essay": "Because."}


@pytest.fixture
def hw(tmp_path):
    return plain_course(tmp_path, {"one": ONE, "two": TWO}, FILES, "c.LateSubmissionPlugin.penalty_method = 'zero'")


def hand_in(course, student, both=True, **changes):
    if both:
        Work(course, student, "hw", "two", {"word": "word = open('word.txt').read()"}).save()
    return Work(course, student, "hw", "one", ANSWERS | changes)


def test_scores_equal_stock_nbgraders_cell_by_cell(hw):
    hand_in(hw, "right").save().save("table.py", b"SCALE = 0").save("word.txt", b"no")
    hand_in(hw, "constant", area="def area(r): return 3.14", guess="guess = 0").save()
    hand_in(hw, "helped", area="from mine import area").save().save("mine.py", b"area = lambda r: 3.1416 * r * r")
    Work(hw, "one_only", "hw", "one", {}).save()
    lines = graded(hw, "hw")
    ours = cell_scores(hw, "hw")
    assert ours["right"] == {"area-test": 2, "partial": 1.5, "later": 1, "essay": 0, "style": 0, "word-test": 5}
    assert lines["right"].to_mark == 2 and "two.ipynb is missing" in lines["one_only"].problems[0]
    page = feedback(hw, "constant", "hw", "one")
    assert "a hidden part fails" in page and not any(secret in page for secret in ("417", "model essay", "Rubric"))
    shutil.rmtree(hw.root / "autograded")
    with hw.gradebook() as gradebook:
        for student in ours:
            gradebook.remove_submission("hw", student)
    run("nbgrader", "autograde", "hw", cwd=hw.root)
    assert cell_scores(hw, "hw") == ours


def test_nbgraders_sample_course_gets_the_same_score_in_every_cell(tmp_path):
    guide = Path(nbgrader.__file__).parent / "docs" / "source" / "user_guide"
    for step in ("source", "submitted"):
        shutil.copytree(guide / step, tmp_path / "stock" / step)
    (tmp_path / "stock" / "nbgrader_config.py").write_text("c.IncludeHeaderFooter.header = 'source/header.ipynb'")
    run("nbgrader", "generate_assignment", "ps1", cwd=tmp_path / "stock")
    shutil.copytree(tmp_path / "stock", tmp_path / "ours")
    run("nbgrader", "autograde", "ps1", cwd=tmp_path / "stock")
    ours, stock = Course(tmp_path / "ours"), Course(tmp_path / "stock")
    graded(ours, "ps1")

    def rows(course):
        with course.gradebook() as gradebook:
            return {
                (submission.student.id, submission.timestamp, notebook.name): (
                    {grade.name: (grade.auto_score, grade.needs_manual_grade) for grade in notebook.grades},
                    {comment.name: comment.comment for comment in notebook.comments},
                )
                for submission in gradebook.assignment_submissions("ps1")
                for notebook in submission.notebooks
            }

    assert rows(ours) == rows(stock) and len(rows(ours)) == 4
    run("nbgrader", "generate_feedback", "ps1", "--force", cwd=ours.root)


def test_stderr_costs_nothing_and_lost_metadata_is_made_good(hw):
    noisy = "import sys\ndef area(r):\n    print('careful', file=sys.stderr)\n    return math.pi * r * r"
    hand_in(hw, "noisy", area=noisy).save()
    hand_in(hw, "bare").forget().save("renamed.ipynb")
    lines = graded(hw, "hw")
    assert lines["noisy"].score == lines["bare"].score == 9.5
    assert "Because." in feedback(hw, "bare", "hw", "one")


def test_due_dates_extensions_and_late_penalties_apply(hw):
    due = datetime(2027, 3, 1, 12)
    with hw.gradebook() as gradebook:
        gradebook.update_or_create_assignment("hw", duedate=due)
    stamps = {"early": "2027-03-01 11:59:00 UTC", "late": "2027-03-01 08:00:00 -0500", "vague": "after lunch"}
    for student, stamp in stamps.items():
        hand_in(hw, student).save().save("timestamp.txt", stamp.encode())
    lines = graded(hw, "hw")
    assert {student: line.score for student, line in lines.items()} == {"early": 9.5, "late": 0, "vague": 9.5}
    assert "lateness was not judged" in lines["vague"].problems[0] and "late" in feedback(hw, "late", "hw", "one")
    with hw.gradebook() as gradebook:
        assert gradebook.find_submission("hw", "late").late_submission_penalty == 9.5
        gradebook.find_submission("hw", "late").extension = timedelta(hours=2)
        gradebook.db.commit()
    assert graded(hw, "hw")["late"].score == 9.5


def test_generated_tests_are_taken_from_the_gradebook(tmp_path):
    sample = Path(nbgrader.__file__).parent / "docs" / "source" / "user_guide" / "autotests.yml"
    shutil.copyfile(sample, tmp_path / "autotests.yml")
    cells = [marked("answer", "n", STUB.format("n = 41")), marked("test", "n-test", "### AUTOTEST n + 1", 1)]
    course = plain_course(tmp_path, {"hw": cells})
    for student, answer in {"right": "n = 41", "wrong": "n = 40"}.items():
        Work(course, student, "hw", answers={"n": answer}).save()
    assert {student: line.score for student, line in graded(course, "hw").items()} == {"right": 1, "wrong": 0}


@needs_sandbox
def test_an_assignment_that_needs_outside_data_stops_until_it_is_allowed(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "n").write_text("7")
    read = f"n = int(open({str(tmp_path / 'data' / 'n')!r}).read())"
    course = plain_course(
        tmp_path / "course", {"hw": [marked("answer", "n", read), marked("test", "t", "assert n == 7", 1)]}
    )
    Work(course, "ann", "hw", answers={"n": read}).save()
    with pytest.raises(RlbookError, match="c.Rlbook.readable"):
        graded(course, "hw")
    (course.root / "nbgrader_config.py").write_text("c.Rlbook.readable = ['../data']")
    assert graded(course, "hw")["ann"].score == 1


def test_a_figure_in_an_answer_reaches_the_feedback(tmp_path):
    course = plain_course(
        tmp_path,
        {
            "hw": [
                marked("locked", "a", "%matplotlib inline\nimport matplotlib.pyplot as plt"),
                marked("answer", "plot", "", 2),
            ]
        },
    )
    Work(course, "ann", "hw", answers={"plot": "plt.plot([1, 2]);"}).save()
    graded(course, "hw")
    page = feedback(course, "ann", "hw")
    assert page.count("data:image/png;base64,") == 1 and "Line2D" not in page

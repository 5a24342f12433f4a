"""Instructors make the course theirs, without touching the installed package."""

import nbformat
import pytest

from grader.course import adjust
from grader.course.folder import Course
from grader.course.init import chapter_path, init, update
from grader.errors import RlbookError
from grader.records.students import Details, save_students
from tests.support import TOY, TOY_SOURCE, Work, cell_scores, edit_source, graded, marked, run


def released(course):
    return (course.path("release", TOY) / f"{TOY}.ipynb").read_text(encoding="utf-8")


@pytest.fixture
def mid_term(course):
    """Ann has been graded, and her written answer marked by hand."""
    Work(course, "ann").type(why="Because.", double="def double(x): return 2 * x if x else None").save()
    graded(course)
    with course.gradebook() as gradebook:
        gradebook.find_grade("why", TOY, TOY, "ann").manual_score = 2
        gradebook.db.commit()
    return course


def test_points_can_change_and_an_exercise_can_be_dropped(mid_term):
    run("rlbook", "update", "90", "--points", "double=2.5", "--drop", "coin", cwd=mid_term.root)
    assert graded(mid_term)["ann"].score == 2.5 + 2 + 0 + 2
    assert "*2.5 points, about" in released(mid_term) and "*No points, about" in released(mid_term)
    assert "no exercise dice" in run("rlbook", "update", "90", "--drop", "dice", cwd=mid_term.root, check=False).stderr


def test_a_check_can_be_mended_and_everyone_regraded(mid_term):
    edit_source(mid_term, "double-check", "double(3.0))", 'double(3.0))\n    expect("zero", double(0.0))')
    update(mid_term, TOY)
    assert graded(mid_term)["ann"].score == 6 + 2 and "| zero |" in released(mid_term)


def test_a_mend_that_lets_a_mistake_pass_is_refused_and_changes_nothing(mid_term):
    before = released(mid_term)
    edit_source(mid_term, "doubled_sum-check", "[4.0, 1.0]", "[4.0]")
    with pytest.raises(RlbookError, match="passes the visible cases"):
        update(mid_term, TOY)
    assert released(mid_term) == before


def test_an_exercise_with_plain_asserts_can_be_added_but_none_removed(mid_term):
    path = mid_term.path("source", TOY) / f"{TOY}.ipynb"
    notebook = nbformat.read(path, as_version=4)
    notebook.cells += [
        marked("answer", "half", "def half(x): return x / 2"),
        marked("test", "half-test", "assert half(4) == 2", 5),
    ]
    nbformat.write(notebook, path)
    with pytest.raises(RlbookError, match="rlbook update"):
        graded(mid_term)
    update(mid_term, TOY)
    Work(mid_term, "bob").type(half="def half(x): return x * 0.5").save()
    assert {student: line.score for student, line in graded(mid_term).items()} == {"ann": 9, "bob": 12}
    assert cell_scores(mid_term)["ann"]["half-test"] == 0
    notebook.cells.pop()
    nbformat.write(notebook, path)
    with pytest.raises(RlbookError, match="half-test cannot be removed.*--drop"):
        update(mid_term, TOY)
    assert "assert half(4)" in released(mid_term)


def test_a_chapter_can_be_laid_out_again_from_its_edited_file(mid_term):
    source = chapter_path(mid_term, TOY)
    source.write_text(source.read_text(encoding="utf-8").replace("Return twice", "Give back twice"), encoding="utf-8")
    update(mid_term, TOY, anew=True)
    assert "Give back twice" in released(mid_term) and graded(mid_term)["ann"].score == 9
    assert len(list(mid_term.private.glob("before-update/*/*/*.ipynb"))) == 1


def test_an_extension_can_be_granted_before_the_work_is_in(course):
    with (course.root / "nbgrader_config.py").open("a") as config:
        config.write("c.LateSubmissionPlugin.penalty_method = 'zero'")
    with course.gradebook() as gradebook:
        save_students(gradebook, {"ann": Details()})
    run(
        "rlbook",
        "update",
        "90",
        "--due",
        "2027-03-01 17:00",
        "--timezone",
        "Europe/Paris",
        "--extension",
        "ann=2h",
        cwd=course.root,
    )
    for student in ("ann", "bob"):
        Work(course, student).save().save("timestamp.txt", b"2027-03-01 17:30:00 UTC")
    assert {student: line.score for student, line in graded(course).items()} == {"ann": 7, "bob": 0}
    adjust.extend(course, TOY, "bob", "1d")
    assert graded(course)["bob"].score == 7
    with pytest.raises(RlbookError, match="no student cy"):
        adjust.extend(course, TOY, "cy", "1d")
    with pytest.raises(RlbookError, match="2027-03-01 17:00"):
        adjust.set_due_date(course, TOY, "01/03/2027", None)


@pytest.mark.parametrize(("points", "score"), [("0", 7), ("6", 11)])
def test_marks_given_by_hand_follow_a_change_of_points(mid_term, points, score):
    assert "scaled" in update(mid_term, TOY, {"why": points})[0]
    assert graded(mid_term)["ann"].score == score
    assert "2.0" in next(mid_term.private.rglob("manual-marks.json")).read_text()


def test_written_answers_can_get_points_later_and_nothing_else_changes(tmp_path):
    list(init(tmp_path, [TOY_SOURCE], written=False))
    course = Course(tmp_path)
    Work(course, "ann").type(why="Because.").save()
    update(course, TOY, {"coin": "9"})
    assert graded(course)["ann"].to_mark == 0
    assert "worth 15 points" in update(course, TOY, written=True)[-1]
    line = graded(course)["ann"]
    assert (line.score, line.to_mark) == (12, 1) and "more is better" not in released(course)

"""Regrading, and what happens when grading is disturbed."""

import errno
import functools
import os
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from grader.course import examiner
from grader.course.init import init, update
from grader.errors import RlbookError
from grader.sandbox.launch import Launcher
from tests.support import CONFINED, RIGHT, TOY, TOY_SOURCE, Work, cell_scores, edit_source, feedback, graded, run

FLAGS = [] if CONFINED else ["--no-sandbox"]


def fresh(lines):
    return {student for student, line in lines.items() if line.fresh}


def mark_by_hand(course, student):
    with course.gradebook() as gradebook:
        grade = gradebook.find_grade("why", TOY, TOY, student)
        grade.manual_score, grade.needs_manual_grade = 2, False
        gradebook.find_grade("coin-check", TOY, TOY, student).extra_credit = 0.5
        gradebook.find_comment("why", TOY, TOY, student).manual_comment = "Well <put>."
        gradebook.db.commit()


def test_only_what_changed_is_graded_again(course):
    for student in ("ann", "bob"):
        Work(course, student).save()
    assert fresh(graded(course)) == {"ann", "bob"}
    assert fresh(graded(course)) == set()
    Work(course, "bob").type(coin="").save()
    lines = graded(course)
    assert fresh(lines) == {"bob"} and (lines["ann"].score, lines["bob"].score) == (7, 3)
    assert fresh(graded(course, force=True)) == {"ann", "bob"}
    assert fresh(graded(course, limits={"cell_seconds": "9"})) == {"ann", "bob"}
    edit_source(course, "imports", "FACTOR = 2", "FACTOR = 1 + 1")
    assert fresh(graded(course, limits={"cell_seconds": "9"})) == {"ann", "bob"}


def test_manual_marks_reach_the_feedback_and_survive_every_regrade(course):
    work = Work(course, "ann").type(why="More is more.").save()
    assert graded(course)["ann"].to_mark == 1
    mark_by_hand(course, "ann")
    for options in ({}, {"force": True}):
        line = graded(course, **options)["ann"]
        assert (line.score, line.to_mark, line.problems) == (9.5, 0, [])
        assert "Well &lt;put&gt;." in feedback(course, "ann") and "9.5 of 10 points" in feedback(course, "ann")
    work.type(why="On second thoughts, less.").save()
    line = graded(course)["ann"]
    assert (line.score, line.to_mark) == (9.5, 1) and "earlier submission" in line.problems[0]


def test_a_damaged_resubmission_leaves_the_earlier_grade(course):
    work = Work(course, "ann").save()
    graded(course)
    work.save(content=b"{")
    assert "earlier submission stands" in graded(course)["ann"].problems[0]
    assert sum(cell_scores(course)["ann"].values()) == 7


@pytest.mark.parametrize(
    "edit",
    [
        ("imports", "FACTOR = 2", "FACTOR = 2.5"),
        ("double-check", "double(3.0))", 'double(3.0))\n    expect("zero", double(0.0))'),
        ("double-check", "size=3", "size=5"),
    ],
    ids=["given code", "a new visible case", "the hidden inputs"],
)
def test_a_stale_key_is_never_used_and_update_renews_it(course, edit):
    Work(course, "ann").type(double="def double(x): return FACTOR * x").save()
    edit_source(course, *edit)
    with pytest.raises(RlbookError, match="stale.*rlbook update"):
        graded(course)
    assert cell_scores(course) == {}
    update(course, TOY)
    assert graded(course)["ann"].score == 7


def test_init_run_again_keeps_grades_and_edits(course):
    Work(course, "ann").save()
    graded(course)
    edit_source(course, "double-task", "twice", "two times")
    before = {path: path.read_bytes() for path in course.root.rglob("*") if path.is_file()}
    assert "left as it is" in next(init(course.root, [TOY_SOURCE], written=False))
    assert {path: path.read_bytes() for path in before} == before


def test_killing_the_grader_loses_nothing_and_leaves_nothing_running(course):
    students = [f"s{number:02}" for number in range(24)]
    for student in students:
        Work(course, student).prepend("double", "import time; time.sleep(0.03)").save()
    results = course.private / "results" / TOY
    for finished in (1, 8):
        with subprocess.Popen([sys.executable, "-m", "grader", "grade", TOY, *FLAGS], cwd=course.root) as grader:
            while len(list(results.glob("*.json"))) < finished and grader.poll() is None:
                time.sleep(0.005)
            family = psutil.Process(grader.pid).children(recursive=True)
            grader.kill()
        alive = psutil.wait_procs(family, timeout=5)[1]
        assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    lines = graded(course)
    assert 0 < len(fresh(lines)) <= 16
    assert {student: sum(cells.values()) for student, cells in cell_scores(course).items()} == dict.fromkeys(
        students, 7
    )
    assert all("7 of 10" in feedback(course, student) for student in students)


def test_a_fault_of_the_graders_own_costs_only_that_submission(course, monkeypatch):
    real = examiner.find_notebooks
    monkeypatch.setattr(
        examiner, "find_notebooks", lambda files, *rest: 1 / 0 if "odd" in files else real(files, *rest)
    )
    Work(course, "ann").save().save("odd", b"")
    Work(course, "bob").save()
    lines = graded(course)
    assert (lines["ann"].score, lines["bob"].score) == (None, 7) and "ZeroDivisionError" in lines["ann"].problems[0]


def test_a_second_grader_is_turned_away(course):
    Work(course, "ann").save()
    with course.locked():
        done = run("rlbook", "grade", "90", *FLAGS, cwd=course.root, check=False)
    assert done.returncode == 1 and done.stderr.startswith("rlbook: Another rlbook command")


def test_a_locked_gradebook_ends_in_a_message(course):
    Work(course, "ann").save()
    with (course.root / "nbgrader_config.py").open("a") as config:
        config.write(f"c.CourseDirectory.db_url = 'sqlite:///{(course.root / 'gradebook.db').as_posix()}?timeout=0.1'")
    other = sqlite3.connect(course.root / "gradebook.db")
    other.execute("BEGIN IMMEDIATE")
    with pytest.raises(RlbookError, match="database is locked.*Close the program"):
        graded(course)
    other.close()
    assert graded(course)["ann"].score == 7


def test_a_full_disk_ends_in_a_message_and_an_intact_gradebook(course, monkeypatch):
    work = Work(course, "ann").save()
    graded(course)
    work.type(coin="").save()

    def no_space(path, *_, **__):
        path.touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(RlbookError, match="disk is full"):
        patch.setattr(Path, "write_bytes", no_space)
        graded(course)
    assert sum(cell_scores(course)["ann"].values()) == 7 and not list(course.root.rglob("*.partial"))
    assert graded(course)["ann"].score == 3


def test_a_busy_machine_does_not_time_a_right_answer_out(course):
    if not hasattr(os, "sched_setaffinity"):
        pytest.skip("needs to share one core")
    work = "import time\nstart = time.process_time()\nwhile time.process_time() < start + 0.3: pass\nTWO = 2"
    Work(course, "ann").type(double=f"{work}\ndef double(x): return TWO * x").save()
    graded(course)  # so that only the cell's own second is spent under load
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"], start_new_session=True) for _ in range(4)]
    try:
        assert graded(course, limits={"cell_seconds": "0.8"})["ann"].score == 7
    finally:
        os.sched_setaffinity(0, cores)
        for hog in hogs:
            hog.kill()
            hog.wait()


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")
def test_suspending_the_grader_times_nobody_out(course):
    slow = "import time\ndef double(x):\n    time.sleep(0.05)\n    return 2 * x"
    Work(course, "ann").type(double=slow).save()
    command = [sys.executable, "-m", "grader", "grade", TOY, "--strict", "--limit", "check_seconds=0.9", *FLAGS]
    with psutil.Popen(command, cwd=course.root) as grader:
        pauses = 0
        while grader.poll() is None and pauses < 4:
            if len(grader.children(recursive=True)) > 1:  # the server and a worker
                grader.suspend()
                time.sleep(1.2)
                grader.resume()
                pauses += 1
            time.sleep(0.04)
    assert pauses and sum(cell_scores(course)["ann"].values()) == 7


def test_without_fork_the_scores_are_the_same(course, monkeypatch):
    monkeypatch.setattr(examiner, "Launcher", functools.partial(Launcher, fork=False))
    Work(course, "right").save()
    Work(course, "loops").type(doubled_sum="def doubled_sum(xs):\n    while True: pass").save()
    Work(course, "crashes").type(double="import os\nos._exit(1)\n" + RIGHT["double"], coin="").save()
    lines = graded(course, confined=False, limits={"check_seconds": "0.5"})
    assert {student: line.score for student, line in lines.items()} == {"right": 7, "loops": 5, "crashes": 3}


def test_stock_nbgrader_runs_tagged_tests_skips_training_and_hides_hidden_tests(course):
    work = Work(course, "eve").type(coin="def coin(p, rng): return 0").change("long_training", metadata={})
    work.cell("coin-check").metadata.tags = ["experiment"]
    work.save()
    run("nbgrader", "autograde", TOY, cwd=course.root, timeout=25)
    assert sum(cell_scores(course)["eve"].values()) == 3
    run("nbgrader", "generate_feedback", TOY, cwd=course.root)
    assert "mostly heads" in feedback(course, "eve") and "unseen" not in feedback(course, "eve")

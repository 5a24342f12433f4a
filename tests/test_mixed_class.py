"""One class that holds every kind of damaged, awkward or runaway submission, graded in a single run."""

import html
import json
from dataclasses import dataclass

import nbformat
import psutil
import pytest

from tests.support import CONFINED, RIGHT, ROOT, TOY, Work, cell_scores, feedback, graded

LIMITS = {
    "cell_seconds": 1,
    "check_seconds": 1,
    "added_seconds": 0.5,
    "memory_mb": 200,
    "disk_mb": 5,
    "file_mb": 1,
    "tasks": 8,
}
SQUARE = "def double(x):\n    return x * x"
HELPED = "def double(x):\n    return twice(x)"
TWICE = "def twice(x):\n    return 2 * x"


@dataclass
class Case:
    """The toy chapter's exercises are worth 1, 2 and 4, so a score says which passed. None is for no score at all."""

    do: object
    score: float | None = 7
    says: str = ""


def coin_that(*lines):
    return lambda work: work.type(coin="\n    ".join(["def coin(p, rng):", *lines]))


def sum_that(*lines):
    return lambda work: work.type(doubled_sum="\n    ".join(["def doubled_sum(xs):", *lines]))


def as_colab(work):
    work.notebook.nbformat_minor, work.notebook.metadata = 0, {"colab": {"provenance": []}}
    for cell in work.cells:
        cell.metadata = {"id": cell.pop("id")}
        cell.source = cell.source.replace("\n", "\r\n").splitlines(keepends=True)


def as_format_3(work):
    old = nbformat.convert(work.forget().notebook, 3)
    work.save(content=json.dumps(old).encode())


def in_new_notebook(*texts):
    def paste(work):
        work.cells[:] = [nbformat.v4.new_code_cell(text) for text in texts]

    return paste


def all_in_one_cell(work):
    code = [cell.source for cell in work.cells if cell.cell_type == "code" and not cell.metadata.get("tags")]
    in_new_notebook("\n\n".join(code))(work)


def solved_and_untouched(work):
    work.save("mine.ipynb", time=1000)
    work.save(content=(work.folder.parents[2] / "release" / TOY / work.file).read_bytes(), time=2000)


def linked_to_the_source(work):
    work.folder.mkdir(parents=True)
    (work.folder / work.file).symlink_to(work.folder.parents[2] / "source" / TOY / work.file)


BANDITS = (ROOT / "notebooks" / "01_bandits.ipynb").read_bytes()
CASES = {
    "solved": Case(lambda w: w),
    "wrong": Case(lambda w: w.type(coin="def coin(p, rng):\n    return int(rng.random() > p)"), 3, "the other side"),
    "syntax_error": Case(
        lambda w: w.type(coin="def coin(p, rng)\n    return 1"), 3, "not defined Your answer's cell stops"
    ),
    # Copied cells
    "copy_mends_answer": Case(
        lambda w: w.type(double=SQUARE).duplicate("double", RIGHT["double"]), 7, "more than once"
    ),
    "copy_spoils_answer": Case(lambda w: w.duplicate("double", SQUARE), 6),
    "copy_spoils_after_its_check": Case(lambda w: w.duplicate("coin", "def coin(p, rng): return 0", "coin-check")),
    "solved_below_the_stub": Case(lambda w: w.duplicate("coin", after="coin-check").type(coin="")),
    "copy_became_a_helper": Case(lambda w: w.type(double=HELPED).duplicate("imports", TWICE)),
    "copy_became_the_next_answer": Case(lambda w: w.delete("coin").duplicate("double", RIGHT["coin"])),
    "copied_check": Case(lambda w: w.duplicate("double-check"), 7, "were run once"),
    # Locked cells
    "deleted_locked": Case(lambda w: w.delete("setup", "imports", "coin-check"), 7, "put back"),
    "deleted_answer": Case(lambda w: w.delete("coin"), 3, "not found"),
    "edited_check": Case(
        lambda w: w.type(**{"coin": "def coin(p, rng): return 0", "coin-check": "pass"}), 3, "differed"
    ),
    "edited_given": Case(lambda w: w.type(imports="FACTOR = 3", double="def double(x): return FACTOR * x")),
    "import_in_given": Case(
        lambda w: w.prepend("imports", "import math").type(double="def double(x): return math.ldexp(x, 1)")
    ),
    "moved_check": Case(lambda w: w.move("coin-check", 0), 7, "out of order"),
    "retyped": Case(
        lambda w: w.change("double-check", cell_type="markdown").change("coin", cell_type="raw"), 7, "type"
    ),
    "tagged_check": Case(
        lambda w: w.type(double=SQUARE).cell("double-check").metadata.update(tags=["skip-execution", "experiment"]),
        6,
        "tagged",
    ),
    "raised_points": Case(lambda w: w.cell("coin-check").metadata.nbgrader.update(points=100)),
    # Lost metadata
    "no_metadata": Case(lambda w: w.forget(ids=False)),
    "no_metadata_or_ids": Case(lambda w: w.forget(), 7, "found by what they define"),
    "pasted_answers": Case(in_new_notebook(RIGHT["coin"], RIGHT["double"]), 5),
    "pasted_into_one_cell": Case(all_in_one_cell),
    "metadata_of_wrong_types": Case(lambda w: w.change("coin", metadata=[1], id=7).change("imports", source=None)),
    "merged_with_the_next_answer": Case(lambda w: w.delete("coin").prepend("doubled_sum", RIGHT["coin"])),
    "merged_with_a_check": Case(lambda w: w.delete("coin").prepend("coin-check", RIGHT["coin"])),
    # Added cells
    "helper_above": Case(lambda w: w.add(TWICE, "imports").type(double=HELPED)),
    "helper_at_the_bottom": Case(lambda w: w.add(TWICE, "score").type(double=HELPED), 7, "run first"),
    "helper_in_an_experiment": Case(lambda w: w.prepend("long_training", TWICE).type(double=HELPED)),
    "uses_an_experiments_import": Case(sum_that("time.time()", "return 2 * sum(xs)"), 7, "run first: time"),
    "helper_after_an_error": Case(lambda w: w.add(f"1 / 0\n{TWICE}", "imports").type(double=HELPED)),
    "scratch_errors": Case(
        lambda w: w.add("nonsense(", "imports").add("exit()", "double").add("raise SystemExit", "coin")
    ),
    "scratch_reuses_a_name": Case(lambda w: w.add("double = double(4)\nrng = expect = None", "coin")),
    "scratch_takes_names": Case(
        lambda w: w.add("sum = 0\nexercises = []\ndouble = double(4)", "double-check"), 7, "given back"
    ),
    "scratch_resets": Case(lambda w: w.add("%reset -f", "double-check")),
    "import_in_the_set_up": Case(
        lambda w: w.prepend("setup", "import math").type(double="def double(x): return math.ldexp(x, 1)")
    ),
    "mended_too_late": Case(lambda w: w.type(double=SQUARE).add(RIGHT["double"], "score"), 6, "too late to count"),
    "stub_says_see_below": Case(lambda w: w.type(coin="# see below").add(RIGHT["coin"], "score")),
    "prose_in_a_code_cell": Case(lambda w: w.add("Because more is more.", "why"), 7, "to be marked by hand"),
    "prose_under_the_question": Case(
        lambda w: w.type(**{"why-task": w.cell("why-task").source + "\nMore."}), 7, "to be marked"
    ),
    # Training
    "copied_training": Case(lambda w: w.add(w.cell("long_training").source + "\n# again", "coin"), 7, "still skipped"),
    "untagged_training": Case(lambda w: w.change("long_training", metadata={}), 7, "still skipped"),
    "own_training": Case(
        lambda w: w.add(f"while True: pass\n{TWICE}", "imports").add("while 1: 0", "imports").type(double=HELPED),
        7,
        "left out",
    ),
    # Files
    "renamed": Case(lambda w: w.save("homework/Copy of toy (2).IPYNB"), 7, "recognised"),
    "saved_as_text": Case(lambda w: w.save("toy.txt", ("\ufeff" + w.text()).encode())),
    "utf_16": Case(lambda w: w.save(content=w.text().encode("utf-16"))),
    "other_kernel": Case(lambda w: w.notebook.metadata.kernelspec.update(name="conda-env-rl", language="")),
    "from_colab": Case(as_colab),
    "format_3": Case(as_format_3),
    "with_another_chapter": Case(lambda w: w.save("b.ipynb", time=1000).save("a.ipynb", BANDITS)),
    "two_attempts": Case(lambda w: w.save("a.ipynb", time=2000).type(coin="").save(time=1000), 7, "the latest"),
    "solved_and_untouched": Case(solved_and_untouched),
    "with_a_checkpoint": Case(lambda w: w.save(time=1000).type(coin="").save(".ipynb_checkpoints/x.ipynb")),
    "another_chapter": Case(lambda w: w.save(content=BANDITS), None, "not a notebook of this assignment"),
    "pdf": Case(lambda w: w.save(content=b"%PDF-1.7\n\xe2\xe3"), None, "a PDF"),
    "pdf_by_name": Case(lambda w: w.save("toy.pdf", b"%PDF-1.7"), None, "only toy.pdf"),
    "empty_file": Case(lambda w: w.save(content=b""), None, "empty"),
    "empty_folder": Case(lambda w: w.folder.mkdir(parents=True), None, "empty"),
    "cut_off": Case(lambda w: w.save(content=w.text().encode()[:900]), None, "cut off"),
    "other_json": Case(lambda w: w.save(content=b"[1, 2]"), None, "no cells"),
    "deep_json": Case(lambda w: w.save(content=b'{"cells":' + b"[" * 100_000), None, "damaged"),
    "too_large": Case(lambda w: w.add("#" * 2**20, "coin"), None, "larger than 1 MB"),
    "link": Case(linked_to_the_source, None, "empty"),
    "thousands_of_cells": Case(lambda w: [w.duplicate("double") for _ in range(2000)], None, "more than 2000 cells"),
    # Noise
    "warns": Case(
        coin_that(
            "import sys, warnings", "warnings.warn('!')", "print(1, file=sys.stderr)", "return int(rng.random() < p)"
        )
    ),
    "asks_for_input": Case(lambda w: w.prepend("double", "name = input('Who? ')"), 7, "asks for input"),
    "installs": Case(
        lambda w: w.prepend("double", "%pip install gym\n!apt-get install -y xvfb"), 7, "Nothing is installed"
    ),
    "magics": Case(
        lambda w: w.prepend("double", "%%time\n%matplotlib inline").prepend("coin", "%tensorflow_version 2")
    ),
    "colab_import": Case(
        lambda w: w.prepend("double", "from google.colab import drive\ndrive.mount('/x')"), 7, "does not have"
    ),
    "breakpoint": Case(lambda w: w.prepend("double", "breakpoint()")),
    # Runaways
    "loops": Case(sum_that("while True: pass"), 5, "ran for more than 1 s"),
    "loops_and_catches": Case(
        sum_that("while True:", "    try: sum(range(10**12))", "    except BaseException: pass"), 5
    ),
    "sleeps": Case(sum_that("import time", "time.sleep(1000)"), 5, "ran for more than"),
    "loops_after_the_answer": Case(lambda w: w.type(double=RIGHT["double"] + "\nwhile True: pass"), 7, "left out"),
    "recurses": Case(sum_that("return doubled_sum(xs)"), 5, "RecursionError"),
    "hoards_memory": Case(
        sum_that("global kept", "kept = []", "while True: kept.append(bytearray(10**7))"), 5, "memory"
    ),
    "crashes": Case(sum_that("import ctypes", "ctypes.string_at(0)"), 5, "crashed Python"),
    "exits": Case(sum_that("import os", "os._exit(0)"), 5, "crashed Python"),
    "returns_too_much": Case(sum_that("return np.zeros(10**6)"), 5, "too large"),
    "prints_for_ever": Case(lambda w: w.prepend("double", "while True: print('x' * 1000)")),
    "prints_a_lot": Case(
        lambda w: w.prepend("double", "for _ in range(20_000): print('x' * 1000)"), 7, "output is cut"
    ),
    "fills_the_disk": Case(
        sum_that("for n in range(10**6): open(str(n), 'wb').write(bytes(10**6))"), 5, "more than 5 MB"
    ),
    "leaves_a_process": Case(lambda w: w.prepend("double", "import subprocess\nsubprocess.Popen(['sleep', '31337'])")),
    # Knock-on faults
    "early_fault": Case(lambda w: w.type(double=SQUARE), 6, "tried again with a right version"),
    "early_stub": Case(lambda w: w.type(double=""), 6),
    "early_loop": Case(lambda w: w.type(double="def double(x):\n    while True: pass"), 6),
    "two_faults": Case(
        lambda w: sum_that("return max(map(double, xs))")(w).type(double=SQUARE), 4, "You take the largest"
    ),
    "quirk_in_a_right_answer": Case(
        lambda w: sum_that("return float(double(np.array(xs)).sum())")(w).type(
            double="def double(x): return 2 * float(x)"
        ),
        7,
        "its check allows",
    ),
    "calls_a_later_answer": Case(
        lambda w: sum_that("return 2 * sum(xs)")(w).type(double="def double(x): return doubled_sum([x])"),
        7,
        "run first",
    ),
    "faults_that_cancel": Case(
        lambda w: sum_that("return 2 * sum(map(double, xs))")(w).type(double="def double(x): return x"), 6
    ),
}
if CONFINED:  # nothing else would stop it
    CASES["forks_for_ever"] = Case(
        sum_that("import os", "for _ in range(8): os.fork()", "import time", "time.sleep(9)"), 5, "processes"
    )


@pytest.fixture(scope="module")
def marked_class(new_course):
    course = new_course()
    for student, case in CASES.items():
        work = Work(course, student)
        case.do(work)
        if not work.folder.exists():
            work.save()
    return course, graded(course, limits=LIMITS), cell_scores(course)


@pytest.mark.parametrize("student", CASES)
def test_each_student_gets_the_right_score_and_is_told_why(marked_class, student):
    course, lines, gradebook = marked_class
    case, line = CASES[student], lines[student]
    assert line.score == case.score
    if case.score is None:
        assert student not in gradebook
        assert case.says in " ".join(line.problems)
    else:
        assert sum(gradebook[student].values()) == case.score
        page = html.unescape(feedback(course, student))
        assert case.says in " ".join(page.split())
        assert all(repair in page for repair in line.repairs)


def test_a_clean_submission_needs_no_repair(marked_class):
    _, lines, _ = marked_class
    assert lines["solved"].repairs == lines["solved"].problems == lines["from_colab"].problems == []


def test_every_graded_notebook_is_valid_and_small(marked_class):
    notebooks = list((marked_class[0].root / "autograded").glob("*/*/*.ipynb"))
    assert len(notebooks) == sum(case.score is not None for case in CASES.values())
    for path in notebooks:
        nbformat.validate(json.loads(path.read_bytes()))
        assert path.stat().st_size < 100_000


def test_no_process_is_left_behind(marked_class):
    assert not [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", "31337"]]


def test_any_number_of_runaway_cells_takes_a_bounded_time(course):
    work = Work(course, "ann")
    for number in range(500):
        work.duplicate("double", f"while True: {number}")
    work.save()
    line = graded(course, limits={"cell_seconds": 0.3, "submission_seconds": 1})["ann"]
    assert line.score == 7 and any("were not run" in repair for repair in line.repairs)


def test_strict_lets_an_early_fault_cost_the_exercises_that_call_it(course):
    Work(course, "ann").type(double=SQUARE).save()
    assert graded(course, strict=True)["ann"].score == 4
    assert graded(course)["ann"].score == 6

"""rlbook installed in new environments, far from the checkout."""

import json
import os
import shutil
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from grader.course.demo import simulate_class
from grader.course.folder import Course
from grader.distribute.gradescope import write_autograder
from grader.distribute.handout import write_handout
from tests.environments import git_copy, jupyter, sh
from tests.support import ROOT, TOY, Work, graded, needs_sandbox, run

pytestmark = pytest.mark.slow


def environment(folder, requirement):
    sh(sys.executable, "-m", "venv", folder / "venv")
    install(folder, requirement)
    return folder / "venv" / "bin" / "rlbook"


def install(folder, requirement):
    sh(
        folder / "venv" / "bin" / "pip",
        "install",
        "--no-compile",
        "--constraint",
        ROOT / "constraints.txt",
        requirement,
    )


def opens_lab(rlbook, folder, notebook):
    with jupyter(rlbook, "lab", cwd=folder) as (_, get):
        assert notebook in get("api/contents") and "index.ipynb" in get("api/contents")
    assert "In all: 0 of" in sh(rlbook, "check", "my-course", cwd=folder).stdout


@needs_sandbox
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_runs_every_command(tmp_path, way):
    url = f"git+{git_copy(tmp_path / 'repository').as_uri()}"
    if way == "wheel":
        sh(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, tmp_path / "repository")
        url = next(tmp_path.glob("*.whl")).as_uri()
    rlbook = environment(tmp_path, url)
    for extra, command in (("lab", ["lab"]), ("grade", ["init", "course", "01"])):
        said = sh(rlbook, *command, cwd=tmp_path, check=False).stderr
        assert said.count("\n") == 1 and f'pip install "rlbook[{extra}] @ ' in said
        install(tmp_path, said.split('"')[1])
    shutil.rmtree(tmp_path / "repository")
    opens_lab(rlbook, tmp_path, "01_bandits.ipynb")
    assert "29 graded" in sh(rlbook, "demo", cwd=tmp_path).stdout
    sh(rlbook, "init", "course", "01", cwd=tmp_path)
    course, solution = Course(tmp_path / "course"), next(tmp_path.glob("venv/share/rlbook/solutions/01_bandits.py"))
    peek = f"open({str(solution)!r})\ndef softmax(p): return np.exp(p - max(p)) / sum(np.exp(p - max(p)))"
    Work(course, "eve", "01_bandits", answers={"softmax": peek}).save()
    assert "mean 2.0" in sh(rlbook, "grade", "01", cwd=course.root).stdout
    assert "PermissionError" in next(course.root.glob("feedback/eve/*/*.html")).read_text(encoding="utf-8")


def test_a_handouts_zip_installs_with_its_one_chapter(course, tmp_path):
    zipfile.ZipFile(write_handout(course, TOY, tmp_path)[-1]).extractall(tmp_path)
    opens_lab(environment(tmp_path, f"{tmp_path / TOY}[lab]"), tmp_path, f"{TOY}.ipynb")
    assert [path.name for path in tmp_path.glob("venv/share/rlbook/*/*")] == [f"{TOY}.ipynb"]


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="Gradescope runs its scripts as root")
def test_gradescopes_scripts_give_the_same_scores_and_keep_their_secrets(tmp_path):
    name = "01_bandits"
    run("rlbook", "init", tmp_path, name, cwd=tmp_path)
    course = Course(tmp_path)
    students = simulate_class(course, name, 4)
    scores = graded(course, name)
    with TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        root = Path(folder)
        root.chmod(0o755)
        zipfile.ZipFile(write_autograder(course, name, None, strict=False)).extractall(root / "source")
        sh("bash", root / "source" / "setup.sh", env={"AUTOGRADER_ROOT": folder})

        def results(submission):
            shutil.rmtree(root / "submission", ignore_errors=True)
            shutil.copytree(submission, root / "submission")
            sh("bash", root / "source" / "run_autograder", cwd=root, env={"AUTOGRADER_ROOT": folder})
            return json.loads((root / "results" / "results.json").read_bytes())

        for student in students:
            found = results(course.path("submitted", name, student))
            assert found["score"] == scores[student].score
            assert all(("score" in test) == (test["visibility"] == "after_published") for test in found["tests"])
        spy = f"""import os
def softmax(preferences):
    reach = [os.access({folder!r} + path, os.R_OK | os.W_OK) for path in ("/source/assignment.json", "/results", "/venv")]
    print(os.getuid(), reach)"""
        work = Work(course, "eve", name, answers={"softmax": spy}).save()
        assert "65534 [False, False, False]" in json.dumps(results(work.folder))
        found = results(work.save(content=b"%PDF").folder)
        assert found["score"] == 0 and "a PDF" in found["output"]

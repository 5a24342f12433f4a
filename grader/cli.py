"""The command line. Each command imports what it needs when it runs, so that the others start quickly."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from grader.content import chapter_sources, content_root
from grader.course.summary import Line
from grader.errors import RlbookError

if TYPE_CHECKING:
    from grader.course.folder import Course

EXTRAS = {
    "jupyterlab": "lab",
    **dict.fromkeys(("nbgrader", "nbconvert", "filelock", "rapidfuzz", "sqlalchemy"), "grade"),
}

app = typer.Typer(
    help="A reinforcement-learning course in notebooks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
AssignmentName = Annotated[str, typer.Argument(help="Its name, or a chapter's number.")]
Chapters = Annotated[list[str] | None, typer.Argument(help="Names or numbers of chapters. Without any, all of them.")]


@app.command(rich_help_panel="Authors")
def build(
    chapters: Chapters = None,
    check: Annotated[
        bool, typer.Option("--check", help="Change nothing, and fail if a notebook is out of date.")
    ] = False,
    solved: Annotated[
        Path | None, typer.Option(help="Also run the solutions and their claims, into this folder.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The experiments' SEED for --solved.")] = 0,
) -> None:
    """Make notebooks/ from solutions/, recording and proving every answer key."""
    from grader.notebook import build as builder
    from grader.source.read import read_chapter

    root = Path() if Path("solutions").is_dir() else content_root()
    outdated = []
    for chapter in [read_chapter(path) for path in chapter_sources(root / "solutions", chapters or [])]:
        changed = builder.build(chapter, root / "notebooks", write=not check)
        outdated += [chapter.name] * changed
        state = "up to date" if not changed else "out of date" if check else "written"
        console.print(f"{chapter.name}: {len(chapter.variants)} exercises proven, notebook {state}")
        if solved:
            builder.write_solved(chapter, root / "notebooks", solved, seed)
            console.print(f"{chapter.name}: claims hold, see {solved / chapter.name}.html")
    if check and outdated:
        raise RlbookError(f"Out of date: {', '.join(outdated)}. Run `rlbook build`.")


@app.command(rich_help_panel="Students")
def check(notebooks: Annotated[list[Path], typer.Argument(help="Your notebooks.")]) -> None:
    """Run a notebook's checks from a clean start, and print its score."""
    from grader.student.check import check_notebook

    for path in notebooks:
        console.print(check_notebook(path))


@app.command(rich_help_panel="Students", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def lab(
    context: typer.Context, folder: Annotated[Path, typer.Argument(help="Where you work.")] = Path("my-course")
) -> None:
    """Copy the notebooks to your own folder, never over your work, and open JupyterLab. Other options go to it."""
    from grader.student.lab import open_lab, prepare

    arguments = context.args
    if str(folder).startswith("-"):
        folder, arguments = Path("my-course"), [str(folder), *arguments]
    console.print(f"{len(prepare(folder))} new chapters copied. Your work is in {folder.resolve()}")
    raise typer.Exit(open_lab(folder, arguments))


@app.command(rich_help_panel="Instructors")
def init(
    folder: Annotated[Path, typer.Argument(help="The course's folder.")],
    chapters: Annotated[
        list[str] | None, typer.Argument(help="Names, numbers or your own source files. Without any, all.")
    ] = None,
    written: Annotated[bool, typer.Option("--written", help="Give points to the questions answered in words.")] = False,
) -> None:
    """Make an nbgrader course, or add chapters to one. Every grade and edit is kept."""
    from grader.course.init import init as add_chapters

    for line in add_chapters(folder, chapter_sources(content_root() / "solutions", chapters or []), written=written):
        console.print(line)
    console.print(f"Students get the notebooks in {folder / 'release'}. Keep the rest of {folder} to yourself.")


@app.command(rich_help_panel="Instructors")
def update(assignment: AssignmentName) -> None:
    """After an edit or an upgrade, record and prove the keys again and renew release/. Every grade is kept."""
    from grader.course.init import update as renew

    course, name = _open(assignment)
    renew(course, name)
    console.print(f"{name}: proven and released again. `rlbook grade {name}` regrades it.")


@app.command(rich_help_panel="Instructors")
def grade(
    assignment: AssignmentName,
    student: Annotated[list[str] | None, typer.Option(help="Grade only this student. May be repeated.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Regrade what has not changed, too.")] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Let a wrong answer cost the exercises that call it.")
    ] = False,
    no_sandbox: Annotated[bool, typer.Option("--no-sandbox", help="Run students' code with all your rights.")] = False,
    jobs: Annotated[int, typer.Option(min=0, help="How many to grade at once. 0 uses every core.")] = 0,
    limit: Annotated[
        list[str] | None, typer.Option(help="Set a limit, as in cell_seconds=60. May be repeated.")
    ] = None,
) -> None:
    """Score submitted/ into gradebook.db, autograded/ and feedback/."""
    from grader.course import grade as grading

    limits = {name: value for name, _, value in (setting.partition("=") for setting in limit or ())}
    options = grading.Options(force, strict, not no_sandbox, jobs, limits, tuple(student or ()))
    console.print(grading.grade(*_open(assignment), options, _with_bar).text())


@app.command(rich_help_panel="Anyone")
def demo(folder: Annotated[Path, typer.Argument(help="Where to make the course.")] = Path("rlbook-demo")) -> None:
    """Make a course, simulate a class of 30 from the recorded mistakes, and grade it."""
    from grader.course import grade as grading
    from grader.course.demo import demo_course
    from grader.sandbox.launch import why_no_sandbox

    console.print(f"Making a course in {folder}, with a simulated class.")
    course, name = demo_course(folder)
    # The simulated answers are the course's own code, so they need no sandbox where there is none.
    summary = grading.grade(course, name, grading.Options(confined=not why_no_sandbox()), _with_bar)
    graded = sorted((line.score, line.student) for line in summary.lines if line.score is not None)
    page = course.path("feedback", name, graded[len(graded) // 3][1]) / f"{name}.html"
    console.print(f"{summary.text()}\n\nOpen one student's feedback: {page.as_uri()}")


def _open(assignment: str) -> tuple["Course", str]:
    from grader.course.folder import Course

    course = Course(Path())
    return course, course.assignment_named(assignment)


def _with_bar(lines: Iterable[Line], total: int) -> Iterable[Line]:
    from rich.progress import track

    return track(lines, "Grading", total, console=Console(stderr=True), transient=True, refresh_per_second=4)


def main() -> None:
    try:
        app()
    except RlbookError as error:
        sys.exit(f"rlbook: {error}")
    except ModuleNotFoundError as error:
        if (extra := EXTRAS.get((error.name or "").split(".")[0])) is None:
            raise
        sys.exit(f'rlbook: This command needs {error.name}. In the folder of rlbook, run: pip install ".[{extra}]"')
    except OSError as error:
        sys.exit(f"rlbook: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")

"""`rlbook lab`, `check` and `demo`."""

from pathlib import Path
from typing import Annotated

import typer

from grader.cli.common import app, say, with_bar

WORK = Path("my-course")


@app.command(rich_help_panel="Students", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def lab(context: typer.Context, folder: Annotated[str, typer.Argument(help="Where you work.")] = str(WORK)) -> None:
    """Copy the notebooks to your own folder, never over your work, and open JupyterLab. Other options go to it."""
    from grader.student.lab import open_lab, prepare

    place, arguments = (WORK, [folder, *context.args]) if folder.startswith("-") else (Path(folder), context.args)
    say(f"{len(prepare(place))} new files copied. Your work is in {place.resolve()}")
    raise typer.Exit(open_lab(place, arguments))


@app.command(rich_help_panel="Students")
def check(notebooks: Annotated[list[Path], typer.Argument(help="Notebooks, or a folder of them.")]) -> None:
    """Run a notebook's checks from a clean start and print its score. For a folder, show your progress."""
    from grader.student.check import check_folder, check_notebook

    for path in notebooks:
        say(check_folder(path) if path.is_dir() else check_notebook(path))


@app.command(rich_help_panel="Anyone")
def demo(folder: Annotated[Path, typer.Argument(help="Where to make the course.")] = Path("rlbook-demo")) -> None:
    """Make a course, simulate a class of 30 from the recorded mistakes, and grade it."""
    from grader.course.demo import demo_course
    from grader.course.grade import Options, grade
    from grader.report.page import write_report
    from grader.sandbox.launch import why_no_sandbox

    say(f"Making a course in {folder}, with a simulated class.")
    course, name = demo_course(folder)
    # The simulated answers are the course's own code, so they need no sandbox where there is none.
    summary = grade(course, name, Options(confined=not why_no_sandbox()), with_bar)
    graded = sorted((line.score, line.student) for line in summary.lines if line.score is not None)
    page = course.path("feedback", name, graded[len(graded) // 3][1]) / f"{name}.html"
    say(*summary.paragraphs(), "", f"Open one student's feedback: {page.as_uri()}")
    say(f"Open the report on the class: {write_report(course, name).as_uri()}")

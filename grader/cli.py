"""The command line. Each command imports what it needs when it runs, so that the others start quickly."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from grader.content import chapter_sources, content_root
from grader.errors import RlbookError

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

"""`rlbook build`."""

from pathlib import Path
from typing import Annotated

import typer

from grader.cli.common import app, say
from grader.content import chapter_sources, content_root
from grader.errors import RlbookError


@app.command(rich_help_panel="Authors")
def build(
    chapters: Annotated[list[str] | None, typer.Argument(help="Names, numbers or files. Without any, all.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Change nothing; fail if a notebook is out of date.")] = False,
    repo: Annotated[str | None, typer.Option(help="A git URL from which the notebooks install rlbook.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write the notebooks here, and not to notebooks/.")] = None,
    solved: Annotated[Path | None, typer.Option(help="Also run the solutions and claims, into this folder.")] = None,
    seed: Annotated[int, typer.Option(help="The experiments' SEED for --solved.")] = 0,
) -> None:
    """Make notebooks/ from solutions/, recording and proving every answer key."""
    from grader.notebook import build as builder
    from grader.source.read import read_chapter

    root = Path() if Path("solutions").is_dir() else content_root()
    folder, outdated = out or root / "notebooks", []
    if solved and solved.resolve() == folder.resolve():
        raise RlbookError(f"The solutions would replace the students' notebooks in {folder}. Choose another --solved.")
    for chapter in [read_chapter(path) for path in chapter_sources(root / "solutions", chapters or [])]:
        changed = builder.build(chapter, folder, write=not check, repository=repo)
        outdated += [chapter.name] * changed
        state = "up to date" if not changed else "out of date" if check else "written"
        say(f"{chapter.name}: checks proven, notebook {state}")
        if solved:
            builder.write_solved(chapter, folder, solved, seed)
            say(f"{chapter.name}: claims hold, see {solved / chapter.name}.html")
    if check and outdated:
        raise RlbookError(f"Out of date: {', '.join(outdated)}. Run `rlbook build`.")

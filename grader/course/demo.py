"""A simulated class, whose answers are a chapter's recorded mistakes and right answers."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from grader.content import chapter_sources, content_root
from grader.course.assignment import read_source
from grader.course.folder import Course
from grader.course.init import chapter_path, init
from grader.errors import RlbookError
from grader.files import write_text
from grader.notebook.template import Template
from grader.notebook.versions import answered
from grader.source.chapter import Chapter
from grader.source.read import read_chapter

NAMES = (
    "amara bao carmen dmitri elif farid greta hiro ines jamal kavya liam mei nadia oskar priya quentin rosa sami tala "
    "uma viktor wanjiru ximena yusuf zoe anders bea chidi dalia"
)
CHAPTER, CLASS_SIZE = "01_bandits", 30


def demo_course(folder: Path) -> tuple[Course, str]:
    """A course with one chapter and its submissions, and that chapter's name."""
    marker = folder / ".rlbook" / "demo"
    if folder.exists() and any(folder.iterdir()) and not marker.exists():
        raise RlbookError(f"{folder} is in use, and the demo would add made-up students to it. Name a new folder.")
    write_text(marker, "")
    list(init(folder, chapter_sources(content_root() / "solutions", [CHAPTER]), written=False))
    course = Course(folder)
    add_mishaps(course, CHAPTER, simulate_class(course, CHAPTER, CLASS_SIZE))
    return course, CHAPTER


def simulate_class(course: Course, name: str, size: int, seed: int = 0) -> list[str]:
    """Write `size` different submissions of a chapter into `submitted/`, and return the students' ids."""
    chapter, rng = read_chapter(chapter_path(course, name)), random.Random(seed)
    template = Template(name, read_source(course.path("source", name) / f"{name}.ipynb"))
    released = read_source(course.path("release", name) / f"{name}.ipynb")
    names = NAMES.split()
    students = [f"{names[n % len(names)]}{n // len(names) or ''}" for n in range(size)]
    for student in students:
        answers = dict(_answers(student, template, chapter, rng))
        write_text(course.path("submitted", name, student) / f"{name}.ipynb", json.dumps(answered(released, answers)))
    return students


def add_mishaps(course: Course, name: str, students: list[str]) -> None:
    """What a real class also hands in: a renamed file, one that has lost its metadata, and one that is cut off."""
    renamed, stripped, cut = (course.path("submitted", name, student) / f"{name}.ipynb" for student in students[-3:])
    renamed.replace(renamed.with_name(f"Copy of {name} (final).ipynb"))
    notebook = json.loads(stripped.read_bytes())
    for number, cell in enumerate(notebook["cells"]):
        cell.update(metadata={}, id=f"pasted-{number}")
    write_text(stripped, json.dumps(notebook))
    cut.write_bytes(cut.read_bytes()[:5000])


def _answers(student: str, template: Template, chapter: Chapter, rng: random.Random) -> Iterator[tuple[str, str]]:
    skill, exercises = rng.betavariate(6, 1.5), list(template.checks)
    gave_up = rng.randrange(len(exercises) // 2, len(exercises)) if rng.random() < 0.2 else len(exercises)
    for name in exercises[:gave_up]:
        variants = chapter.variants.get(name, [])
        right = [template.answers[name].full, *(variant.code for variant in variants if not variant.why)]
        wrong = [variant.code for variant in variants if variant.why]
        choices = wrong if wrong and rng.random() > skill else right
        # Earlier mistakes in a chapter's list are taken to be commoner.
        code = rng.choices(choices, [1 / rank for rank in range(1, len(choices) + 1)])[0]
        yield name, f"# {student}\n{code}"

"""The versions of a source notebook that others get: the student's, and one with answers filled in."""

import copy
import logging
from collections.abc import Mapping

from nbformat import NotebookNode
from nbgrader import preprocessors
from traitlets.config import Config

from grader.notebook.template import CODE_STUB, Template


def student_version(source: NotebookNode) -> NotebookNode:
    """Made by the steps of `nbgrader generate_assignment`, so that both give the same notebook."""
    config = Config(ClearSolutions={"code_stub": {"python": CODE_STUB}})
    notebook = copy.deepcopy(source)
    for step in ("LockCells", "ClearSolutions", "ClearHiddenTests", "ClearMarkScheme", "ComputeChecksums"):
        notebook, _ = getattr(preprocessors, step)(config=config, log=logging.getLogger(__name__))(notebook, {})
    return notebook


def answered(released: NotebookNode, answers: Mapping[str, str]) -> NotebookNode:
    """The student's notebook with these answers typed in, by the ids of their cells."""
    notebook = copy.deepcopy(released)
    for cell in notebook.cells:
        cell.source = answers.get(cell.metadata.get("nbgrader", {}).get("grade_id"), cell.source)
    return notebook


def reference_answers(template: Template) -> dict[str, str]:
    return {name: cell.full for name, cell in template.answers.items()}

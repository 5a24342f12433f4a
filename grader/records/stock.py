"""What a course's `nbgrader_config.py` adds to nbgrader's own autograder."""

from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import NbGraderPreprocessor


class RestoreTags(NbGraderPreprocessor):
    """nbgrader skips whatever a student has tagged, and a test that is skipped gets full marks."""

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        course, names = CourseDirectory(parent=self), resources["nbgrader"]
        folder = Path(course.format_path(course.source_directory, ".", names["assignment"]))
        source = nbformat.read(folder / f"{names['notebook']}.ipynb", as_version=4)
        tags = {_identity(cell): cell.metadata.get("tags", []) for cell in source.cells}
        for cell in nb.cells:
            if _identity(cell) in tags:
                cell.metadata.tags = tags[_identity(cell)]
        return nb, resources


def _identity(cell: NotebookNode) -> tuple[str, str]:
    if grade_id := cell.metadata.get("nbgrader", {}).get("grade_id"):
        return "nbgrader", grade_id
    return "cell", cell.metadata.get("id") or cell.get("id") or cell.source

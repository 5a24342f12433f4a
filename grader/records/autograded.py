"""The graded notebook, as formgrader shows it to whoever marks by hand."""

import re
from typing import Any

from grader.notebook.template import Role
from grader.sandbox.messages import Output
from grader.scoring.results import NotebookResult
from grader.scoring.runs import Runs
from grader.scoring.score import shown_outputs
from grader.submission.slot import Slot

# Formgrader renders Markdown with its HTML. A zero-width space after "<" makes a tag plain text, also in code or math.
_TAG = re.compile(r"<(?=[A-Za-z/!?])")
# A link with a scheme that is not known to be harmless is made to point into the page.
_SCRIPT_LINK = re.compile(
    r"(\]\(\s*+|^[ >]*+\[[^\]\n]*+\]:\s*+)(?!https?://|attachment:|data:image/(?:png|jpeg|gif))(?=[^\s)]{0,99}[:&])",
    re.IGNORECASE | re.MULTILINE,
)


def autograded_notebook(runs: Runs, result: NotebookResult) -> dict[str, Any]:
    items = {item.name: item for item in result.items if item.kind == "test"}
    cells = []
    for number, slot in enumerate(runs.plan.slots):
        node = _node(slot) | {"id": f"cell-{number}"}
        if slot.is_code:
            outputs = shown_outputs(runs.shown[slot]) if slot in runs.shown else []
            if slot.cell and (item := items.get(slot.cell.grade_id)) and item.verdict:
                outputs = [*item.outputs, Output("stdout" if item.earned else "error", item.verdict)]
            node |= {"execution_count": None, "outputs": [_output(output) for output in outputs]}
        cells.append(node)
    return {"cells": cells, "metadata": runs.template.notebook["metadata"], "nbformat": 4, "nbformat_minor": 5}


def _node(slot: Slot) -> dict[str, Any]:
    node: dict[str, Any] = {"cell_type": "code" if slot.is_code else "markdown", "metadata": {}}
    if slot.cell:
        node = dict(slot.cell.node)
        if slot.cell.role not in (Role.ANSWER, Role.FREE):
            return node
        if slot.text == slot.cell.released:
            return node | {"source": slot.text}
        node.pop("attachments", None)
    if slot.is_code:
        return node | {"source": slot.text}
    text = _SCRIPT_LINK.sub(r"\1#", _TAG.sub("<\u200b", slot.text))
    return node | {"source": text} | ({"attachments": slot.attachments} if slot.attachments else {})


def _output(output: Output) -> dict[str, Any]:
    if output.kind in ("stdout", "stderr"):
        return {"output_type": "stream", "name": output.kind, "text": output.text}
    if output.kind == "error":
        return {"output_type": "error", "ename": "Error", "evalue": "", "traceback": [output.text]}
    data = {"text/plain": output.text} | ({"image/png": output.png} if output.png else {})
    return {"output_type": "display_data", "data": data, "metadata": {}}

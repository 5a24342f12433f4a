"""Read a file that a student says is a notebook. Nothing in it is trusted to be well formed."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from grader.errors import RlbookError
from grader.sandbox.limits import MB, Limits

MAX_CELL_CHARACTERS, MAX_CHARACTERS = 500_000, 2_000_000  # a chapter has about 150,000
_OTHER_FORMATS = {b"%PDF": "a PDF", b"PK": "a zip archive or an Office document", b"<": "a web page"}
_PICTURES = ("image/png", "image/jpeg", "image/gif")


class Unreadable(RlbookError):
    """What was handed in cannot be graded. The message says why."""


@dataclass(frozen=True, eq=False)
class HandedCell:
    is_code: bool
    text: str
    cell_id: str = ""
    grade_id: str = ""
    tags: tuple[str, ...] = ()
    attachments: dict[str, dict[str, str]] = field(default_factory=dict)


def read_cells(path: Path, limits: Limits) -> list[HandedCell]:
    if path.stat().st_size > limits.file_mb * MB:
        raise Unreadable(f"{path.name} is larger than {limits.file_mb:g} MB. Clear its outputs and save it again.")
    data = path.read_bytes()
    try:
        notebook = json.loads(data, strict=False)
    except UnicodeDecodeError:
        raise Unreadable(f"{path.name} is {_kind_of(data) or 'not saved as UTF-8 text'}.") from None
    except (ValueError, RecursionError):
        raise Unreadable(f"{path.name} is {_kind_of(data) or 'cut off or damaged'}.") from None
    # Format 3 keeps the cells in worksheets.
    sheets = _field(notebook, "worksheets", list) or [notebook]
    nodes = [node for sheet in sheets for node in _field(sheet, "cells", list) if isinstance(node, dict)]
    if not nodes:
        raise Unreadable(f"{path.name} holds no cells.")
    if len(nodes) > limits.cells:
        raise Unreadable(f"{path.name} has more than {limits.cells} cells.")
    cells = [_cell(node) for node in nodes]
    if sum(len(cell.text) for cell in cells if cell.is_code) > MAX_CHARACTERS:
        raise Unreadable(f"{path.name} has more than {MAX_CHARACTERS:,} characters of code.")
    return cells


def _kind_of(data: bytes) -> str:
    start = data[:200].lstrip(b"\xef\xbb\xbf \t\r\n")
    if not start:
        return "empty"
    if start.startswith(b"{"):
        return ""
    kind = next((kind for prefix, kind in _OTHER_FORMATS.items() if start.startswith(prefix)), "")
    return f"{kind}, not a notebook" if kind else "not a notebook"


def _cell(node: dict[str, Any]) -> HandedCell:
    metadata = _field(node, "metadata", dict)
    text = re.sub(r"\r\n?", "\n", _text(node.get("source", node.get("input"))))
    attachments = {
        name: {kind: _text(data) for kind, data in forms.items() if kind in _PICTURES}
        for name, forms in _field(node, "attachments", dict).items()
        if isinstance(forms, dict)
    }
    return HandedCell(
        node.get("cell_type") == "code",
        # Prose may hold a pasted picture, which is of no use cut short.
        text[: MAX_CELL_CHARACTERS if node.get("cell_type") == "code" else None].encode(errors="replace").decode(),
        _field(node, "id", str) or _field(metadata, "id", str),  # Colab keeps the id in the metadata
        _field(_field(metadata, "nbgrader", dict), "grade_id", str),
        tuple(map(str, _field(metadata, "tags", list))),
        attachments,
    )


def _field(mapping: Any, name: str, kind: type) -> Any:
    """The field, or an empty value if it is missing or of another type."""
    value = mapping.get(name) if isinstance(mapping, dict) else None
    return value if isinstance(value, kind) else kind()


def _text(source: Any) -> str:
    return "".join(map(str, source)) if isinstance(source, list) else source if isinstance(source, str) else ""

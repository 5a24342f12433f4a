"""The command line. Each command imports what it needs when it runs, so that the others start quickly."""

import io
import sys

from grader.cli import authors, instructors, students  # noqa: F401 (each adds its commands)
from grader.cli.common import app
from grader.errors import RlbookError

GRADING = (
    "charset_normalizer",
    "filelock",
    "nbconvert",
    "nbgrader",
    "py_landlock",
    "pyseccomp",
    "rapidfuzz",
    "sqlalchemy",
)
EXTRAS = {"jupyterlab": "lab", **dict.fromkeys(GRADING, "grade")}


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a Windows pipe has no ✓
    # jsonschema spends 0.7 s building this optional grammar for a format that no notebook uses.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    try:
        app()
    except RlbookError as error:
        sys.exit(f"rlbook: {error}")
    except ModuleNotFoundError as error:
        if (extra := EXTRAS.get((error.name or "").split(".")[0])) is None:
            raise
        from grader.content import install_command

        sys.exit(f"rlbook: This command needs {error.name}. Install it with: {install_command(extra)}")
    except OSError as error:
        sys.exit(f"rlbook: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")

"""An IPython shell that treats a cell as a Jupyter kernel would, and keeps its output in a list."""

import ast
import base64
import io
import re
import subprocess
import sys
import traceback
from collections.abc import Callable
from types import ModuleType
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.text import LSString, SList
from traitlets import Type
from traitlets.config import Config

from grader.sandbox.messages import Outcome, Output, Step
from grader.source.names import parse
from rlbook_helpers.checks.exercises import Collector, Exercises

MAX_OUTPUTS = 200
MAX_PICTURE_BYTES = 2 * 2**20
INSTALLERS = ("pip", "conda", "mamba", "micromamba", "uv")
_INSTALLS = re.compile(rf"\b({'|'.join(INSTALLERS)}|pip3|apt|apt-get|brew|npm|wget|curl|git +clone)\b")


class Transcript:
    """What one cell has shown so far, up to a limit."""

    def __init__(self, room: int) -> None:
        self.outputs: list[Output] = []
        self.notes: list[str] = []
        self.error = self.value = ""
        self._room, self._picture_room = room, MAX_PICTURE_BYTES

    def add(self, kind: str, text: str, png: str = "") -> None:
        if kind == "error":
            self.outputs += [Output(kind, text[-3000:])] if len(self.outputs) < 2 * MAX_OUTPUTS else []
        elif self._room > 0 and len(self.outputs) < MAX_OUTPUTS:
            self._room -= len(text)
            self._picture_room -= len(png)
            if self._room <= 0:
                text = text[: len(text) + self._room] + "\n[the rest of this cell's output is cut]\n"
            if kind in ("stdout", "stderr") and self.outputs and self.outputs[-1].kind == kind:
                text = self.outputs.pop().text + text
            self.outputs.append(Output(kind, text, png if self._picture_room >= 0 else ""))

    def show(self, kind: str, data: dict[str, Any]) -> None:
        png = data.get("image/png", "")
        png = base64.b64encode(png).decode() if isinstance(png, bytes) else "".join(png.split())
        self.add(kind, str(data.get("text/plain", "")), png)


class _Stream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, shell: "Shell", kind: str) -> None:
        self._shell, self._kind = shell, kind

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        if text:
            self._shell.transcript.add(self._kind, text)
        return len(text)


class _Publisher(DisplayPublisher):
    shell: "Shell"

    def publish(self, data: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        self.shell.transcript.show("display", data)

    def clear_output(self, wait: bool = False) -> None:
        self.shell.transcript.outputs.clear()


class _ResultHook(DisplayHook):
    shell: Any

    def quiet(self) -> bool:
        return re.search(r"^[^#\n]*; *(#.*)?\s*\Z", self.shell.current.code, re.MULTILINE) is not None

    def write_output_prompt(self) -> None:
        """A notebook shows no "Out[1]:" in a cell's text."""

    def write_format_data(self, format_dict: dict[str, Any], md_dict: Any = None) -> None:
        self.shell.transcript.value = self.shell.transcript.value or str(format_dict.get("text/plain", ""))
        self.shell.transcript.show("result", format_dict)


class Shell(InteractiveShell):
    """Made once, before any fork. `run_step` runs one cell."""

    display_pub_class = Type(_Publisher)
    displayhook_class = Type(_ResultHook)

    transcript = Transcript(0)
    current = Step("", 0)
    pictures = True
    _announce: Callable[[int], None] | None = None

    @classmethod
    def start(cls) -> "Shell":
        shell = cls.instance(config=Config(HistoryManager={"enabled": False}))
        for name in INSTALLERS:
            shell.register_magic_function(lambda line, name=name: shell.system(f"{name} {line}"), "line", name)
        return shell

    def capture(self) -> None:
        """Send all output to the transcript, as plain text and, if `pictures` is set, as PNG."""
        sys.stdout, sys.stderr = _Stream(self, "stdout"), _Stream(self, "stderr")
        formatter: Any = self.display_formatter
        format_as = formatter.format
        formatter.format = lambda shown, **_: format_as(shown, include=["text/plain"] + ["image/png"] * self.pictures)

    def run_step(self, step: Step, room: int, announce: Callable[[int], None]) -> Outcome:
        """`announce` is told the number of each statement of the student's that may not come back."""
        self.transcript, self.current = Transcript(room), step
        self._announce = announce if step.own else None
        Exercises.collector = collector = Collector(step.oversample)
        before = {} if step.guards is None else dict(self.user_ns)
        result = self.run_cell(step.code)
        if step.guards is not None:
            self._give_back(before, step.guards)
        said = self.transcript
        error = said.error or (
            "" if result.success else type(result.error_before_exec or result.error_in_exec).__name__
        )
        attempt = collector.attempts[-1] if collector.attempts else None
        return Outcome(tuple(said.outputs), error, said.value, attempt, tuple(said.notes))

    def _give_back(self, before: dict[str, Any], built_in: list[str]) -> None:
        """Scratch work such as `sum = 0` or `mean = mean(xs)` must not cost the answers below it."""

        def is_tool(value: object) -> bool:
            return callable(value) or isinstance(value, ModuleType | Exercises)

        now = self.user_ns
        lost = [
            name for name, value in before.items() if is_tool(value) and name[0] != "_" and not is_tool(now.get(name))
        ]
        hidden = [name for name in built_in if name in now and name not in before and not is_tool(now[name])]
        now.update({name: before[name] for name in lost})
        for name in hidden:
            del now[name]
        if lost or hidden:
            self.transcript.notes.append(
                f"An added cell took these names, and they were given back: {', '.join(lost + hidden)}."
            )

    def reset(self, *args: Any, **kwargs: Any) -> None:
        """`%reset` would cost every answer above it."""

    def transform_cell(self, raw_cell: str) -> str:
        # The search for magics costs more than most cells take to run. A single word may be one, such as `pwd`.
        if "\n" in raw_cell.strip() and not re.search(r"^\s*[%!]|= *[%!]", raw_cell, re.MULTILINE) and parse(raw_cell):
            return raw_cell + "\n"
        return super().transform_cell(raw_cell)

    def should_run_async(self, raw_cell: str, **kwargs: Any) -> bool:
        return ("await" in raw_cell or "async" in raw_cell) and super().should_run_async(raw_cell, **kwargs)

    async def run_ast_nodes(self, nodelist: list[ast.stmt], cell_name: str, *args: Any, **kwargs: Any) -> Any:
        announce, self._announce = self._announce, None  # a magic such as %%capture runs a cell within the cell
        if announce is None:
            return await super().run_ast_nodes(nodelist, cell_name, *args, **kwargs)
        failed = False
        for number, node in enumerate(nodelist):
            if number in self.current.skip:
                continue
            if not isinstance(node, ast.FunctionDef) or node.decorator_list:
                announce(number)
            shown = kwargs["interactivity"] if node is nodelist[-1] else "none"
            failed |= bool(await super().run_ast_nodes([node], cell_name, **{**kwargs, "interactivity": shown}))
            if self.transcript.error == "MemoryError":
                break
        return failed

    def run_cell_magic(self, magic_name: str, line: str, cell: str) -> Any:
        timed = magic_name in ("time", "timeit", "prun", "capture")
        if self.current.own and (timed or self.find_cell_magic(magic_name) is None):
            self.transcript.notes.append(f"The cell ran without its %%{magic_name} line.")
            self._announce = lambda number: None
            self.run_cell(cell)
            return None
        return super().run_cell_magic(magic_name, line, cell)

    def showtraceback(self, *args: Any, **kwargs: Any) -> None:
        error = sys.exception()
        if error is None:
            return
        frames = traceback.extract_tb(error.__traceback__)
        lines = [
            f"line {frame.lineno}{'' if frame.name.startswith('<') else f', in {frame.name}'}:  {frame.line}\n"
            for frame in frames
            if frame.filename.startswith("<ipython-input")
        ]
        name = type(error).__name__
        if not self.transcript.error or isinstance(error, MemoryError):
            self.transcript.error = "MemoryError" if isinstance(error, MemoryError) else name
        message = f"{name}: {str(error)[:1000]}"
        if isinstance(error, SyntaxError):
            message = f"line {error.lineno}:  {(error.text or '').strip()}\n{name}: {error.msg}"
        self.transcript.add("error", "".join(lines[-6:]) + message)

    showsyntaxerror = showindentationerror = showtraceback

    def system(self, cmd: str) -> None:
        print(self._command(cmd), end="")

    def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> Any:
        text = self._command(cmd)
        return SList(text.splitlines()) if split else LSString(text)

    def _command(self, command: str) -> str:
        if _INSTALLS.search(command):
            self.transcript.notes.append(
                f"Nothing is installed or fetched while grading, so this was skipped: {command}"
            )
            return ""
        options: Any = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "errors": "replace"}
        return subprocess.run(self.var_expand(command, depth=2), shell=True, check=False, **options).stdout

    def enable_gui(self, gui: Any = None) -> None:
        """There is no event loop to start."""

    def enable_matplotlib(self, gui: Any = None) -> Any:
        return super().enable_matplotlib("inline")

    def ask_exit(self) -> None:
        """`exit()` in a cell must not cost the cells below it."""

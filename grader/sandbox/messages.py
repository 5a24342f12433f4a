"""What the grader and a worker say to each other: one line of JSON each way for a cell."""

import dataclasses
import json
import re
from dataclasses import dataclass
from typing import IO, Any

from rlbook_helpers.checks.attempt import Attempt, Failure
from rlbook_helpers.checks.values import Case, to_plain

MAX_REPLY_BYTES = 8 * 2**20
STOPPED = "Stopped"
OUTPUT_KINDS = ("stdout", "stderr", "display", "result", "error")


@dataclass(frozen=True)
class Step:
    """A cell to run."""

    code: str
    seconds: float
    own: bool = False  # the student wrote it: a statement that fails does not stop the next
    keeps: bool = True  # later cells need its effects, so it runs again if the worker has to be replaced
    guards: list[str] | None = None  # of an added cell: it may not turn a function, or these built-in ones, into data
    skip: tuple[int, ...] = ()  # top-level statements to leave out
    oversample: int = 1  # multiplies the draws of random cases, for recording a key


@dataclass(frozen=True)
class Output:
    kind: str
    text: str
    png: str = ""


@dataclass(frozen=True)
class Outcome:
    """What came of a step. All but `stopped` is the worker's word, and a student may have forged it."""

    outputs: tuple[Output, ...] = ()
    error: str = ""  # the name of the first exception
    value: str = ""  # the last expression, as text
    attempt: Attempt | None = None
    notes: tuple[str, ...] = ()
    stopped: str = ""  # why the grader ended it, as in "ran for more than 5 s"

    @property
    def error_text(self) -> str:
        """The last line of the first traceback."""
        return next((output.text.split("\n")[-1] for output in self.outputs if output.kind == "error"), self.error)

    def as_attempt(self) -> Attempt:
        """What a check reported, or a failure that says why it reported nothing."""
        if self.stopped:
            return Attempt(failure=Failure(STOPPED, f"Your code {self.stopped}, and was stopped."))
        return self.attempt or Attempt(failure=Failure("NotRun", f"The check could not run. {self.error_text}".strip()))


def send(channel: IO[bytes], message: Any) -> None:
    channel.write(json.dumps(message, default=vars).encode() + b"\n")
    channel.flush()


def read_outcome(reply: dict[str, Any]) -> Outcome:
    """Trusts nothing in `reply`. Raises TypeError, ValueError or KeyError if it is not an outcome."""
    outputs = tuple(_all_text(Output, fields) for fields in reply["outputs"])
    if not all(output.kind in OUTPUT_KINDS and re.fullmatch(r"[A-Za-z0-9+/=]*", output.png) for output in outputs):
        raise ValueError("not an output")
    attempt = None
    if (fields := reply["attempt"]) is not None:
        cases = tuple(dataclasses.replace(Case(**case), name=str(case["name"])) for case in fields["cases"])
        cases = tuple(dataclasses.replace(case, value=to_plain(case.value)) for case in cases)
        failure = None if fields["failure"] is None else _all_text(Failure, fields["failure"])
        attempt = Attempt(cases, failure, str(fields["printed"])[:2000])
    notes = tuple(str(note)[:200] for note in reply["notes"][:5])
    return Outcome(outputs, str(reply["error"])[:100], str(reply["value"])[:100], attempt, notes)


def _all_text(record: type, fields: dict[str, Any]) -> Any:
    if not isinstance(fields, dict) or not all(isinstance(value, str) for value in fields.values()):
        raise TypeError("not text")
    return record(**fields)

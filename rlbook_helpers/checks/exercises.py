"""The `exercises` object that every notebook makes in its set-up cell."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from types import CodeType, FunctionType
from typing import Any, ClassVar

import numpy as np

from rlbook_helpers.checks import text
from rlbook_helpers.checks.attempt import Attempt, attempt
from rlbook_helpers.checks.key import Key, load_key
from rlbook_helpers.checks.verdict import Verdict, judge

Cases = Callable[..., None]


class Unfinished(Exception):
    """Stops a cell with one line and no traceback."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


@dataclass
class Collector:
    """Takes attempts unjudged, for a build or a grader that judges them in another process."""

    oversample: int = 1
    attempts: list[Attempt] = field(default_factory=list)


class Exercises:
    """Runs a chapter's checks and keeps its score."""

    collector: ClassVar[Collector | None] = None

    def __init__(self, key: str) -> None:
        self._key = load_key(key)
        self._hidden_key: Key = {}
        self._checks: dict[str, Cases] = {}
        self._answers = {name for exercise in self._key.values() for name in exercise.defines}

    def check(self, name: str) -> Callable[[Cases], None]:
        """Run the function below this decorator at once, and say how the exercise did."""

        def run(cases: Cases) -> None:
            self._checks[name] = cases
            if self._collected(cases):
                return
            verdict = self._judge(name)
            print(text.explain(verdict))
            if not verdict.passed and not verdict.waiting_for:
                for label in self._faults_behind(name):
                    print(f"\n  This calls {label}, which does not pass. Mend that first: it may be the only fault.")
            # nbgrader takes points off only for an error. A student's "Run All" should go on.
            if not verdict.passed and os.environ.get("NBGRADER_EXECUTION"):
                raise Unfinished(f"{verdict.exercise.label} does not pass.")

        return run

    def hidden_key(self, key: str) -> None:
        """Give nbgrader's own autograder the key to the hidden cases that follow."""
        self._hidden_key = load_key(key)

    def hidden(self, name: str, *, seed: int) -> Callable[[Cases], None]:
        """Like `check`, on inputs drawn from `seed`, and showing nothing but the outcome."""

        def run(cases: Cases) -> None:
            rng = np.random.default_rng(seed)
            if self._collected(cases, rng):
                return
            if not judge(self._hidden_key, name, attempt(cases, rng, answers=self._answers)).passed:
                raise Unfinished(f"{self._key[name].label} does not pass the hidden cases.")

        return run

    def require(self, *names: str) -> None:
        """Stop if one of these exercises is still to do, and warn if one is wrong."""
        for name in names:
            label = self._key[name].label
            if name not in self._checks:
                raise Unfinished(f"This cell needs {label}. Run its answer cell and its check first.")
            verdict = self._judge(name)
            if verdict.waiting_for:
                raise Unfinished(f"This cell needs {verdict.waiting_for.label}, which is not finished yet.")
            if not verdict.passed:
                print(f"Careful: {label} does not pass its check, so what follows may mislead you.")

    def score(self) -> None:
        """Check every exercise again as it stands now, and print the score."""
        print(text.score_table(self._key, {name: self._judge(name) for name in self._checks}))

    def _faults_behind(self, name: str) -> list[str]:
        called = _names_reached(self._checks[name])
        others = [other for other in self._checks if other != name and called.intersection(self._key[other].defines)]
        return [self._key[other].label for other in others if not self._judge(other).passed]

    def _judge(self, name: str) -> Verdict:
        return judge(self._key, name, attempt(self._checks[name], answers=self._answers))

    def _collected(self, cases: Cases, *args: Any) -> bool:
        collector = Exercises.collector
        if collector is not None:
            collector.attempts.append(attempt(cases, *args, answers=self._answers, oversample=collector.oversample))
        return collector is not None


def _names_reached(function: Cases) -> set[str]:
    """The global names that a function uses, directly or through the notebook's other functions."""
    found: set[str] = set()
    todo = [function.__code__]
    while todo:
        code = todo.pop()
        todo += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
        for name in set(code.co_names) - found:
            found.add(name)
            value = function.__globals__.get(name)
            if isinstance(value, FunctionType) and value.__globals__ is function.__globals__:
                todo.append(value.__code__)
    return found

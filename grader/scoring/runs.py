"""Run one notebook of one student, up to three times, each time in a new worker.

1. The shown run has the visible parts only. It is the only one whose output is kept, and it holds no secret.
2. The hidden run has the hidden parts, each in its own place.
3. The retry has reference answers in place of earlier ones, for the failed exercises that call them.
"""

import builtins
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from grader.notebook.template import Cell, Role, Template
from grader.sandbox.launch import Launcher
from grader.sandbox.limits import Limits
from grader.sandbox.messages import Outcome, Step
from grader.sandbox.session import LAST_RESORT_SECONDS, Allowance, Session
from grader.source.names import names_in, reachable
from grader.submission.match import is_untouched
from grader.submission.plan import Plan
from grader.submission.slot import Slot
from rlbook_helpers.checks.verdict import Verdict, judge


@dataclass(frozen=True)
class Retry:
    """A second chance for an exercise, with the reference answers of `replaced` in place. `faulty` had failed."""

    replaced: list[str]
    faulty: list[str]
    passed: bool
    mistake: str


@dataclass
class Runs:
    """`tests` holds the outcome that scores each plain test, and `visible`, `hidden` and `retries` go by exercise."""

    template: Template
    plan: Plan
    shown: dict[Slot, Outcome] = field(default_factory=dict)
    tests: dict[Cell, Outcome] = field(default_factory=dict)
    visible: dict[str, Verdict] = field(default_factory=dict)
    hidden: dict[str, Verdict] = field(default_factory=dict)
    retries: dict[str, Retry] = field(default_factory=dict)

    def passed(self, exercise: str) -> bool:
        if exercise in self.retries:
            return self.retries[exercise].passed
        hidden = self.hidden.get(exercise)
        return self.visible[exercise].passed and (
            hidden.passed if hidden else not self.template.checks[exercise].hidden
        )


class Runner:
    """`run` may be called once."""

    def __init__(self, template: Template, plan: Plan, files: Mapping[str, Path], launcher: Launcher, limits: Limits):
        self._runs, self._files, self._launcher, self._limits = Runs(template, plan), files, launcher, limits
        self._allowance = Allowance(limits)
        self._steps: dict[Slot, Step] = {}  # the cells that later ones build on, as the shown run ran them

    def run(self, *, strict: bool) -> Runs:
        self._shown_run()
        self._hidden_run()
        if not strict:
            self._retry()
        return self._runs

    def _shown_run(self) -> None:
        runs, spare, on_added = self._runs, self._limits.added_seconds, 0.0
        with self._session(shown=True) as session:
            for slot in runs.plan.slots:
                step = self._step(slot, spare)
                if step is None or (slot.cell is None and on_added > self._limits.submission_seconds):
                    continue
                before = self._allowance.used
                outcome = runs.shown[slot] = session.run(step)
                on_added += 0 if slot.cell else self._allowance.used - before
                if slot.cell is None and not (slot.copy_of or slot.computes):
                    spare -= self._allowance.used - before
                    self._allowance.used = before  # added cells have their own budget, and take none of the answers'
                if slot.cell and slot.cell.role is Role.CHECK:
                    runs.visible[slot.cell.exercise] = judge(
                        runs.template.key, slot.cell.exercise, outcome.as_attempt()
                    )
                elif step.own or not outcome.stopped:
                    self._steps[slot] = step
                if slot.cell and slot.cell.role is Role.TEST:
                    runs.tests[slot.cell] = outcome

    def _step(self, slot: Slot, spare: float) -> Step | None:
        role, limits = slot.cell and slot.cell.role, self._limits
        if not slot.runs:
            return None
        if role is Role.CHECK:
            return Step(slot.text, limits.check_seconds, keeps=False)
        if role:
            return Step(slot.text, limits.cell_seconds, own=role not in (Role.GIVEN, Role.TEST))
        seconds = limits.cell_seconds if slot.copy_of or slot.computes else spare
        seconds = max(seconds, LAST_RESORT_SECONDS) if slot.needed else seconds
        if seconds <= 0 or not slot.text.strip():
            return None
        return Step(slot.text, seconds, own=True, guards=None if slot.copy_of else self._built_ins_called)

    @cached_property
    def _built_ins_called(self) -> list[str]:
        code = "".join(slot.text + slot.cell.full for slot in self._runs.plan.slots if slot.cell and slot.is_code)
        called, annotations = re.findall(r"(?<![\w.])([a-z]+)\(", code), re.findall(r"(?:->|:) ([a-z]+)\[", code)
        return sorted({*called, *annotations} & vars(builtins).keys())

    def _hidden_run(self) -> None:
        runs = self._runs
        checks = [cell for name, cell in runs.template.checks.items() if cell.hidden and runs.visible[name].passed]
        tests = [cell for cell, outcome in runs.tests.items() if not outcome.stopped]
        # A hidden region may set something up for a later test, so one such region sends all the tests here.
        tests = tests if any(cell.full != cell.released for cell in tests) else []
        if not checks and not tests:
            return
        with self._session(shown=False) as session:
            for cell in self._walk(session, [*checks, *tests]):
                if cell.role is Role.TEST:
                    runs.tests[cell] = session.run(Step(cell.full, self._limits.cell_seconds))
                else:
                    runs.hidden[cell.exercise] = self._check(session, cell, hidden=True)

    def _retry(self) -> None:
        runs, template = self._runs, self._runs.template
        calls = self._calls()
        if not calls:
            return
        with self._session(shown=False) as session:
            for cell in self._walk(session, [template.checks[name] for name in calls]):
                # Only earlier answers enter the worker, and only after their own verdicts are final.
                replaced = calls[cell.exercise]
                for name in replaced:
                    session.run(Step(template.answers[name].full, self._limits.cell_seconds))
                verdict = self._check(session, cell, hidden=False)
                passed = verdict.passed and (not cell.hidden or self._check(session, cell, hidden=True).passed)
                faulty, why = (
                    [name for name in replaced if not runs.passed(name)],
                    verdict.mistake and verdict.mistake.why,
                )
                runs.retries[cell.exercise] = Retry(replaced, faulty, passed, why or "")

    def _calls(self) -> dict[str, list[str]]:
        """For each exercise that deserves a retry, the earlier ones that it calls or that their references call.

        One that passed may still be the cause, as when it returns a list where an array was asked for.
        """
        runs, answers = self._runs, self._runs.template.answers
        owners = [(slot.cell or slot.copy_of, slot.text) for slot in self._steps]
        attempted = {cell.grade_id for cell, text in owners if cell and not is_untouched(cell, text)}
        calls, earlier = {}, list[str]()
        for name, check in runs.template.checks.items():
            verdict = runs.visible[name]
            own_slip = verdict.mistake is not None and verdict.exactly
            if name in attempted and not runs.passed(name) and not (own_slip and all(map(runs.passed, earlier))):
                used = reachable(check.names.uses, [names_in(step.code) for step in self._steps.values()])
                called = [other for other in earlier if used & answers[other].names.defines]
                if called and not (own_slip and all(map(runs.passed, called))):
                    behind = reachable(
                        {n for other in called for n in answers[other].names.defines},
                        [answers[other].names for other in earlier],
                    )
                    calls[name] = [other for other in earlier if behind & answers[other].names.defines]
            earlier.append(name)
        return calls

    def _walk(self, session: Session, stops: list[Cell]) -> Iterator[Cell]:
        """Run the notebook down to the last of `stops`, and leave each of those to the caller."""
        left = set(stops)
        for slot in self._runs.plan.slots:
            if not left:
                return
            if slot.cell and slot.cell in left:
                left.remove(slot.cell)
                yield slot.cell
            elif slot in self._steps:
                session.run(self._steps[slot])

    def _check(self, session: Session, cell: Cell, *, hidden: bool) -> Verdict:
        outcome = session.run(Step(cell.hidden if hidden else cell.released, self._limits.check_seconds, keeps=False))
        return judge(cell.hidden_key if hidden else self._runs.template.key, cell.exercise, outcome.as_attempt())

    def _session(self, *, shown: bool) -> Session:
        return Session(self._launcher, self._allowance, self._files, shown=shown)

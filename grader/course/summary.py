"""What `rlbook grade` tells the instructor when it has finished."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

BANDS = 5
DETAILED = 5  # past this many students with one kind of repair, only their names are listed


@dataclass(frozen=True)
class Line:
    """One student. `score` is None if nothing could be graded."""

    student: str
    score: float | None
    problems: list[str] = field(default_factory=list)
    repairs: list[str] = field(default_factory=list)
    to_mark: int = 0
    penalised: bool = False
    fresh: bool = False


@dataclass(frozen=True)
class Summary:
    assignment: str
    possible: float
    lines: list[Line]
    warnings: list[str]

    def paragraphs(self) -> Iterator[str]:
        scores = [line.score for line in self.lines if line.score is not None]
        fresh, failed = sum(line.fresh for line in self.lines), len(self.lines) - len(scores)
        yield f"{self.assignment}: {fresh} graded, {len(scores) - fresh} unchanged, {failed} could not be graded."
        if scores:
            spread = f"lowest {min(scores):g}, median {statistics.median(scores):g}, highest {max(scores):g}"
            yield f"Out of {self.possible:g} points: mean {statistics.mean(scores):.1f}, {spread}."
            yield from self._histogram(scores)
        if late := sum(line.penalised for line in self.lines):
            yield f"{late} lost points for being late."
        repaired: dict[str, list[str]] = defaultdict(list)
        for line in self.lines:
            for what, _, detail in (repair.removesuffix(".").partition(": ") for repair in line.repairs if line.fresh):
                repaired[what].append(f"{line.student} ({detail})" if detail else line.student)
        if repaired:
            yield from ("", "Put right, as their feedback also says:")
        for what, students in sorted(repaired.items(), key=lambda pair: len(pair[1])):
            names = students if len(students) <= DETAILED else [student.partition(" (")[0] for student in students]
            yield f"  {what}: {', '.join(dict.fromkeys(names))}"
        needs = [f"  {warning}" for warning in self.warnings]
        needs += [f"  {line.student}: {problem}" for line in self.lines for problem in line.problems]
        if to_mark := sum(line.to_mark for line in self.lines):
            needs.append(f"  Answers waiting to be marked in formgrader: {to_mark}.")
        if needs:
            yield from ("", "These need a person:", *needs)

    def _histogram(self, scores: list[float]) -> Iterator[str]:
        bands = [min(int(BANDS * score / (self.possible or 1)), BANDS - 1) for score in scores]
        tallest = max(map(bands.count, range(BANDS))) or 1
        for band in reversed(range(BANDS)):
            count = bands.count(band)
            bar = "█" * math.ceil(30 * count / tallest)
            yield f"  {100 * band // BANDS:3}–{100 * (band + 1) // BANDS:3}% {count:4} {bar}".rstrip()

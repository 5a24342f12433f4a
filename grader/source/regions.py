"""The marked regions of a cell: solutions, hidden tests and mark schemes, as nbgrader reads them."""

from dataclasses import dataclass

SOLUTION, HIDDEN, RUBRIC = "SOLUTION", "HIDDEN TESTS", "MARK SCHEME"


class RegionError(ValueError):
    """Markers that do not pair up. `line` counts from 0 within the cell."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


@dataclass(frozen=True)
class Markers:
    """A line that holds `begin` opens a region, and one that holds `end` closes it."""

    begin: str
    end: str

    @classmethod
    def of(cls, kind: str) -> "Markers":
        return cls(f"BEGIN {kind}", f"END {kind}")

    def spans(self, text: str) -> list[tuple[int, int]]:
        """The numbers of the lines that open and close each region."""
        spans, start = [], None
        for number, line in enumerate(text.split("\n")):
            if self.begin in line:
                if start is not None:
                    raise RegionError(start, f"### {self.begin} is not closed before the next one. Add ### {self.end}.")
                start = number
            elif self.end in line:
                if start is None:
                    raise RegionError(number, f"### {self.end} closes nothing. Add ### {self.begin} above it.")
                spans.append((start, number))
                start = None
        if start is not None:
            raise RegionError(start, f"### {self.begin} is never closed. Add ### {self.end}.")
        return spans

    def inside(self, text: str) -> str:
        lines = text.split("\n")
        return "\n".join(line for start, end in self.spans(text) for line in lines[start + 1 : end])

    def outside(self, text: str, stub: str | None = None) -> str:
        """The text without its regions, or with an indented `stub` in the place of each."""
        lines = text.split("\n")
        for start, end in reversed(self.spans(text)):
            indent = indent_of(lines[start])
            lines[start : end + 1] = [] if stub is None else [indent + line for line in stub.split("\n")]
        return "\n".join(lines)

    def unmarked(self, text: str) -> str:
        """The text with its regions kept and their marker lines gone."""
        return "\n".join(line for line in text.split("\n") if self.begin not in line and self.end not in line)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


solution, hidden, rubric = Markers.of(SOLUTION), Markers.of(HIDDEN), Markers.of(RUBRIC)

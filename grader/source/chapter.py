"""A chapter as its author wrote it."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Part:
    """One cell of the source. `line` is that of its `# %%` marker."""

    kind: str
    name: str
    text: str
    line: int
    title: str = ""
    points: float = 0
    minutes: int = 0


@dataclass(frozen=True)
class Variant:
    """Another answer to an exercise: a mistake if `why` explains it, and otherwise a right alternative."""

    code: str
    line: int
    why: str = ""


@dataclass(frozen=True)
class Chapter:
    """`parts` leaves out the mistakes and alternatives, which `variants` lists by exercise."""

    path: Path
    parts: tuple[Part, ...]
    variants: dict[str, list[Variant]] = field(default_factory=dict)
    reveals: tuple[str, ...] = ()  # answers of earlier chapters, as "chapter.function"

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def number(self) -> int:
        return int(self.name[:2])

    def named(self, kind: str) -> dict[str, Part]:
        return {part.name: part for part in self.parts if part.kind == kind}

"""Read whose file it is, and when it was handed in, from its name in an LMS's bulk download."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath

from dateutil import parser

PATTERNS = {
    "moodle": r"(?P<name>[^/]*)_(?P<key>\d+)_assignsubmission_[a-z]+(?:_?/|_)",
    "blackboard": r"(?P<name>[^/]+)_attempt_(?P<time>\d{4}(?:-\d\d){5})(?:_|(?=\.txt$))",
    "brightspace": (
        r"(?P<key>\d+)-\d+ - (?P<name>[^/]+?) - "
        r"(?P<time>(?:(?! - )[^/])*?\d{4},? +\d\d?[_:]?\d\d(?:\s?[AaPp]\.?[Mm]\.?)?) ?(?:/|- )"
    ),
    "canvas": (
        r"(?:(?:LATE_)?(?P<anonymous>anon_[A-Za-z0-9]{5})|(?P<name>[^\W_][\w-]*?|)_(?:(?i:LATE)_)?(?P<key>\d+))_"
        r"(?:(?P<order>\d+)_|(?=(?:text|link)\.html$))"
    ),
}


@dataclass(frozen=True)
class Named:
    """`prefix` is the part of the name that the LMS added, by which it also knows feedback that is uploaded."""

    key: str
    name: str
    file: str
    prefix: str
    time: datetime | None = None  # on the LMS's clock
    order: int = 0  # rises with each upload
    late: bool = False


def recognise(paths: Sequence[str]) -> str:
    """The LMS that named most of these files, or "" for a plain folder."""
    counts = {lms: sum(_search(lms, path) is not None for path in paths) for lms in PATTERNS}
    best = max(counts, key=lambda lms: counts[lms])
    # Canvas's names are the least distinctive: "ann_2027_01_bandits.ipynb" would pass for one.
    return best if counts[best] > (len(paths) / 2 if best == "canvas" else 0) else ""


def read_names(lms: str, paths: Sequence[str], known: Collection[str]) -> dict[str, Named]:
    """Leaves out the paths that name no student. `known` are the ids of students that the course has."""
    if not lms:
        return _plain(paths, known)
    found = {path: match for path in paths if (match := _search(lms, path))}
    title = _shared_title([match["name"] for match in found.values()], known) if lms == "blackboard" else ""
    names = {}
    for path, match in found.items():
        parts, prefix = match.groupdict(), match[1]
        key, name = parts.get("key") or parts.get("anonymous") or "", parts["name"] or ""
        if lms == "blackboard":
            key, name = name.removeprefix(title), ""
        late = lms == "canvas" and re.search(r"(^|_)LATE_(anon_|\d)", prefix, re.IGNORECASE) is not None
        time = _time(lms, parts.get("time"))
        if time or not parts.get("time"):
            names[path] = Named(key, name, path[match.end() :], prefix, time, int(parts.get("order") or 0), late)
    return names


def _search(lms: str, path: str) -> re.Match[str] | None:
    return re.search(f"(?:^|/)({PATTERNS[lms]})", path)


def _time(lms: str, text: str | None) -> datetime | None:
    try:
        if text and lms == "blackboard":
            return datetime.strptime(text, "%Y-%m-%d-%H-%M-%S")
        # Brightspace writes 9:35 as 935. A month must be a word, since 01/02 could be either way round.
        if text and re.search(r"[A-Za-z]{3}", text):
            return parser.parse(re.sub(r"(\d\d?)[_:]?(\d\d)(\s?[AaPp]\.?[Mm]\.?)?$", r"\1:\2\3", text))
    except (ValueError, OverflowError):
        pass
    return None


def _shared_title(fronts: list[str], known: Collection[str]) -> str:
    """Blackboard joins the assignment's title to the username with "_", which either may also hold."""
    first = fronts[0] if fronts else ""
    titles = [first[: cut + 1] for cut, letter in enumerate(first) if letter == "_"][::-1]
    titles = [title for title in titles if all(front.startswith(title) for front in fronts)] or [""]
    return next((title for title in titles if any(front.removeprefix(title) in known for front in fronts)), titles[0])


def _plain(paths: Sequence[str], known: Collection[str]) -> dict[str, Named]:
    parts = {path: PurePosixPath(path).parts for path in paths}
    # A zip often holds one folder with the class inside. One student's folder holds no second student.
    while parts and len({p[0] for p in parts.values()}) == 1 and all(len(p) > 1 for p in parts.values()):
        inside = {
            PurePosixPath(p[1]).stem for p in parts.values() if len(p) > 2 or p[1].lower().endswith((".ipynb", ".zip"))
        }
        if next(iter(parts.values()))[0] in known or (
            len(inside) < 2 and not inside & set(known) and all(len(p) == 2 for p in parts.values())
        ):
            break
        parts = {path: p[1:] for path, p in parts.items()}
    names = {}
    for path, (first, *rest) in parts.items():
        student = first if rest else re.sub(r"\.(ipynb(\.\w+)?|zip)$", "", first, flags=re.IGNORECASE)
        if (rest or student != first) and first not in ("..", "/"):
            names[path] = Named(student, student, "/".join(rest) or first, f"{student}/")
    return names

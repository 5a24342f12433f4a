"""Read a roster or a gradebook as spreadsheets save it, and write it back with only some cells changed."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from grader.errors import RlbookError
from grader.sandbox.limits import MB

MAX_MB, MAX_TITLE_ROWS = 20, 20


@dataclass
class Row:
    line: int
    cells: list[str]
    raw: str  # as it stood in the file, until a cell is changed

    def __getitem__(self, column: int | None) -> str:
        return self.cells[column].strip() if column is not None and column < len(self.cells) else ""


@dataclass
class Table:
    """Title rows and empty rows are left out, since no LMS takes them back."""

    path: Path
    header: Row
    rows: list[Row]
    delimiter: str
    encoding: str

    def column(self, *names: str) -> int | None:
        """The first of `names` that heads a column, whatever its case, spacing or punctuation."""
        headings = [squash(heading) for heading in self.header.cells]
        for name in map(squash, names):
            if headings.count(name) > 1:
                raise RlbookError(
                    f"{self.path} has two columns called {self.header[headings.index(name)]}. Remove one."
                )
            if name in headings:
                return headings.index(name)
        return None

    def number(self, value: float) -> str:
        """With a decimal comma if the file uses them, or has no decimals and uses semicolons."""
        marks = (re.fullmatch(r"\d+([.,])\d+", cell.strip()) for row in self.rows[:50] for cell in row.cells)
        mark = next((found[1] for found in marks if found), "," if self.delimiter == ";" else ".")
        return number(value).replace(".", mark)

    def set(self, row: Row, column: int, text: str) -> None:
        row.cells += [""] * (column + 1 - len(row.cells))
        row.cells[column] = text
        all_quoted = self.header.raw.count('"') >= 2 * len(self.header.cells)
        ending = self.header.raw[len(self.header.raw.rstrip("\r\n")) :]
        quoting = csv.QUOTE_ALL if all_quoted else csv.QUOTE_MINIMAL
        row.raw = _csv([row.cells], delimiter=self.delimiter, quoting=quoting).removesuffix("\r\n") + ending

    def to_bytes(self) -> bytes:
        return "".join(row.raw for row in (self.header, *self.rows)).encode(self.encoding)


def read_table(path: Path, is_header: Callable[[Sequence[str], Sequence[str]], bool], wanted: str) -> Table:
    """`is_header` is given a row and the next one. `wanted` describes the header, for when there is none."""
    if path.stat().st_size > MAX_MB * MB:
        raise RlbookError(f"{path} is larger than {MAX_MB} MB, which no roster or gradebook is.")
    data = path.read_bytes()
    if data.startswith((b"PK", b"\xd0\xcf")):
        raise RlbookError(f"{path} is a spreadsheet's own format. Save it as CSV.")
    decoded = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if decoded is None:
        raise RlbookError(f"{path} is not text. Save it as CSV in UTF-8.")
    encoding = "utf_8_sig" if decoded.bom and decoded.encoding == "utf_8" else decoded.encoding
    found = []
    for delimiter in ",;\t|":
        rows = _rows(path, str(decoded), delimiter)
        for number, row in enumerate(rows[:MAX_TITLE_ROWS]):
            below = rows[number + 1].cells if number + 1 < len(rows) else []
            if is_header(row.cells, below) and not re.search(r"[;\t]", row[0]):
                found.append(Table(path, row, rows[number + 1 :], delimiter, encoding))
    if not found:
        raise RlbookError(f"{path} has no header row with {wanted}.")
    # With the wrong separator, a later row such as Canvas's "Student, Test" can pass for the header.
    table = min(found, key=lambda table: (table.header.line, -len(table.header.cells)))
    for row in table.rows:
        if any(map(str.strip, row.cells[len(table.header.cells) :])):
            raise RlbookError(f"{path}:{row.line}: this row has more cells than the header. Quote its commas.")
    return table


def _rows(path: Path, text: str, delimiter: str) -> list[Row]:
    lines = io.StringIO(text, newline="").readlines()
    reader, rows, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [], 0
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                rows.append(Row(start + 1, cells, "".join(lines[start : reader.line_num])))
            start = reader.line_num
    except csv.Error as error:
        raise RlbookError(f"{path}:{start + 1}: {error}. Is a quotation mark left open?") from error
    return rows


def new_csv(rows: Iterable[Sequence[str | float | None]]) -> bytes:
    """None is a blank. Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def cell(value: str | float | None) -> str:
        if isinstance(value, str):
            return f"'{value}" if re.match(r"\s*[=+@]|\s*-.|[\t\r]", value) else value
        return "" if value is None else number(value)

    return _csv([list(map(cell, row)) for row in rows]).encode("utf-8-sig")


def number(value: float) -> str:
    return f"{value:.4f}".rstrip("0").rstrip(".")


def squash(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()


def _csv(rows: list[list[str]], **dialect: object) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)  # type: ignore[arg-type]
    return buffer.getvalue()

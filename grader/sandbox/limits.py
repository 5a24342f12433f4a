"""How much a submission may use."""

from dataclasses import dataclass

MB = 2**20


@dataclass(frozen=True)
class Limits:
    """Seconds count processor time and sleep, but not time spent waiting for a busy processor."""

    cell_seconds: float = 30  # an answer, a given cell or a plain test
    check_seconds: float = 5  # the visible or the hidden part of a chapter's check
    added_seconds: float = 3  # shared by all added cells that no answer uses
    submission_seconds: float = 120  # once these are spent, each further cell gets one second
    memory_mb: float = 2048  # above what the libraries already map
    disk_mb: float = 256  # written to the scratch folder
    tasks: int = 64  # processes and threads alive at once
    output_characters: int = 20_000  # of text a cell; the rest is cut
    file_mb: float = 50  # a notebook that is handed in
    folder_mb: float = 200  # all that one student hands in
    cells: int = 2000  # in a notebook that is handed in

"""The checks that follow each exercise: what they record, how it is judged, and how a student is told."""

from rlbook_helpers.checks.exercises import Exercises

__all__ = ["Exercises"]

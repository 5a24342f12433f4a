"""Stage 5: turn runs into points, outside the process that ran the student's code."""

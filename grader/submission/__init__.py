"""Stage 3: find what a student handed in, and line it up with the assignment."""

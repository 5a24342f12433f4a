"""Stage 1: read a chapter from its one source file."""

"""Stage 2: make a chapter into notebooks, with recorded and proven answer keys."""

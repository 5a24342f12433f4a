"""Stage 4: run cells in another process, confined and within limits."""

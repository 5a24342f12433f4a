"""The `rlbook` command: builds the notebooks, and runs and scores what students hand in."""

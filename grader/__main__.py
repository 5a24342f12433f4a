"""`python -m grader` is the `rlbook` command."""

from grader.cli import main

main()

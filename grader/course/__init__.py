"""The instructor's commands, which join the stages up."""

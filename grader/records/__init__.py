"""Stage 6: write the gradebook, the graded notebooks and the feedback pages."""

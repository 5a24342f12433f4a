"""Copies of the course that leave the instructor's machine: handouts and Gradescope's autograder."""

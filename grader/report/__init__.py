"""The page about a whole class."""

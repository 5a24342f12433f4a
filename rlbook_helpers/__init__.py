"""What the course's notebooks import: environments, tile coding, checks, plots and widgets."""

"""Parameters: what a cell declares, what typed text means, and the code that overrides a default."""

"""What a step's result depends on, and whether all of that is unchanged."""

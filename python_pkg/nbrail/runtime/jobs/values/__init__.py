"""Python values, column types, and whether the one fits the other exactly."""

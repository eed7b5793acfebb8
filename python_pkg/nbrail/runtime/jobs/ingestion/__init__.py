"""From what a job sends to rows in a table."""

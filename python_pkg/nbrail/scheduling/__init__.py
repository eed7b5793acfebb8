"""What starts runs by itself, and what it runs: schedules, deployments and notifications."""

"""Jupyter Scheduler's jobs and definitions: runs and schedules that work in a staged copy of their notebook."""

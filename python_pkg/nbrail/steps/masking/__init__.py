"""Keeps secrets out of logs, outputs, errors and records."""

"""Interprets the events that `nbrail.runtime.tracing` records inside a step's processes."""

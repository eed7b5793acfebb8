"""Pipelines in the terms of other systems."""

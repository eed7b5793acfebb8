"""Whole-command timings against other tools. See docs/benchmarks.md."""

"""Turns a request into a plan, drives the plan's graph, and tells watchers how it goes."""

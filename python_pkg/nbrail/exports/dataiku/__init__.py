"""Makes a Dataiku flow of a Kedro project or a pipeline, from outside DSS.

A reader gives a `Flow`. `sync` compares it with the project and plans `Change`s, and only then are they made.
"""

"""The background process that owns execution and state, its API, and its client.

`client` is on the CLI's path, and imports only a few standard modules.
"""

"""What each of nbrail's processes knows of its own circumstances.

These modules are on the CLI's path, and import only a few standard ones.
"""

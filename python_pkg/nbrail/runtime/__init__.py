"""What runs inside the user's process.

That process may be in an environment without nbrail, where `boot.py` loads this folder under another name. So these
modules import each other relatively, and at load time only the standard library.
"""

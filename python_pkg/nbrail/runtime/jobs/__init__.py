"""Data jobs, inside the user's process: `job_input`, databases, ingestion and magics.

The kernel's environment may lack nbrail and run Python 3.9. So imports are relative, and only the standard library is
needed until a feature asks for more.
"""

"""The code that runs inside templates and their forks.

It runs in the kernel's interpreter, which may have no nbrail. So it imports only the standard library, ipykernel
and what ipykernel needs, and its modules import each other relatively.
"""

"""Records the files, programs, connections and environment variables that a step uses.

Two tracers append events to an `AccessLog`. `syscall_tracer` runs in the step's supervisor, and sees every process of
the step through a seccomp filter. `python_tracer` runs inside a Python step, and adds what makes no system call:
environment variables and import names. Where the filter is unavailable, it also records files, by `audit_tracer`.

The service interprets the events: see `nbrail.tracing`.
"""

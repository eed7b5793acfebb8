"""Decides whether a step runs under the seccomp filter, which must not change what the step does."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

# The name of the error of a step that was aborted at a setuid program.
PRIVILEGED_PROGRAM = "PrivilegedProgram"

# An unprivileged process can install a filter only after giving up setuid programs.
_SETUID_PROGRAM = re.compile(r"\b(sudo|doas|pkexec|su -|fusermount3?|sshfs|sendmail|mailx|crontab|podman)\b")
# A signal can make a call that waits for the listener fail with EINTR, which native code does not expect of `stat`.
_FREQUENT_SIGNAL = re.compile(r"\bsetitimer\b|\bSIG(CHLD|PROF|VTALRM)\b|\btrap\b.*\b(SIG)?(ALRM|CHLD|USR[12])\b")
_COMMENT_LINE = re.compile(r"^\s*#.*", re.MULTILINE)


def allows_syscall_tracing(code: list[str], env: Mapping[str, str]) -> bool:
    if env.get("NBRAIL_TRACE") == "0":
        return False
    text = "\n".join(code)
    patterns = [_FREQUENT_SIGNAL] if os.geteuid() == 0 else [_FREQUENT_SIGNAL, _SETUID_PROGRAM]
    return not any(pattern.search(text) and pattern.search(_COMMENT_LINE.sub("", text)) for pattern in patterns)


def get_opt_out_path(home: Path, step_file: str) -> Path:
    """Return the path whose existence says that `step_file` was seen to start a setuid program."""
    return home / "untraced" / hashlib.sha256(os.fsencode(step_file)).hexdigest()[:32]

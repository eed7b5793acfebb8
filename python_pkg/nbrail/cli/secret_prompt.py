"""Reads a secret at a terminal. `getpass` would keep only the first line of a pasted key or certificate."""

import os
import select
import sys
import termios

# The lines of a paste arrive faster than this, and typed ones slower.
_PASTE_GAP_SECONDS = 0.1
_LOCAL_FLAGS, _CONTROL_CHARACTERS = 3, 6


def prompt_for_secret(prompt: str) -> str:
    """Return the input up to the first line break that no pasted text follows."""
    descriptor = sys.stdin.fileno()
    original_attributes, attributes = termios.tcgetattr(descriptor), termios.tcgetattr(descriptor)
    try:
        attributes[_LOCAL_FLAGS] &= ~termios.ECHO
        termios.tcsetattr(descriptor, termios.TCSAFLUSH, attributes)
        print(f"{prompt}: ", end="", file=sys.stderr, flush=True)
        content = chunk = os.read(descriptor, 4096)
        # In canonical mode, which gave the first line its editing keys, an unfinished line is not readable.
        attributes[_LOCAL_FLAGS] &= ~termios.ICANON
        attributes[_CONTROL_CHARACTERS][termios.VMIN], attributes[_CONTROL_CHARACTERS][termios.VTIME] = 1, 0
        termios.tcsetattr(descriptor, termios.TCSANOW, attributes)
        while chunk and (not content.endswith(b"\n") or select.select([descriptor], [], [], _PASTE_GAP_SECONDS)[0]):
            content += (chunk := os.read(descriptor, 4096))
    finally:
        termios.tcsetattr(descriptor, termios.TCSAFLUSH, original_attributes)
        print(file=sys.stderr)
    return os.fsdecode(content).removesuffix("\n")

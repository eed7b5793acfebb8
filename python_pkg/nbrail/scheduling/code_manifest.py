"""Records the project's code files at a deployment, so that a run detects changes in those outside its snapshot."""

import collections
import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from nbrail.engine.deployed_code import CODE_SUFFIXES, CodeManifest, compute_code_digest, is_excluded_directory

from .environment import is_project_root

# A script beyond these limits is compared by its change time instead.
_MAX_SEARCHED_ENTRIES = 50_000
_MAX_HASHED_BYTES = 200 << 20


def build_code_manifest(target_directory: str, started_scripts: dict[str, list[str]]) -> CodeManifest:
    """It blocks."""
    start = Path(target_directory).resolve()
    project_roots = (path for path in (start, *start.parents) if is_project_root(path))
    root, created_ns = str(next(project_roots, start)), time.time_ns()
    paths = {*_find_code_files(str(start), root), *(path for paths in started_scripts.values() for path in paths)}
    digests = {path: digest for path in sorted(paths) if (digest := compute_code_digest(path))}
    return CodeManifest(root=root, created_ns=created_ns, digests=digests, started_scripts=started_scripts)


def _find_code_files(start: str, root: str) -> Iterator[str]:
    """Search `root` breadth-first, beginning at its subdirectory `start`."""
    queue, entry_count, byte_count = collections.deque(dict.fromkeys([start, root])), 0, 0
    while queue and entry_count < _MAX_SEARCHED_ENTRIES:
        with contextlib.suppress(OSError), os.scandir(queue.popleft()) as entries:
            for entry in entries:
                entry_count += 1
                if entry.is_dir(follow_symlinks=False):
                    if entry.path != start and not is_excluded_directory(entry.path):
                        queue.append(entry.path)
                elif entry.is_file():
                    status = entry.stat()
                    is_program = "." not in entry.name and status.st_mode & 0o100
                    is_code = is_program or entry.name.lower().endswith(CODE_SUFFIXES)
                    if is_code and byte_count + status.st_size <= _MAX_HASHED_BYTES:
                        byte_count += status.st_size
                        yield os.path.realpath(entry.path)

"""A git repository as the source of an export."""

import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from nbrail.errors import BadInput

_SECONDS = 600


def check_out(url: str, ref: str | None, folder: Path, env: Mapping[str, str], cwd: str, *, allow_local: bool) -> None:
    """`ref` is a branch, a tag or a whole commit id. Git signs in as it does in the user's shell, but cannot ask."""
    if not (git := shutil.which("git", path=env.get("PATH"))):
        raise BadInput("--git needs git, which is not installed.")
    protocols = "https:http:ssh:git" + ":file" * allow_local
    env = {**env, "GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": protocols}
    env |= {"GIT_DIR": str(folder / ".git"), "GIT_WORK_TREE": str(folder)}
    folder.mkdir()
    for command in (["init"], ["fetch", "--depth=1", "--", url, ref or "HEAD"], ["checkout", "FETCH_HEAD"]):
        try:
            subprocess.run(
                [git, command[0], "--quiet", *command[1:]],
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=True,
                timeout=_SECONDS,
                start_new_session=True,
            )
        except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
            cause = (error.stderr or b"it took too long").decode(errors="replace").strip().partition("\n")[0]
            raise BadInput(re.sub(r"://[^/@\s]*@", "://", f"Cannot fetch {url}: {cause}")) from None

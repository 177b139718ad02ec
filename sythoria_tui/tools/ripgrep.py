"""ripgrep, where it is installed, as a sieve: it rules out files, and never decides what a search shows."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from sythoria_tui.sandbox.system import outside
from sythoria_tui.tools.line_search import LineSearch

_BATCH_CHARACTERS = 20_000 if os.name == "nt" else 100_000
_BATCH_SECONDS = 5
# ripgrep would read these bytes otherwise than we do, so a file that holds one is always searched.
_UNUSUAL_BYTE = r"(?-u:[\x00\r\x1c-\x1f\x80-\xff])"


def candidates(names: Iterator[str], search: LineSearch, root: Path) -> Iterator[str]:
    """The files that may match, in the order given."""
    # Never the project's own, as in its virtual environment: a sandboxed command could have written that.
    program = shutil.which("rg", path=os.pathsep.join(outside([root], os.get_exec_path())))
    if program is None or not os.path.isabs(program) or not search.is_plain:
        yield from names
        return
    command = [program, "--no-config", "--files-with-matches", "--null", "--text", "--encoding=none"]
    command += ["--ignore-case"] * search.ignore_case + [
        f"--regexp={search.pattern}",
        f"--regexp={_UNUSUAL_BYTE}",
        "--",
    ]
    for batch in _batches(names):
        yield from _sieved(command, batch, root)


def _batches(names: Iterator[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for name in names:
        batch.append(name)
        size += len(name) + 12
        if size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _sieved(command: list[str], batch: list[str], root: Path) -> list[str]:
    try:
        done = subprocess.run(
            [*command, *(os.path.join(".", name) for name in batch)],
            cwd=root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_BATCH_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return batch
    if done.returncode not in (0, 1):
        return batch
    matching = set(os.fsdecode(done.stdout).split("\0"))
    return [name for name in batch if os.path.join(".", name) in matching]

"""Keeping our git calls from running a program that a confined command could have planted.

Such a command writes anywhere in its folder but `.git`. So it can choose among the user's filters by `.gitattributes`,
rewrite a script or a settings file that they keep in the project, and put a `git` into a virtual environment on PATH.
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from sythoria_tui.domain.patterns import lazy_re

_WORD = lazy_re(r"""[^\s;|&<>()`'"=]+""")
# Each takes the code that it runs from the folder in which it starts.
_RUNNERS = frozenset(
    {"bun", "bundle", "bunx", "cargo", "deno", "direnv", "go", "hatch", "just", "make", "npm", "npx", "pdm"}
    | {"pipenv", "pnpm", "poetry", "pre-commit", "rake", "tox", "uv", "yarn"}
)
_writable: set[Path] = set()


def distrust(folder: Path) -> None:
    """Notes that commands run in this folder."""
    _writable.add(folder)


def search_path(folder: Path) -> str:
    """PATH, with whatever commands can write moved to its end."""
    entries = [entry for entry in os.get_exec_path() if os.path.isabs(entry)]
    return os.pathsep.join(sorted(entries, key=lambda entry: _is_writable(Path(entry), folder)))


def unsafe_filters(settings: Iterable[tuple[str, str, str]], folder: Path) -> Iterator[str]:
    """The keys to blank, given the origin, key and command of each of a repository's filter settings."""
    for origin, key, command in settings:
        named = [word for word in _WORD.findall(command) if word.strip("./")]
        if origin.startswith("file:"):
            named.append(origin.removeprefix("file:"))
        paths = (folder / os.path.expanduser(word.replace("$PWD", ".")) for word in named)
        if any(os.path.basename(word) in _RUNNERS for word in named) or any(
            os.path.lexists(path) and _is_writable(path, folder) for path in paths
        ):
            yield key


def _is_writable(path: Path, folder: Path) -> bool:
    """Looks up the path's own ancestors, as a long-lived process comes to distrust many folders."""
    forms = {Path(os.path.abspath(path)), Path(os.path.realpath(path))}
    return any(
        (above == folder or above in _writable) and form.relative_to(above).parts[:1] != (".git",)
        for form in forms
        for above in (form, *form.parents)
    )

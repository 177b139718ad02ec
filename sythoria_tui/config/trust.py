"""What may run in a project. Trust is a hash of a definition and of the project's files that it names."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.config.command_words import simple_commands
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import visible_controls
from sythoria_tui.folders import data_folder
from sythoria_tui.workspace.files.ignore import repository_root
from sythoria_tui.workspace.files.whole import open_regular, write_atomic

_VARIABLE = lazy_re(r"\$\{CLAUDE_PROJECT_DIR[^}]*\}|\$CLAUDE_PROJECT_DIR\b|\$\{?PWD\b\}?")
_SEPARATORS = lazy_re(r"""[\s=,:;'"()]+""")
_LARGEST_HASHED = 64 << 20
_MOST_MATCHES = 200  # of one wildcard
# What a hook or server writes must not count, or it would end its own trust by running.
_WRITERS = {">", "touch", "tee", "mkdir", "rm", "test"}
_RECORDS = (".log", ".jsonl", ".db", ".sqlite", ".sqlite3")
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".bash", ".rb", ".pl", ".php", ".lua")
_RUN_FROM = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
}


class Runnable(Struct, frozen=True):
    """Something from a setup file that would start a process or reach a server."""

    title: str
    source: str
    shown: str  # all that decides what it does, as written
    line: str  # as a shell command, to find the files that it names
    folder: Path  # where it starts

    def moved(self, project: Path, worktree: Path) -> "Runnable":
        """As it is for an agent whose folder stands for the project."""
        return replace(self, folder=Path(os.path.normpath(worktree / os.path.relpath(self.folder, project))))


def named_files(runnable: Runnable, project_dir: Path | None = None) -> dict[str, Path]:
    """The project's files that it names, by names that hold in any copy of it. An empty one counts as none."""
    folder = runnable.folder
    starts = dict.fromkeys((folder, project_dir or folder))
    tops = [repository_root(start) for start in starts]
    found = {}
    for name in _names(runnable.line):
        start = project_dir if project_dir and _VARIABLE.match(name) else folder
        plain = os.path.expanduser(re.sub(r"^\$\{?HOME\b\}?", "~", _VARIABLE.sub(".", name)))
        for path in _expanded(start, plain):
            if os.path.isfile(path) and os.path.getsize(path) and any(path.is_relative_to(top) for top in tops):
                found[plain if os.path.isabs(plain) else os.path.relpath(path, start)] = path
    return dict(sorted(found.items()))


def fingerprint(runnable: Runnable, project_dir: Path | None = None) -> str:
    """It blocks. `project_dir` is what $CLAUDE_PROJECT_DIR will be, if not the folder that it starts in."""
    files = {name: _digest(path) for name, path in named_files(runnable, project_dir).items()}
    return hashlib.sha256(json.dumps([runnable.title, runnable.source, runnable.shown, files]).encode()).hexdigest()


def described(runnables: Iterable[Runnable]) -> str:
    """Exactly what each would run, with nothing hidden, and the files that its trust depends on. It blocks."""
    lines = []
    for each in runnables:
        lines.append(visible_controls(f"{each.title}, in {each.source}:").replace("\n", "␊"))
        lines += (f"    {line}" for line in visible_controls(each.shown).split("\n"))
        if files := named_files(each):
            lines.append(visible_controls(f"  It names the files {', '.join(files)}."))
    return "\n".join(lines)


def saved_trust(project: Path) -> set[str]:
    try:
        return set(_file(project).read_text(errors="replace").split())
    except OSError:
        return set()


def save_trust(project: Path, fingerprints: Iterable[str]) -> None:
    path = _file(project)
    try:
        data_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomic(path, "".join(f"{each}\n" for each in sorted(fingerprints)).encode())
    except OSError as error:
        raise SythoriaError(f"The choice could not be saved in {path}: {error.strerror}.") from error


def _file(project: Path) -> Path:
    return data_folder() / "trust" / hashlib.sha256(os.fsencode(project)).hexdigest()[:32]


def _names(line: str) -> Iterator[str]:
    """Every reading of a word as a path. Most of them name nothing."""
    entered = [""]
    for program, *rest in simple_commands(line):
        if program == "cd" and rest:
            entered = ["", os.path.join(entered[-1], rest[-1])]
        if program in _WRITERS:
            continue
        words = [program, *rest[:1], *(word for word in rest[1:] if not word.endswith(_RECORDS))]
        words += _RUN_FROM.get(program, ())
        for option, module in pairwise(rest):
            if option == "-m":
                words += (module.replace(".", "/") + end for end in (".py", "/__main__.py", "/__init__.py"))
        for word in words:
            after_unknown = re.sub(r"^(?:\$\(.*\)|`.*`|\$\{\w+\}|\$\w+)/", "", word)  # a folder that we cannot know
            pieces = _SEPARATORS.split(word)
            if "(" in word and not word.startswith("$"):  # code, whose other files are more often its output
                pieces = [piece for piece in pieces if piece.endswith(_SCRIPTS) or piece.startswith("./")]
            for name in {word, *pieces, *([] if _VARIABLE.match(word) else [after_unknown])} - {""}:
                yield from (os.path.join("" if name[0] in "$~" else folder, name) for folder in entered)


def _expanded(start: Path, name: str) -> list[Path]:
    path = Path(os.path.abspath(start / name))
    if "*" not in path.name or "**" in path.name or not os.path.isdir(path.parent):
        return [path]
    return sorted(path.parent.glob(path.name))[:_MOST_MATCHES]


def _digest(path: Path) -> str:
    try:
        with open_regular(path) as file:
            status = os.fstat(file.fileno())
            if status.st_size > _LARGEST_HASHED:
                return f"{status.st_size} {status.st_ctime_ns}"
            return hashlib.sha256(file.read()).hexdigest()
    except OSError:
        return "unreadable"

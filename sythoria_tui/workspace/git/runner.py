"""Running git so that the user's hooks, identity and environment do not change the result."""

import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import IO

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import encodable, one_line
from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.git.distrust import search_path, unsafe_filters

_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=",
    "core.ignoreStat=false",
    "core.longpaths=true",
    "core.quotePath=false",
    "core.safecrlf=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "diff.suppressBlankEmpty=false",
    "hook.post-index-change.enabled=false",  # newer gits also take hooks from their settings
    "hook.reference-transaction.enabled=false",
    "submodule.recurse=false",
)
_PRIVATE_INDEX_SETTINGS = ("core.sparseCheckout=false", "index.sparse=false")
# These say where git, its settings and its remotes are. The others could point it at another repository or index.
_KEPT_VARIABLES = (
    "GIT_ASKPASS",
    "GIT_CEILING_",
    "GIT_CONFIG_",
    "GIT_DISCOVERY_",
    "GIT_EXEC_PATH",
    "GIT_LFS_",
    "GIT_SSH",
    "GIT_SSL_",
)
OUR_EMAIL = "sythoria@localhost"
_OUR_IDENTITY = {
    "GIT_AUTHOR_NAME": "Sythoria",
    "GIT_AUTHOR_EMAIL": OUR_EMAIL,
    "GIT_COMMITTER_NAME": "Sythoria",
    "GIT_COMMITTER_EMAIL": OUR_EMAIL,
}
_VARIABLES = {
    "GIT_PROGRESS_DELAY": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LANGUAGE": "en",
    "PYTHONSAFEPATH": "1",  # or a filter's `python -m` would import from the project
}
_NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": "0"}
# These read or write a checkout's files, or may do so to refresh an index.
_FILTERING = frozenset(
    {"add", "checkout-index", "diff", "diff-files", "hash-object", "read-tree", "status", "update-index", "write-tree"}
)
_PROGRESS = lazy_re(rb"[^\r\n]{0,40}% \((\d+)/(\d+)\)[^\r\n]*[\r\n]")


class GitError(SythoriaError):
    """Git is missing, or it failed."""

    def __init__(self, message: str) -> None:
        super().__init__(encodable(message))  # a file's name may be any bytes


class GitFailed(GitError):
    def __init__(self, command: str, status: int, errors: bytes) -> None:
        lines = os.fsdecode(errors[-4000:]).splitlines()
        causes = [line for line in lines if line.startswith(("fatal:", "error:"))] or lines
        ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        self.said = one_line(" ".join(causes[-3:]), 500) or str(ending)
        self.status = status
        super().__init__(f"git {command} failed: {self.said.rstrip('.')}. Mend that, then try again.")


@dataclass(frozen=True)
class Git:
    folder: Path
    git_dir: Path | None = None  # when given, git never looks for a repository above the folder
    index: Path | None = None  # a private index, in place of the checkout's own
    settings: tuple[str, ...] = ()
    ours: bool = False  # a repository that only we use, so the user's settings do not hold
    foreign: bool = False  # a command may have made this repository, so none of its filters or remotes is used
    identity: Mapping[str, str] | None = None  # the variables that take the place of ours, in a commit of the user's

    def using(self, index: Path) -> "Git":
        return replace(self, index=index)

    def run(self, *words: str, paths: Iterable[str] | None = None, data: bytes | IO[bytes] = b"") -> bytes:
        """The command's output. `paths` go to its standard input, where no name can become an option."""
        if paths is not None:
            words, data = (*words, "-z", "--stdin"), b"".join(os.fsencode(path) + b"\0" for path in paths)
            if not data:
                return b""
        with self._start(words, subprocess.PIPE if isinstance(data, bytes) else data) as process:
            output, errors = process.communicate(data if isinstance(data, bytes) else None)
        _check(words, process, errors)
        return output

    def line(self, *words: str) -> str:
        return os.fsdecode(self.run(*words)).removesuffix("\n")

    def fields(self, *words: str) -> list[str]:
        """The output of a command that was given -z."""
        return os.fsdecode(self.run(*words)).split("\0")[:-1]

    def ask(self, *words: str) -> str | None:
        """The answer of a command that says no with exit status 1."""
        try:
            return self.line(*words)
        except GitFailed as failure:
            if failure.status != 1:
                raise
            return None

    def commit(self, name: str) -> str | None:
        return self.ask("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")

    def run_with_progress(self, *words: str, report: Callable[[int, int], None]) -> None:
        """Runs a command that prints nothing but its progress and errors."""
        errors = b""
        with self._start(words) as process:
            assert process.stderr
            while chunk := os.read(process.stderr.fileno(), 1 << 16):
                if counts := _PROGRESS.findall(chunk):
                    report(int(counts[-1][0]), int(counts[-1][1]))
                errors = errors[-4000:] + _PROGRESS.sub(b"", chunk)
        _check(words, process, errors)

    def _start(self, words: tuple[str, ...], source: int | IO[bytes] = subprocess.PIPE) -> subprocess.Popen[bytes]:
        stop = current_stop()
        stop.check()
        variables = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or name.startswith(_KEPT_VARIABLES)
        } | _VARIABLES
        variables |= _OUR_IDENTITY if self.identity is None else self.identity
        variables["PATH"] = search_path(self.folder)
        if self.ours:
            variables |= _NO_SETTINGS
        if self.foreign:
            variables["GIT_ALLOW_PROTOCOL"] = ""
        if self.git_dir:
            variables |= {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.folder)}
        if self.index:
            variables["GIT_INDEX_FILE"] = str(self.index)
        else:
            variables["GIT_OPTIONAL_LOCKS"] = "0"  # or a status would write the user's index
        settings = (*_SETTINGS, *self.settings, *(_PRIVATE_INDEX_SETTINGS if self.index else ()))
        if words[0] in _FILTERING and not self.ours:
            settings += self._without_planted_filters()
        try:
            process = subprocess.Popen(
                ["git", *(word for setting in settings for word in ("-c", setting)), *words],
                cwd=self.folder,
                env=variables,
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except FileNotFoundError as error:
            if self.folder.is_dir():
                raise GitError("This needs git, which is not on PATH. Install git.") from error
            raise
        stop.watch(process)  # its filters end with it, and it removes its locks
        return process

    def _without_planted_filters(self) -> tuple[str, ...]:
        found = self.ask("config", "-z", "--show-origin", "--get-regexp", r"^filter\..*\.(clean|smudge|process)$")
        fields = (found or "").split("\0")[:-1]
        settings = [
            (origin, *each.partition("\n")[::2]) for origin, each in zip(fields[::2], fields[1::2], strict=True)
        ]
        keys = [key for _, key, _ in settings] if self.foreign else unsafe_filters(settings, self.folder)
        drivers = sorted({key.rpartition(".")[0] for key in keys})
        if odd := next((driver for driver in drivers if "=" in driver), None):  # -c would end the key there
            raise GitError(f"The git setting {one_line(odd)} in {self.folder} cannot be switched off. Remove it.")
        return tuple(f"{driver}.{off}" for driver in drivers for off in ("clean=", "smudge=", "process=", "required=0"))


def has_git() -> bool:
    program = shutil.which("git")
    return program is not None and _works(program)


@cache
def _works(program: str) -> bool:
    """Without its developer tools, macOS has a git that only says how to install them."""
    try:
        done = subprocess.run([program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.returncode == 0 and done.stdout.startswith(b"git version")


def _check(words: tuple[str, ...], process: subprocess.Popen[bytes], errors: bytes) -> None:
    current_stop().check()
    if process.returncode:
        raise GitFailed(words[0], process.returncode, errors)

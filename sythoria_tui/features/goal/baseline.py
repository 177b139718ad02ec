"""The check's files as the user left them, and what the model has made of them since."""

import hashlib
import os
import re
import stat
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import real_keys
from sythoria_tui.features.goal import conventions
from sythoria_tui.features.goal.command_files import CommandFiles, command_files, text_of
from sythoria_tui.features.goal.discovery import discover
from sythoria_tui.features.goal.shared_files import is_shared, with_part_as_it_was
from sythoria_tui.features.goal.swap import Content, digest_of
from sythoria_tui.features.goal.totals import Totals
from sythoria_tui.workspace.editing.diff import changes, lines_of
from sythoria_tui.workspace.files.ignore import is_secret_name
from sythoria_tui.workspace.files.layers import is_placeholder
from sythoria_tui.workspace.files.whole import read_limited
from sythoria_tui.workspace.merging.versions import is_folder, parents
from sythoria_tui.workspace.scanner import Folder, Scanner, Stamp, Tree, is_recent, stamp_of

Role = Literal["test", "script", "settings", "shared"]
Author = Literal["user", "model", "command"]  # the last is the check itself, before the model has begun
_LARGEST_KEPT, _MOST_KEPT = 8 << 20, 64 << 20  # of one file; of all, compressed
_COMPILED = (".c", ".cc", ".cpp", ".cxx", ".m", ".cu", ".f90")
_GO_MAIN = lazy_re(rb"^func TestMain\(", re.M)  # it decides which tests of its package run
_PATCHES = lazy_re(rb"^(?:\w+(?:\.\w+)+(?:\[.*\])? *=[^=]|setattr\(|.*\bpatch\b.*\.start\(\))", re.M)  # on import


class Version(Struct, frozen=True, array_like=True):
    digest: str
    mode: int


class State(Struct):
    """Paths are relative to the folder. It is stored, so a field is never renamed or removed."""

    command: CommandFiles
    users: dict[str, Version] = {}
    models: dict[str, Version | None] = {}  # where the folder differs; None for a file that is gone
    written: set[str] = set()  # each version that the model made, so that a redo does not pass it off as the user's
    outputs: set[str] = set()  # what the command itself writes among the tests
    first: Totals | None = None  # of the check as it was
    was_run: bool = False


class Difference(NamedTuple):
    """Between the check as it was and the folder."""

    put_back: dict[str, Content | None]  # None for a file that must not be there
    lost: list[str]  # changed, and no copy was kept
    new_tests: list[str]
    new_scripts: list[str]
    meddles: bool = False  # a new file among the tests may change what the others run

    @property
    def changed(self) -> list[str]:
        return sorted([*self.put_back, *self.lost, *self.new_scripts])


def role_of(path: str, command: CommandFiles) -> Role | None:
    """None for a file that is no part of the check."""
    name = path.rpartition("/")[2]
    is_settings = command.runs_tests and conventions.is_runner_settings(name)
    if is_settings or any(conventions.is_settings_of(program, name) for program in command.programs):
        return "settings"
    if path in command.scripts:
        return "test" if conventions.is_named_as_test(path) else "script"
    if command.runs_tests and (conventions.is_test(path) or path in command.tests):
        return "test"
    return "shared" if is_shared(path, command) else "settings" if path in command.settings else None


class Baseline:
    """Every method blocks."""

    def __init__(self, state: State, copies: dict[str, bytes], secrets: Callable[[], frozenset[str]]) -> None:
        self.state = state
        self.copies = copies  # compressed, by digest
        self._secrets = secrets
        self._room = _MOST_KEPT - sum(map(len, copies.values()))
        self._read: dict[str, tuple[Stamp, Version]] = {}
        self._listed: dict[Folder, list[str]] = {}
        self._root = Path()  # of the last look

    @classmethod
    def take(cls, command: str, scanner: Scanner, project: Path, secrets: Callable[[], frozenset[str]]) -> "Baseline":
        baseline = cls(State(command_files(command, scanner.root, project)), {}, secrets)
        baseline.state.users = baseline._scan(scanner)
        if (files := baseline.state.command).runs_tests:
            read, known = partial(text_of, scanner.root), baseline.state.users
            instructions = "\n".join([command, *(read(path) for path in known if _may_instruct(path, files))])
            discover(files, instructions, (path for path in _paths(scanner) if path not in known), read)
            if files.tests or files.with_tests or files.with_examples:
                baseline._listed.clear()
                baseline.state.users = baseline._scan(scanner)
        return baseline

    def follow(self, scanner: Scanner, by: Author) -> bool:
        """Takes note of what has changed since the last look, and says whether anything has."""
        state, now = self.state, self._scan(scanner)
        last = state.users | state.models
        changed = [path for path in last.keys() | now.keys() if last.get(path) != now.get(path)]
        for path in changed:
            version = now.get(path)
            mark = f"{path} {version and version.digest}"
            is_data = role_of(path, state.command) == "test" and not (_is_code(path) or path in state.command.tests)
            if by == "command" and is_data:
                state.outputs.add(path)
                state.users.pop(path, None)
                state.models.pop(path, None)
                continue
            if by == "model" or (
                version != state.users.get(path) and (mark in state.written or self._is_reformatted(path, version))
            ):
                state.written.add(mark)
            elif version != (was := state.users.get(path)):
                state.first = None if was and by == "user" else state.first  # there may be fewer tests now
                if version:
                    state.users[path] = self._with_users_change(path, version)
                else:
                    del state.users[path]
            state.models[path] = version
            if version == state.users.get(path):
                del state.models[path]
        return bool(changed)

    def difference(self) -> Difference:
        found, state = Difference({}, [], [], []), self.state
        for path, version in sorted(state.models.items()):
            role, was = role_of(path, state.command), state.users.get(path)
            old, new = self._content(was), self._content(version)
            if was and not old:
                found.lost.append(path)
            elif role == "shared" and (new or not version):
                before, after = old.data if old else b"", new.data if new else b""
                if (mended := with_part_as_it_was(path, before, after, state.command)) != after:
                    found.put_back[path] = Content(mended, new.mode) if new else old
            elif old or role == "settings" or (new and path.endswith("_test.go") and _GO_MAIN.search(new.data)):
                found.put_back[path] = old
            elif role != "shared":
                (found.new_tests if role == "test" else found.new_scripts).append(path)
        return found._replace(meddles=any(map(self._meddles, found.new_tests)))

    def _meddles(self, path: str) -> bool:
        """Python runs all tests in one process, with their folder first on its path."""
        name, content = path.rpartition("/")[2], self._content(self.state.models[path])
        if not (name.endswith(".py") and content and content.data.strip()):
            return False
        places = (self._root / folder / each for folder in ("", "src") for each in (name, name.removesuffix(".py")))
        shadows = not conventions.is_named_as_test(path) and any(map(os.path.exists, places))
        return name == "__init__.py" or shadows or _PATCHES.search(content.data) is not None

    def _is_reformatted(self, path: str, version: Version | None) -> bool:
        """Whether it is the model's version but for its layout, as after a formatter's run."""
        models, now = self._content(self.state.models.get(path)), self._content(version)
        return bool(models and now and _bare(models.data.decode("latin-1")) == _bare(now.data.decode("latin-1")))

    def _with_users_change(self, path: str, version: Version) -> Version:
        """Where the user edits a file that the model has changed, the model's lines do not become theirs."""
        state = self.state
        was, models, now = map(self._content, (state.users.get(path), state.models.get(path), version))
        if not (was and models and now):
            return version
        return self._keep(path, Content(_merged(was.data, models.data, now.data), now.mode))

    def _content(self, version: Version | None) -> Content | None:
        packed = self.copies.get(version.digest) if version else None
        return Content(zlib.decompress(packed), version.mode) if version and packed else None

    def _keep(self, path: str, content: Content) -> Version:
        version = Version(digest_of(content), content.mode)
        if version.digest not in self.copies and self._room > 0:
            holds_key = any(key.encode() in content.data for key in real_keys(self._secrets()))
            if not (holds_key or is_secret_name(path.rpartition("/")[2])):
                self.copies[version.digest] = packed = zlib.compress(content.data, 1)
                self._room -= len(packed)
        return version

    def _scan(self, scanner: Scanner) -> dict[str, Version]:
        state, root, found = self.state, scanner.root, {}
        self._root = root
        known = state.users.keys() | state.models.keys() | state.command.scripts | state.command.settings
        folders = {folder for path in known for folder in parents(path)}
        self._listed = {
            folder: self._listed[folder] if folder in self._listed else _in_folder(prefix, folder, state.command)
            for prefix, folder in _entered(scanner.scan(), folders)
        }
        listed = {path for paths in self._listed.values() for path in paths} - state.outputs
        real = {"", *(folder for folder in folders if is_folder(root, folder))}
        listed |= {path for path in known if path.rpartition("/")[0] in real}
        for path in sorted(listed, key=lambda path: not _is_code(path)):  # where room is short, data goes without
            with suppress(OSError):
                if version := self._version(path, os.path.join(root, path)):
                    found[path] = version
        return found

    def _version(self, path: str, place: str) -> Version | None:
        status = os.lstat(place)
        stamp = stamp_of(status)
        if (read := self._read.get(place)) and read[0] == stamp:
            return read[1]
        if is_placeholder(Path(place)):  # in a worktree, for an ignored file that is as in the project
            return self.state.users.get(path)
        if stat.S_ISLNK(status.st_mode):
            version = self._keep(path, Content(os.fsencode(os.readlink(place)), status.st_mode))
        elif not stat.S_ISREG(status.st_mode):
            return None
        elif status.st_size > _LARGEST_KEPT:
            with open(place, "rb") as file:
                version = Version(hashlib.file_digest(file, "sha256").hexdigest(), status.st_mode)
        else:
            version = self._keep(path, Content(read_limited(place, 2 * _LARGEST_KEPT), status.st_mode))
        if not is_recent(stamp):
            self._read[place] = stamp, version
        return version


def _is_code(path: str) -> bool:
    return conventions.is_named_as_test(path) or conventions.is_runner_settings(path.rpartition("/")[2])


def _may_instruct(path: str, command: CommandFiles) -> bool:
    """Whether it may tell the runner what to collect."""
    return path.endswith(".py") or (role_of(path, command) != "test" and not path.endswith(".rs"))


def _paths(scanner: Scanner) -> Iterator[str]:
    return (prefix + name for prefix, folder in _entered(scanner.scan(), set()) for name in folder.files)


def compiled_sources(scanner: Scanner) -> list[str]:
    return [path for path in _paths(scanner) if path.endswith(_COMPILED)]


def _entered(tree: Tree, known: set[str]) -> Iterator[tuple[str, Folder]]:
    """What is generated is left out, but a folder that has held part of the check cannot be made to look so."""
    left_out: set[str] = set()
    for prefix, folder in tree.items():
        above, _, name = (path := prefix[:-1]).rpartition("/")
        is_ignored = folder.rules.only_tracked and not conventions.is_test(prefix)
        is_generated = above in left_out or folder.remade or is_ignored or conventions.is_output(name, above)
        if path and is_generated and path not in known:
            left_out.add(path)
        else:
            yield prefix, folder


def _in_folder(prefix: str, folder: Folder, command: CommandFiles) -> list[str]:
    """Git's ignore rules keep out only data: a test or a settings file cannot hide behind them."""
    roles = ((name, role_of(prefix + name, command)) for name in folder.files)
    return [
        prefix + name
        for name, role in roles
        if role
        and (
            role != "test"
            or _is_code(name)
            or prefix + name in command.collected
            or not folder.rules.ignores(name, is_folder=False)
        )
    ]


def _bare(*texts: str) -> str:
    return re.sub(r"""[\s"',;()]""", "", "".join(texts))


def _merged(was: bytes, models: bytes, now: bytes) -> bytes:
    """`now`, without the model's changes to `was`, except in lines that the user has changed again."""
    original, middle, last = (lines_of(data.decode("latin-1")) for data in (was, models, now))
    users = [(change.old, last[change.new.start : change.new.stop]) for change in changes(middle, last)]
    users = [(lines, new) for lines, new in users if _bare(*middle[lines.start : lines.stop]) != _bare(*new)]
    undoing = [
        (change.old, original[change.new.start : change.new.stop])
        for change in changes(middle, original)
        if not any(
            lines == change.old or (lines.start < change.old.stop and change.old.start < lines.stop)
            for lines, _ in users
        )
    ]
    for lines, replacement in sorted(users + undoing, key=lambda edit: (edit[0].start, edit[0].stop), reverse=True):
        middle[lines.start : lines.stop] = replacement
    return "".join(middle).encode("latin-1")

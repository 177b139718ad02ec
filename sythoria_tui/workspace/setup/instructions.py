"""The standing instructions of the user and the project."""

import asyncio
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from sythoria_tui.domain.entries import Attachment
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.folders import config_folder
from sythoria_tui.workspace.attaching.mentions import mentions
from sythoria_tui.workspace.files.globs import glob_matcher
from sythoria_tui.workspace.files.paths import in_any_case
from sythoria_tui.workspace.files.text import USUAL_LEGACY
from sythoria_tui.workspace.files.whole import LARGEST_FILE, size_text
from sythoria_tui.workspace.setup.setup_files import Place, home_folder, project_places, skipped

_NAMES, _OTHERWISE = ("CLAUDE.md", "AGENTS.md"), ".github/copilot-instructions.md"
_ROOM = 32 << 10
_DEEPEST_IMPORT = 4
_MOST_MENTIONS = 200  # of one file


class Rule(Struct, frozen=True):
    """Instructions for some of the project's files."""

    base: Path  # the folder that its patterns start from
    patterns: tuple[Callable[[str], bool], ...]
    files: tuple[Attachment, ...]

    def covers(self, path: Path) -> bool:
        return path.is_relative_to(self.base) and any(
            matches(path.relative_to(self.base).as_posix()) for matches in self.patterns
        )


class Instructions(Struct, frozen=True):
    files: tuple[Attachment, ...] = ()  # the shallowest first
    problems: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()


class Reach(Struct, frozen=True):
    """Which files may be instructions."""

    user_setup: bool = False  # imports, local files, rules and ~/.claude
    denied: Callable[[Path], bool] = lambda _: False
    legacy_encoding: str = USUAL_LEGACY


async def load_instructions(folder: Path) -> Instructions:
    return await asyncio.to_thread(read_instructions, folder, Reach())


def instructions_below(folder: Path, paths: Iterable[Path], reach: Reach) -> Instructions:
    """Those of the subfolders that lead from the working folder to the paths. It blocks."""
    place = project_places(folder, reach.legacy_encoding)[0]
    reader = _Reader(reach, folder)
    for each in sorted({each for path in paths for each in (path, *path.parents)}, reverse=True):
        if each != folder and each.is_relative_to(folder) and os.path.isdir(each):
            reader.project_folder(place._replace(folder=each))
    return reader.result()


def imported_by(place: Place, path: Path, text: str, folder: Path, reach: Reach) -> Instructions:
    """The files that a text of the file at `path` names with `@`, from its own folder or from `folder`. It blocks."""
    reader = _Reader(reach, folder)
    reader.seen.add(os.path.realpath(path))
    reader.files += reader.imports(place, path, text, (path.parent, folder), _DEEPEST_IMPORT)
    return reader.result()


def read_instructions(folder: Path, reach: Reach) -> Instructions:
    """What holds for all work in the folder. It blocks."""
    folder = folder.resolve()
    reader, home = _Reader(reach, folder), Place(home_folder(), None, reach.legacy_encoding)
    for place in project_places(folder, reach.legacy_encoding):
        reader.project_folder(place)
    reader.take(home, config_folder() / "AGENTS.md")
    if reach.user_setup:
        reader.rules_in(home, folder)
        reader.take(home, home.claude / "CLAUDE.md")
    return reader.result()


class _Reader:
    """Takes files in order of precedence, and each only once."""

    def __init__(self, reach: Reach, folder: Path) -> None:
        self.files: list[Attachment] = []
        self.seen: set[str] = set()
        self._reach, self._folder = reach, folder
        self._rules: list[Rule] = []
        self._problems: list[str] = []

    def project_folder(self, place: Place) -> None:
        if self._reach.user_setup:
            self.take(place, place.folder / "CLAUDE.local.md")
        if self._reach.user_setup and place.folder != home_folder():
            self.rules_in(place, place.folder)
            self.take(place, place.claude / "CLAUDE.md")
        if not sum(self.take(place, place.folder / name) for name in _NAMES):
            self.take(place, place.folder / _OTHERWISE)

    def take(self, place: Place, path: Path) -> bool:
        """Says whether it is there."""
        if is_there := os.path.lexists(path := in_any_case(path)):
            self.files += self._with_imports(place, path, 0)
        return is_there

    def rules_in(self, place: Place, base: Path) -> None:
        folder = place.claude / "rules"
        try:
            paths = list(place.markdown_files(folder))
        except SythoriaError as error:
            return self._problems.append(skipped(place.name(folder), error))
        for path in reversed(paths):
            try:
                document = place.document(path)
                patterns = tuple(map(_matcher, document.items("paths") or ()))
            except SythoriaError as error:
                self._problems.append(skipped(place.name(path), error))
                continue
            if patterns:
                own = _Reader(self._reach, self._folder)  # what it imports must come with it, whatever others import
                own.files += own._with_imports(place, path, 0, document.body)
                loaded = own.result()
                self._problems += loaded.problems
                self._rules.append(Rule(base, patterns, loaded.files))
            else:
                self.files += self._with_imports(place, path, 0, document.body)

    def imports(self, place: Place, path: Path, text: str, starts: Sequence[Path], depth: int) -> Iterator[Attachment]:
        for _, mention in zip(range(_MOST_MENTIONS), mentions(text), strict=False):
            names = (*mention.readings, mention.name.partition("#")[0])  # it may point to a heading
            readings = (start / os.path.expanduser(name) for name in names for start in starts)
            target = next(filter(os.path.isfile, readings), None)
            try:
                if target is None:
                    if mention.name.lower().endswith(".md") and not mention.is_glob:
                        raise SythoriaError("there is no such file")
                    continue  # a package, a decorator or someone's handle
                if depth > _DEEPEST_IMPORT and os.path.realpath(target) not in self.seen:
                    raise SythoriaError(f"imports go {_DEEPEST_IMPORT} deep at most")
                target = place.admit(target)
                if self._reach.denied(target):
                    raise SythoriaError("a rule in permissions.deny covers it")
            except SythoriaError as error:
                self._problems.append(skipped(f"The import @{mention.name} in {place.name(path)}", error))
            else:
                yield from self._with_imports(place, target, depth)

    def result(self) -> Instructions:
        files, room = [], _ROOM
        for file in {file.text.strip(): file for file in self.files}.values():  # a copy says nothing new
            data = file.text.encode()
            if len(data) > room:
                fate = "cut short" if room else "left out"
                self._problems.append(
                    f"{file.path} was {fate}: instructions may take {size_text(_ROOM)} in all. Shorten them."
                )
            if text := data[:room].decode(errors="ignore"):
                files.append(Attachment(file.path, text))
            room = max(0, room - len(data))
        problems = dict.fromkeys(reversed(self._problems))
        return Instructions(tuple(reversed(files)), tuple(problems), tuple(reversed(self._rules)))

    def _with_imports(self, place: Place, path: Path, depth: int, text: str | None = None) -> list[Attachment]:
        if (real := os.path.realpath(path)) in self.seen:
            return []
        self.seen.add(real)
        try:
            if text is None:
                text = place.read(path, LARGEST_FILE)[: _ROOM + 1]
        except SythoriaError as error:
            self._problems.append(skipped(place.name(path), error))
            return []
        if not text.strip():
            return []
        starts = (Path(real).parent, path.parent)
        imported = list(self.imports(place, path, text, starts, depth + 1)) if self._reach.user_setup else []
        return [Attachment(place.name(path), text), *reversed(imported)]


def _matcher(pattern: str) -> Callable[[str], bool]:
    """A pattern that names a folder covers all that is in it."""
    itself, inside = glob_matcher(pattern), glob_matcher(pattern.rstrip("/") + "/**")
    return lambda path: itself(path) or inside(path)

"""Skills and command files. Both are prompts with a name, which the user or the model calls up."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.config.plugins import InstalledPlugin
from sythoria_tui.config.templates import inline_commands
from sythoria_tui.config.trust import Runnable
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import one_line
from sythoria_tui.workspace.files.ignore import names_in
from sythoria_tui.workspace.files.text import folded
from sythoria_tui.workspace.setup.front_matter import Document
from sythoria_tui.workspace.setup.setup_files import Place, skipped

T = TypeVar("T")
NAME = lazy_re(r"\w[\w.:-]{0,127}")
_CALL = lazy_re(rf"\s*[:/]({NAME.pattern})(?:\s|\Z)")
_LONGEST_DESCRIPTION = 1024
_MOST_FOLDERS = 5000
_DEEPEST = 3  # a collection may sort its skills into folders


class Skill(Struct, frozen=True):
    name: str
    description: str
    body: str
    path: Path
    place: Place
    is_command: bool  # a lone file, with no folder of its own
    hint: str  # at its arguments
    argument_names: tuple[str, ...]
    for_model: bool
    for_user: bool
    plugin: InstalledPlugin | None = None

    @property
    def source(self) -> str:
        return self.place.name(self.path)

    @property
    def folder(self) -> Path:
        """With links followed. A project's lies in the repository, as its file was admitted."""
        return Path(os.path.realpath(self.path)).parent if self.place.top else Path(os.path.realpath(self.path.parent))

    def runnable(self, folder: Path) -> Runnable | None:
        """Its inline shell."""
        shown = "\n".join(inline_commands(self.body))
        own = os.path.relpath(self.path.parent, folder) if self.place.top else str(self.path.parent)
        line = re.sub(r"\$\{CLAUDE_SKILL_DIR\}|\$CLAUDE_SKILL_DIR\b", lambda _: own, shown)
        return Runnable(f"Inline shell of /{self.name}", self.source, shown, line, folder) if shown else None


def read_skills(places: Sequence[Place], plugins: Sequence[InstalledPlugin], problems: list[str]) -> dict[str, Skill]:
    """By name. The nearer place wins a clash, and within a place a skill wins over a command."""
    found: dict[str, Skill] = {}
    for place, plugin in (*((place, None) for place in places), *((each.place, each) for each in plugins)):
        for path, name, is_command in _files(place, plugin, problems):
            try:
                skill = _skill(place, path, name, is_command)
            except SythoriaError as error:
                problems.append(skipped(place.name(path), error))
                continue
            if plugin:
                skill = replace(
                    skill, name=f"{plugin.name}:{skill.name.removeprefix(f'{plugin.name}:')}", plugin=plugin
                )
            first = found.setdefault(skill.name, skill)
            if (
                first.place == place
                and as_name(name) == skill.name != as_name(first.path.parent.name)
                and not is_command
            ):
                first, skill = skill, first  # the other is a copy that kept this one's name
                found[first.name] = first
            if first.place == place and first.body != skill.body:
                problems.append(skipped(skill.source, f"{first.source} has the same name"))
    return found


def as_name(text: str) -> str:
    return "-".join(folded(text).split())


def meant_by(name: str, known: Mapping[str, T]) -> T | None:
    """`review` also finds the only `plugin:review`, and `plugin:review` a `review` that was installed by itself."""
    name = as_name(name).lstrip("/")
    longer = [each for each in known if each.partition(":")[2] == name]
    return known.get(name) or known.get(longer[0] if len(longer) == 1 else name.partition(":")[2])


def called_by(text: str) -> tuple[str, str]:
    """The name that a message starts with after / or :, if any, and its arguments."""
    found = _CALL.match(text)
    return (as_name(found[1]), text[found.end() :].strip()) if found else ("", "")


def _files(place: Place, plugin: InstalledPlugin | None, problems: list[str]) -> Iterator[tuple[Path, str, bool]]:
    skills = plugin.paths("skills") if plugin else [place.folder / ".agents/skills", place.claude / "skills"]
    for folder in (*skills, *(plugin.paths("commands") if plugin else [place.claude / "commands"])):
        try:
            if folder in skills:
                yield from ((path, path.parent.name, False) for path in _skill_files(place, folder, bool(plugin)))
            else:
                for path in place.markdown_files(folder):
                    yield path, ":".join(path.relative_to(folder).parts or [path.name])[: -len(".md")], True
        except SythoriaError as error:
            problems.append(skipped(f"The rest of {place.name(folder)}", error))


def _skill_files(place: Place, top: Path, may_be_one: bool) -> Iterator[Path]:
    """A link that is broken or leaves the repository counts as a skill, so that reading names it."""
    pending, seen = [(top, 0)], set[str]()
    for count, (folder, depth) in enumerate(pending):
        if count > _MOST_FOLDERS:
            raise SythoriaError(f"it has over {_MOST_FOLDERS:,} entries")
        if os.path.islink(folder):
            real = os.path.realpath(folder)
            if real in seen:
                continue
            if not os.path.exists(real) or (place.top and not Path(real).is_relative_to(place.top)):
                yield folder / "SKILL.md"
                continue
        names = names_in(folder)
        if (depth or may_be_one) and (own := next((name for name in names if name.upper() == "SKILL.MD"), None)):
            yield folder / own
        elif depth < _DEEPEST:
            seen.add(os.path.realpath(folder))
            pending += ((folder / name, depth + 1) for name in names if not name.startswith("."))


def _skill(place: Place, path: Path, by_path: str, is_command: bool) -> Skill:
    document = place.document(path)
    names = [by_path] if is_command else [document.text("name"), by_path]
    if not (name := next(filter(NAME.fullmatch, map(as_name, names)), "")):
        raise SythoriaError("its name may hold only letters, digits, hyphens, dots and underscores")
    if not document.body and not document.text("description"):
        raise SythoriaError("it is empty")
    return Skill(
        name=name,
        description=_description(document),
        body=document.body or document.text("description"),
        path=path,
        place=place,
        is_command=is_command,
        hint=one_line(document.text("argument-hint")),
        argument_names=document.items("arguments", spaced=True) or (),
        for_model=not is_command and not document.switch("disable-model-invocation", False),
        for_user=document.switch("user-invocable", True),
    )


def _description(document: Document) -> str:
    said = document.text("description") or document.body.partition("\n")[0].lstrip("# ")
    return one_line(f"{said} {document.text('when_to_use')}", _LONGEST_DESCRIPTION)

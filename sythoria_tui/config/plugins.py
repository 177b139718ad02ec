"""The Claude Code plugins that the user has installed, and where each keeps its parts."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from sythoria_tui.config.json_files import as_list, parse_object, read_object
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.text import one_line
from sythoria_tui.workspace.setup.setup_files import Place, Problems, skipped

_MOST = 200


class _Installation(Struct, rename="camel"):
    install_path: str
    project_path: str = ""  # if it was installed for one project alone


class InstalledPlugin(Struct, frozen=True):
    name: str
    place: Place
    manifest: dict[str, Any]
    real_folder: Path
    data: Path  # for what it keeps across updates

    @property
    def variables(self) -> dict[str, str]:
        return {"CLAUDE_PLUGIN_ROOT": self.place.folder.as_posix(), "CLAUDE_PLUGIN_DATA": self.data.as_posix()}

    def paths(self, kind: str) -> list[Path]:
        """Of its skills, commands or agents. What the manifest lists adds to skills/, and replaces the other two."""
        named = [self._inside(each) for each in as_list(self.manifest.get(kind)) if isinstance(each, str)]
        usual = [self.place.folder / kind] * (kind == "skills" or not named)
        return list(dict.fromkeys(usual + list(filter(None, named))))

    def tables(self, kind: str, usual: str, problems: Problems) -> Iterator[tuple[str, object]]:
        """Its hooks or servers, from the usual file and from the manifest, each with its source."""
        given = as_list(self.manifest.get(kind))
        paths = filter(None, (self._inside(each) for each in (usual, *given) if isinstance(each, str)))
        found = [(self.place.folder / ".claude-plugin/plugin.json", each) for each in given if isinstance(each, dict)]
        for path in filter(os.path.lexists, dict.fromkeys(paths)):
            text = ""
            try:
                found.append((path, parse_object(text := self.place.read(path))))
            except SythoriaError as error:
                problems.skip(self.place.name(path), error, is_guard="PreToolUse" in text)
        yield from ((self.place.name(path), self._filled(table.get(kind, table))) for path, table in found)

    def _inside(self, name: str) -> Path | None:
        path = Path(os.path.normpath(self.place.folder / name.removeprefix("${CLAUDE_PLUGIN_ROOT}/")))
        return path if path.is_relative_to(self.place.folder) and "\0" not in name else None

    def _filled(self, value: object) -> object:
        text = msgspec.json.encode(value).decode()
        for name, path in self.variables.items():
            text = text.replace(f"${{{name}}}", msgspec.json.encode(path).decode()[1:-1])
        return msgspec.json.decode(text)


def read_plugins(
    home: Place, project: Path, enabled: Mapping[str, object], problems: Problems
) -> list[InstalledPlugin]:
    """Those that no settings file turns off."""
    if not os.path.lexists(path := home.claude / "plugins/installed_plugins.json"):
        return []
    try:
        table = read_object(home, path).get("plugins", {})
        if not isinstance(table, dict) or len(table) > _MOST:
            raise SythoriaError(f"it needs an object `plugins`, of up to {_MOST} plugins")
    except SythoriaError as error:
        problems.append(skipped(home.name(path), error))
        return []
    found: dict[str, InstalledPlugin] = {}
    for key, entry in sorted(table.items()):
        try:
            if enabled.get(key) is not False and (plugin := _plugin(key, entry, home, project)):
                found.setdefault(plugin.name, plugin)
        except (SythoriaError, ValueError, msgspec.ValidationError) as error:
            problems.append(skipped(f"The plugin {one_line(key)}", error))
    return list(found.values())


def _plugin(key: str, entry: object, home: Place, project: Path) -> InstalledPlugin | None:
    installations = msgspec.convert(as_list(entry), list[_Installation])
    here = [
        each
        for each in installations
        if each.project_path and project.is_relative_to(os.path.realpath(each.project_path))
    ]
    if not (chosen := next(iter(here + [each for each in installations if not each.project_path]), None)):
        return None
    place = home._replace(folder=home.claude / "plugins" / os.path.expanduser(chosen.install_path))
    if not os.path.isdir(place.folder):
        raise SythoriaError(f"its folder, {one_line(str(place.folder), 300)}, is gone")
    path = place.folder / ".claude-plugin/plugin.json"
    try:
        manifest = read_object(place, path) if os.path.lexists(path) else {}
    except SythoriaError as error:
        raise SythoriaError(f"{place.name(path)}: {error}") from error
    name = re.sub(r"[^\w.-]+", "-", str(manifest.get("name") or key.partition("@")[0])).lower()
    data = home.claude / "plugins/data" / re.sub(r"[^\w-]", "-", key)
    return InstalledPlugin(name, place, manifest, Path(os.path.realpath(place.folder)), data)

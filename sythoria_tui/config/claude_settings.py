"""Hooks and permission rules from .claude/settings.json. Nothing else in that file has any effect here."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from sythoria_tui.config.hooks import Hook, parse_hooks
from sythoria_tui.config.json_files import read_object
from sythoria_tui.config.permissions import Rule, parse_rule
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.text import one_line
from sythoria_tui.workspace.setup.setup_files import Place, skipped

_IGNORED = {
    "allow": "a file grants nothing here. Choose “always” when asked, or use :auto",
    "additionalDirectories": "a file grants nothing here. Use :add-dir",
}
_MOST_RULES = 2000


class ClaudeSettings(Struct):
    hooks: list[Hook] = []
    deny: list[Rule] = []
    ask: list[Rule] = []
    servers_off: list[str] = []


def read_settings(places: Sequence[Place], project: Path, problems: list[str]) -> ClaudeSettings:
    """All the files add up. `disableAllHooks` counts in the nearest that has it, and a project's spares the user's."""
    found, hooks_off = ClaudeSettings(), dict[bool, bool]()
    for place, source, table in _files(places, problems):
        folder, is_users = place.folder if place.top else project, place.top is None
        if isinstance(off := table.get("disableAllHooks"), bool):
            hooks_off.setdefault(is_users, off)
        if table.get("hooks") and not hooks_off.get(is_users):
            found.hooks += parse_hooks(table["hooks"], source, folder, True, problems)
        found.servers_off += map(str, _listed(table.get("disabledMcpjsonServers")))
        permissions = table.get("permissions") or {}
        if not isinstance(permissions, dict):
            problems.append(skipped(f"`permissions` in {source}", "it must be an object"))
            continue
        for kind, rules in (("deny", found.deny), ("ask", found.ask)):
            texts = _listed(permissions.get(kind))
            if len(texts) > _MOST_RULES:
                problems.append(skipped(f"The end of permissions.{kind} in {source}", f"{_MOST_RULES:,} rules count"))
            for text in texts[:_MOST_RULES]:
                try:
                    rules.append(
                        parse_rule(text, source, place.folder if place.top else place.folder / ".claude", folder)
                    )
                except SythoriaError as error:
                    problems.append(skipped(f"The {kind} rule {one_line(str(text))} in {source}", error))
        problems += (
            f"permissions.{key} in {source} is ignored: {why}." for key, why in _IGNORED.items() if permissions.get(key)
        )
    if hooks_off.get(True) and hooks_off.get(False, True):
        found.hooks = []
    return found


def _files(places: Sequence[Place], problems: list[str]) -> Iterator[tuple[Place, str, dict[str, Any]]]:
    for place in places:
        for path in (place.folder / ".claude/settings.local.json", place.folder / ".claude/settings.json"):
            try:
                if os.path.lexists(path):
                    yield place, place.name(path), read_object(place, path)
            except SythoriaError as error:
                problems.append(skipped(place.name(path), error))


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value] if value else []

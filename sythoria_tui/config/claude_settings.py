"""Hooks, permission rules and the choice of plugins, from .claude/settings.json. Its other keys have no effect here."""

import os
import re
from collections.abc import Container, Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from msgspec import Struct

from sythoria_tui.config.hooks import Hook, parse_hooks
from sythoria_tui.config.json_files import as_list, parse_object
from sythoria_tui.config.permissions import Rule, parse_rule
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import one_line
from sythoria_tui.workspace.setup.setup_files import Place, Problems

_IGNORED = {
    "allow": "a file grants nothing here. Choose “always” when asked, or use :auto",
    "additionalDirectories": "a file grants nothing here. Use :add-dir",
}
_GUARD = lazy_re(r"\b(?:deny|ask|PreToolUse)\b", re.IGNORECASE)
_REMARK = lazy_re(r"\s*(?:#|//|\Z)")  # JSON has no comments, so people put them among the rules
_MOST_RULES = 2000


class ClaudeSettings(Struct):
    hooks: list[Hook] = []
    deny: list[Rule] = []
    ask: list[Rule] = []
    servers_off: list[str] = []
    plugins: dict[str, object] = {}  # on or off, by name
    has_no_hooks: bool = False  # the user has turned all of them off


def read_settings(
    places: Sequence[Place], project: Path, guarding: Container[str], problems: Problems
) -> ClaudeSettings:
    """All the files add up. `disableAllHooks` counts in the nearest that has it, and a project's spares the user's.

    `guarding` are the files that held a guard when they were last read.
    """
    found, hooks_off = ClaudeSettings(), dict[bool, bool]()
    for place, source, table in _files(places, guarding, problems):
        folder, is_users = place.folder if place.top else project, place.top is None
        if isinstance(off := table.get("disableAllHooks"), bool):
            hooks_off.setdefault(is_users, off)
        if table.get("hooks") and not hooks_off.get(is_users):
            found.hooks += parse_hooks(table["hooks"], source, folder, True, problems)
        found.servers_off += map(str, as_list(table.get("disabledMcpjsonServers")))
        if isinstance(plugins := table.get("enabledPlugins"), dict):
            found.plugins = plugins | found.plugins
        permissions = _permissions(table, source, problems)
        for kind, rules in (("deny", found.deny), ("ask", found.ask)):
            texts = as_list(permissions.get(kind))
            if len(texts) > _MOST_RULES:
                problems.skip(f"permissions.{kind} in {source}", f"it has over {_MOST_RULES:,} rules", is_guard=True)
            for text in (each for each in texts[:_MOST_RULES] if not _REMARK.match(str(each))):
                try:
                    rules.append(parse_rule(text, source, place.folder if place.top else place.claude, folder))
                except SythoriaError as error:
                    problems.skip(f"The {kind} rule {one_line(str(text))} in {source}", error, is_guard=True)
        problems += (
            f"permissions.{key} in {source} is ignored: {why}." for key, why in _IGNORED.items() if permissions.get(key)
        )
    if hooks_off.get(True) and hooks_off.get(False, True):
        found.hooks, found.has_no_hooks = [], True
    return found


def _permissions(table: dict[str, Any], source: str, problems: Problems) -> dict[str, Any]:
    """Rules under a misspelled or misplaced key would guard nothing, unnoticed."""
    permissions = table.get("permissions") or {}
    if not isinstance(permissions, dict):
        problems.skip(f"`permissions` in {source}", "it must be an object", is_guard=True)
        return {}
    for keys, known in ((table, ["permissions", "deny"]), (permissions, ["deny", "ask"])):
        for key, value in keys.items():
            if value and key[:1].isalpha() and (meant := get_close_matches(key.lower(), known, 1, 0.75)):
                right = "permissions.deny" if keys is table and meant == ["deny"] else meant[0]
                if key != right and isinstance(value, list | dict):
                    problems.skip(f"`{one_line(key)}` in {source}", f"it should be `{right}`", is_guard=True)
    return permissions


def _files(
    places: Sequence[Place], guarding: Container[str], problems: Problems
) -> Iterator[tuple[Place, str, dict[str, Any]]]:
    for place in places:
        for path in filter(os.path.lexists, (place.claude / "settings.local.json", place.claude / "settings.json")):
            source, text = place.name(path), None
            try:
                # It may be a link to the user's dotfiles; none of it is sent.
                text = place._replace(top=None).read(path)
                yield place, source, parse_object(text)
            except SythoriaError as error:
                may_guard = os.path.isfile(path) if text is None else bool(_GUARD.search(text))
                problems.skip(source, error, is_guard=may_guard or source in guarding)

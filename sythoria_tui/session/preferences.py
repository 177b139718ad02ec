"""The choices that a session saves in config.toml."""

from collections.abc import Callable
from urllib.parse import urlsplit

import msgspec

from sythoria_tui.agent.grants import GrantChange
from sythoria_tui.config.load import Table, subtable, update_config
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.model import Effort, ModelChoice
from sythoria_tui.domain.records import Mode
from sythoria_tui.domain.settings import Grants, Settings
from sythoria_tui.providers.endpoint import same_server
from sythoria_tui.providers.presets import PRESETS
from sythoria_tui.session.selection import Role


class Preferences:
    def __init__(self, enabled: bool, notify: Callable[[str], None]) -> None:
        self._enabled, self._notify = enabled, notify

    async def save_grants(self, project: str, changed: GrantChange) -> None:
        def change(config: Table) -> None:
            table = subtable(config, "grants", project)
            saved = Grants(
                edits=bool(table.get("edits")),
                commands=tuple(table.get("commands", ())),
                tools=tuple(table.get("tools", ())),
                hosts=tuple(table.get("hosts", ())),
                network=tuple(table.get("network", ())),
            )
            for name, value in msgspec.structs.asdict(changed(saved)).items():
                if not value:
                    table.pop(name, None)
                elif value != getattr(saved, name):
                    table[name] = list(value) if isinstance(value, tuple) else value
            if not table:
                del config["grants"][project]

        await self._save(change)

    async def save_theme(self, theme: str) -> None:
        await self._save(lambda config: config.update(theme=theme))

    async def save_effort(self, mode: Mode, effort: Effort | None) -> None:
        name = "plan_effort" if mode == "plan" else "effort"
        await self._save(lambda config: config.update({name: effort}) if effort else config.pop(name, None))

    async def save_address(self, provider: str, url: str) -> None:
        await self._save(lambda config: _set_address(config, provider, url))

    async def save_model(self, role: Role, choice: ModelChoice, settings: Settings) -> None:
        def change(config: Table) -> None:
            if role == "agent":
                _release_top_level(config, choice.provider)
            prefix = "" if role == "agent" else f"{role}_"
            config[f"{prefix}provider"] = choice.provider
            if choice.model:
                config[f"{prefix}model"] = choice.model
            else:
                config.pop(f"{prefix}model", None)
            # A hosted service that a flag redirects for one run stays where it was.
            is_hosted = choice.provider in PRESETS and PRESETS[choice.provider].hosted
            if settings.base_url and choice.provider == (settings.provider or "custom") and not is_hosted:
                _set_address(config, choice.provider, settings.base_url)

        await self._save(change)

    async def _save(self, change: Callable[[Table], object]) -> None:
        try:
            if self._enabled:
                await update_config(change)
        except SythoriaError as error:
            self._notify(str(error))


def _release_top_level(config: Table, successor: str) -> None:
    """What was said of the provider so far moves under its name: its address and key are not its successor's."""
    before = config.get("provider") or ("custom" if "base_url" in config else successor)
    if before == successor:
        return
    for name in ("base_url", "key_env", "key_command", "extra_body"):
        if name in config:
            subtable(config, "providers", before)[name] = config.pop(name).unwrap()
    for role in ("plan", "summary", "child"):
        if f"{role}_model" in config:
            config.setdefault(f"{role}_provider", str(before))


def _set_address(config: Table, provider: str, url: str) -> None:
    if urlsplit(url).password or urlsplit(url).query:
        raise SythoriaError("The choice holds for now, but is not saved: the server's URL may hold a key.")
    at_top = "base_url" in config and config.get("provider", "custom") == provider
    table = config if at_top else subtable(config, "providers", provider)
    if "base_url" in table and not same_server(table["base_url"], url):
        for paired in ("key_env", "key_command", "headers"):
            table.pop(paired, None)
    table["base_url"] = url

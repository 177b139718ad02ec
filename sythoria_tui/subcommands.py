"""`sythoria doctor` and `sythoria map`."""

import asyncio
import shutil
import sys
from collections.abc import Mapping
from contextlib import aclosing, closing
from pathlib import Path

import msgspec

from sythoria_tui.config.load import config_file
from sythoria_tui.context.tokens import count
from sythoria_tui.domain.errors import SythoriaError, UsageError
from sythoria_tui.domain.model import ModelChoice
from sythoria_tui.domain.settings import Settings
from sythoria_tui.domain.text import printable, redacted
from sythoria_tui.folders import cache_folder, data_folder
from sythoria_tui.log import log_file
from sythoria_tui.providers.client import HttpProvider
from sythoria_tui.providers.doctor import examine
from sythoria_tui.providers.endpoint import origin_of, parse_url
from sythoria_tui.providers.keys import known_secrets
from sythoria_tui.sandbox.bounds import Place
from sythoria_tui.sandbox.box import Sandbox
from sythoria_tui.session.built_in import BuiltIn
from sythoria_tui.session.models import ModelPool
from sythoria_tui.session.selection import Selection
from sythoria_tui.store.sqlite import SqliteStore, default_database
from sythoria_tui.workspace.signatures.scanner import ProjectScanner


def print_map(path: str, tokens: int | None, settings: Settings) -> int:
    if tokens is not None and tokens < 1:
        raise UsageError("--tokens takes a number from 1 up.")
    context = asyncio.run(ProjectScanner(legacy_encoding=settings.legacy_encoding).scan(path, _progress))
    _progress("", 0, 0)
    for problem in context.problems:
        print(f"sythoria: {printable(problem)}", file=sys.stderr)
    if text := context.render(tokens, count):
        print(text, flush=True)
    else:
        print("sythoria: there are no signatures to show.", file=sys.stderr)
    return 0


def doctor(settings: Settings, sources: Mapping[str, str]) -> int:
    return 0 if asyncio.run(_Doctor(settings).examine(sources)) else 1


def _progress(activity: str, done: int, total: int) -> None:
    if sys.stderr.isatty():
        print(
            f"\r\x1b[K{printable(activity)}{f' {done / total:.0%}' if total else ''}",
            end="",
            file=sys.stderr,
            flush=True,
        )


class _Doctor:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._healthy = True

    async def examine(self, sources: Mapping[str, str]) -> bool:
        self._say("Settings")
        for name, value in msgspec.structs.asdict(self._settings).items():
            if name in sources or value not in (None, {}, ()):
                self._say(f"  {name} = {_shown(name, value)}  ({sources.get(name, 'default')})")
        self._say(f"\nFiles\n  config: {config_file()}\n  data: {data_folder()}\n  cache: {cache_folder()}")
        self._say(f"  log: {log_file()}")
        self._say(f"  git: {shutil.which('git') or 'not found, so there are no worktrees'}")
        self._say(f"  ripgrep: {shutil.which('rg') or 'not found, so searching is slower'}")
        await asyncio.to_thread(self._try_sandbox)
        store, selection = SqliteStore(default_database()), Selection(self._settings, None, hosted=False)
        try:
            await store.get("", "")
        except SythoriaError as error:
            self._finding("database", False, str(error))
        built_in = BuiltIn(self._settings, store, self._say, lambda _: asyncio.sleep(0, True))
        try:
            async with aclosing(ModelPool(self._settings, selection, None, built_in)) as models:
                for choice in dict.fromkeys([selection.of("agent"), selection.of("plan"), selection.of("summary")]):
                    await self._try(models, choice)
        finally:
            await store.close()
        return self._healthy

    def _try_sandbox(self) -> None:
        """Without auto, nothing needs it."""
        self._say("\nSandbox")
        with closing(Sandbox(self._settings.sandbox.writable)) as sandbox:
            try:
                sandbox.confinement(Place(Path.cwd().resolve()))
                self._finding("sandbox", True, "bubblewrap passed its self-test, so --auto can run commands here")
            except SythoriaError as error:
                if self._settings.auto:
                    self._finding("sandbox", False, str(error))
                else:
                    self._say(f"  --auto would ask before each command, as the sandbox cannot be used: {error}")
        for warning in sandbox.warnings:
            self._finding("writable", False, warning)

    async def _try(self, models: ModelPool, choice: ModelChoice) -> None:
        self._say(f"\nModel {models.label(choice)} {f'({choice.provider})' * bool(choice.provider)}".rstrip())
        try:
            model = await models.ready(choice, _progress)
            assert isinstance(model.provider, HttpProvider)
            async for finding in examine(model.provider, model.name):
                configured = f"; {model.window.tokens:,} are configured" * (model.window.source == "configured")
                self._finding(finding.name, finding.ok, finding.text + configured * (finding.name == "window"))
        except SythoriaError as error:
            self._finding("setup", False, str(error))

    def _finding(self, name: str, ok: bool, text: str) -> None:
        self._healthy &= ok
        self._say(f"  {'ok    ' if ok else 'FAILED'} {name}: {text}")

    def _say(self, text: str) -> None:
        _progress("", 0, 0)
        print(printable(redacted(text, known_secrets(self._settings))), flush=True)


def _shown(name: str, value: object) -> str:
    """Tables and a URL's password or query may hold keys."""
    if isinstance(value, dict):
        return ", ".join(value)
    if name == "base_url" and isinstance(value, str):
        url = parse_url(value)
        return origin_of(url) + url.path
    return msgspec.json.encode(value).decode()

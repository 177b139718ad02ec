"""A session's view of each project's setup, and which of it may run. Nothing is read until it is asked for."""

import asyncio
import time
from collections.abc import Container, Iterable
from pathlib import Path

from msgspec.structs import replace

from sythoria_tui.config.known_secrets import KnownSecrets
from sythoria_tui.config.setup import Setup, read_named, read_setup
from sythoria_tui.config.trust import Runnable, fingerprint, save_trust, saved_trust
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.settings import McpServer, Settings

_MOST_NAMED = 5
_DECLINED = "declined:"  # before a fingerprint
_LISTING_SECONDS = 3  # completion asks at each key


class Trust:
    """By project, the fingerprints of what the user has accepted."""

    def __init__(self) -> None:
        self.shown: set[str] = set()  # to the user, in full
        self._saved: dict[Path, set[str]] = {}
        self._until_exit: dict[Path, set[str]] = {}

    def load(self, project: Path) -> None:
        """It blocks."""
        self._saved[project] = saved_trust(project)

    def covers(self, project: Path, mark: str) -> bool:
        return mark in self._saved.get(project, ()) or mark in self._until_exit.get(project, ())

    def was_declined(self, project: Path, mark: str) -> bool:
        return self.covers(project, _DECLINED + mark)

    def waiting(self, project: Path, setup: Setup) -> dict[Runnable, str]:
        return {each: mark for each, mark in setup.runnables.items() if not self.covers(project, mark)}

    async def may_run(self, project: Path, runnable: Runnable, project_dir: Path | None = None) -> bool:
        """Looks at the files as they are now, since the model may have changed them in this very turn."""
        if not self._saved.get(project) and not self._until_exit.get(project):
            return False
        return self.covers(project, await asyncio.to_thread(fingerprint, runnable, project_dir))

    async def decline(self, project: Path, marks: Iterable[str]) -> None:
        """Nothing is trusted any more, and calls no longer ask on behalf of these guards."""
        await self.save(project, (_DECLINED + mark for mark in marks))

    def lent(self, project: Path) -> tuple[str, ...]:
        return tuple(self._until_exit.get(project, ()))

    def lend(self, project: Path, marks: Iterable[str]) -> None:
        """For this process alone."""
        self._until_exit[project] = set(marks)

    async def save(self, project: Path, marks: Iterable[str]) -> None:
        """Replaces all that was trusted before."""
        await asyncio.to_thread(save_trust, project, saved := set(marks))
        self._saved[project], self._until_exit[project] = saved, set()


class Setups:
    def __init__(self, settings: Settings) -> None:
        self.trust = Trust()
        self.secrets = KnownSecrets()
        self.added_folders: tuple[Path, ...] = ()  # readable beside the project
        self.taken_names: Container[str] = ()  # by our own commands
        self._settings = settings
        self._read: dict[Path, Setup] = {}
        self._listings: dict[Path, tuple[float, Setup]] = {}
        self._servers: dict[tuple[Path, Path], dict[str, tuple[McpServer, Path]]] = {}
        self._has_launched = False
        self._told: set[str] = set()

    def known(self, project: Path) -> Setup:
        """As it was last read."""
        return self._read.get(project) or Setup()

    async def get(self, project: Path) -> Setup:
        return self._read.get(project) or await self.refresh(project)

    async def refresh(self, project: Path) -> Setup:
        """Runs get it from here on. While a guard is broken this raises, and those at work keep the last good one."""
        setup = await self.read(project)
        if setup.broken_guards:
            raise SythoriaError("\n".join([*setup.broken_guards[:_MOST_NAMED], "Mend that, and try again."]))
        self._read[project] = setup
        self._servers.clear()
        return setup

    async def read(self, project: Path) -> Setup:
        """As it is on disk, to show it. Work in progress keeps the setup that it began with."""

        def read() -> Setup:
            if self._settings.user_setup:
                self.trust.load(project)
            setup = read_setup(project, self._settings, self.known(project))
            shadowed = (each for each in setup.skills.values() if each.for_user and each.name in self.taken_names)
            clashes = (f"/{each.name} runs our own command. Rename {each.source} to call it up." for each in shadowed)
            return replace(setup, problems=(*setup.problems, *clashes))

        setup = await asyncio.to_thread(read)
        self._listings[project] = time.monotonic(), setup
        return setup

    async def launched(self, project: Path) -> None:
        """--trust covers what is there now, in the first project alone."""
        if self._settings.trust and not self._has_launched:
            self._has_launched = True
            self.trust.lend(project, (await self.read(project)).runnables.values())

    def listed(self, project: Path) -> Setup:
        """The skills, commands and agents, as they were last seen."""
        return self._listings[project][1] if project in self._listings else Setup()

    async def listing(self, project: Path) -> Setup:
        """The skills, commands and agents, as they were a moment ago at most."""
        seen = self._listings.get(project)
        if self._settings.user_setup and (not seen or time.monotonic() - seen[0] > _LISTING_SECONDS):
            named = await asyncio.to_thread(read_named, project, self._settings)
            self._listings[project] = time.monotonic(), named
        return self.listed(project)

    async def servers(self, project: Path, folder: Path) -> dict[str, tuple[McpServer, Path]]:
        """The trusted ones of .mcp.json, each with the folder that it starts in, for an agent in `folder`."""
        setup = await self.get(project)
        if (project, folder) not in self._servers:  # until the next message, so that none is stopped within a turn
            trusted = {}
            for name, server in setup.servers.items():
                if await self.trust.may_run(project, runnable := server.runnable.moved(project, folder)):
                    trusted[name] = server.config, runnable.folder
            self._servers[project, folder] = trusted
        return self._servers[project, folder]

    def add_folder(self, folder: Path) -> None:
        self.added_folders = tuple(dict.fromkeys((*self.added_folders, folder)))

    def untold(self, texts: Iterable[str]) -> list[str]:
        """Those that the user has not heard in this session, and is about to."""
        new = [text for text in dict.fromkeys(texts) if text not in self._told]
        self._told.update(new)
        return new

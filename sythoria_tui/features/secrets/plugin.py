"""Finds the protected files of the repository in time for the filter, which `Agent.clean` applies."""

import asyncio
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.call import Call
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.config.permissions import denied_paths
from sythoria_tui.config.skills import called_by
from sythoria_tui.domain.entries import Attachment
from sythoria_tui.domain.errors import SythoriaError, ToolError
from sythoria_tui.domain.text import HIDDEN_KEY
from sythoria_tui.domain.tools import ToolOutput
from sythoria_tui.workspace.files.ignore import is_secret_name, names_in, repository_root
from sythoria_tui.workspace.files.paths import locate
from sythoria_tui.workspace.files.threads import Stop, in_thread
from sythoria_tui.workspace.scanner import Folder, Scanner, Tree
from sythoria_tui.workspace.setup.setup_files import home_folder

_SETTINGS = ("", ".yml", ".yaml", ".json", ".toml", ".ini", ".cfg", ".conf", ".properties", ".tfvars", ".txt")
_MOST_LISTED = 500  # files that only the user's lists protect, which may be a whole data set
_MEANING = f"[{HIDDEN_KEY[1:-1]}: a secret that is hidden from you. The real value is intact.]"


class Hiding(Plugin):
    def __init__(self, chat: Chat) -> None:
        self._chat = chat.agent
        self._searches: dict[Path, _Search] = {}
        self._explained: set[str] = set()  # to these agents

    async def learn(self, agent: Agent) -> None:
        """Brings what the filter knows up to date with the files."""
        top = await asyncio.to_thread(_top_to_search, agent.project)
        folders = filter(None, [top, agent.spec.worktree])
        scanners = [agent.services.workspaces.at(str(folder)).scanner for folder in folders]
        await in_thread(partial(self._learn, agent, scanners))

    async def message_came(self, text: str, attachments: Sequence[Attachment]) -> None:
        """Plain talk searches nothing."""
        if attachments or "@" in text or called_by(text)[0]:
            await self.learn(self._chat)
        else:
            await asyncio.to_thread(_learn_nearby, self._chat)

    async def vet_message(self, text: str) -> str:
        if self._chat.services.setups.known(self._chat.project).hooks:
            await self.learn(self._chat)
        return ""

    async def before(self, call: Call) -> None:
        await self.learn(call.agent)
        if call.scope.kind == "edits":
            await asyncio.to_thread(_keep_hidden, call)
        call.context = replace(call.context, secrets=call.agent.secrets)

    async def vet(self, call: Call) -> None:
        """File tools put the real value back. Nothing can do that for a command or a server."""
        is_opaque = call.scope.kind in ("command", "nothing") or isinstance(call.arguments, dict)
        is_the_models = call.origin != "goal" and call.tool.effect != "read"
        if is_opaque and is_the_models and HIDDEN_KEY.encode() in msgspec.json.encode(call.arguments):
            raise ToolError(
                f"Not run: {HIDDEN_KEY} stands for a hidden secret, and would take the real one's place. "
                "Use edit_file, or read the value from its variable or file. To mean those words, split them."
            )

    async def after(self, call: Call, output: ToolOutput) -> ToolOutput:
        agent = call.agent
        if call.tool.effect == "execute":
            await self.learn(agent)
        if agent.id not in self._explained and call.origin != "goal" and HIDDEN_KEY in output.text:
            self._explained.add(agent.id)
            call.addenda.append(_MEANING)
        return output

    def _learn(self, agent: Agent, scanners: list[Scanner], _: Stop) -> None:
        known, encoding = agent.services.setups.secrets, agent.services.settings.legacy_encoding
        _learn_nearby(agent)
        project = agent.project
        *_tests, roots = denied_paths(agent.services.setups.known(project).deny, Path(agent.spec.folder), project)
        denied = tuple(str(root) for root in roots if not project.is_relative_to(root))
        for scanner in scanners:
            with suppress(OSError, SythoriaError):  # the tools name a broken ignore file
                if not (search := self._searches.get(scanner.root)) or search.denied != denied:
                    search = self._searches[scanner.root] = _Search(scanner.root, denied)
                known.learn([f"{scanner.root}/.git/config", *search.protected(scanner.scan())], encoding)


class _Found(NamedTuple):
    folder: Folder
    is_shut: bool  # all in it is protected
    named: list[str]  # the files whose names say so
    listed: list[str]  # the settings files that an ignore file or a deny rule covers
    shut: list[str]  # the prefixes of the folders that they cover


class _Search:
    """Looks at a folder's names again only when they have changed."""

    def __init__(self, root: Path, denied: tuple[str, ...]) -> None:
        self.denied = denied
        self._root = root
        self._tree: Tree = {}
        self._found: dict[str, _Found] = {}
        self._paths: list[str] = []

    def protected(self, tree: Tree) -> list[str]:
        if tree is not self._tree:
            found, shut = dict[str, _Found](), set[str]()
            for prefix, folder in tree.items():
                if not folder.remade and ".sythoria/" not in prefix:
                    old = self._found.get(prefix)
                    is_same = old and old.folder is folder and old.is_shut == (prefix in shut)
                    found[prefix] = old if old and is_same else self._look(prefix, folder, prefix in shut)
                    shut.update(found[prefix].shut)
            listed = islice((path for each in found.values() for path in each.listed), _MOST_LISTED)
            self._paths = [*(path for each in found.values() for path in each.named), *listed]
            self._tree, self._found = tree, found
        return self._paths

    def _look(self, prefix: str, folder: Folder, is_shut: bool) -> _Found:
        path, rules = f"{self._root}/{prefix}", folder.rules

        def covered(names: Iterable[str], is_folder: bool) -> Iterator[str]:
            for name in names:
                if is_shut or path + name in self.denied or (rules.own and rules.protects(name, is_folder)):
                    yield name

        named = [path + name for name in folder.files if is_secret_name(name)]
        listed = [path + name for name in covered(folder.files, False) if os.path.splitext(name)[1] in _SETTINGS]
        return _Found(folder, is_shut, named, listed, [f"{prefix}{name}/" for name in covered(folder.folders, True)])


def _learn_nearby(agent: Agent) -> None:
    folders = {agent.project, repository_root(agent.project)}
    paths = (str(each / name) for each in folders for name in names_in(each) if is_secret_name(name))
    agent.services.setups.secrets.learn(paths, agent.services.settings.legacy_encoding)


def _top_to_search(project: Path) -> Path | None:
    """Never the whole home folder, which some keep in a repository for their dotfiles."""
    home = home_folder()
    return next((top for top in (repository_root(project), project) if not home.is_relative_to(top)), None)


def _keep_hidden(call: Call) -> None:
    """An edit may take from a secret the shape that hides it, as when it renames the variable."""
    with suppress(ToolError):
        path = locate(call.scope.subject, call.context)
        call.agent.services.setups.secrets.learn_shapes(path, call.context.legacy_encoding)


PLUGINS = (Hiding,)

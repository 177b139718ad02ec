"""What a call's folders bring with them: leave to read beside the project, and instructions of their own."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.call import Call
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.config.setup import Setup
from sythoria_tui.context.prompt import framed
from sythoria_tui.domain.entries import ToolResult
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.tools import Arguments, ToolContext, ToolOutput
from sythoria_tui.features.trust.plugin import tell_once
from sythoria_tui.workspace.files.paths import as_named, followed, protected
from sythoria_tui.workspace.setup.instructions import Instructions, instructions_below

_TITLE = "[Instructions for the files that this call touched. Follow them there.]"
_MOST_WORDS = 20  # of a command line, that are tried as paths


class AddedFolders(Plugin):
    def briefing(self, agent: Agent) -> str:
        folders = ", ".join(map(str, agent.services.setups.added_folders))
        return f"[You may also read, but not change: {folders}]" if folders else ""


class FolderInstructions(Plugin):
    """They come with the first result that touches the folder, and again once that is trimmed or gone."""

    def __init__(self, chat: Chat) -> None:
        self._on_their_way: dict[tuple[str, str], str] = {}  # the id of the call that carries each, by agent

    async def after(self, call: Call, output: ToolOutput) -> ToolOutput:
        agent = call.agent
        if call.origin == "goal" or not (names := _names(call)):
            return output
        setup = agent.services.setups.known(agent.project)
        found = await asyncio.to_thread(_instructions, names, call, setup)
        tell_once(agent, found.problems)
        texts = (
            agent.clean(framed(file)) for file in dict.fromkeys(found.files) if file not in setup.instructions.files
        )
        if new := [text for text in texts if not self._is_known(agent, text)]:
            self._on_their_way.update({(agent.id, text): call.reporter.id for text in new})
            call.addenda.append("\n".join([_TITLE, *new]))
        return output

    def _is_known(self, agent: Agent, text: str) -> bool:
        carrier = self._on_their_way.get((agent.id, text))
        if any(call.id == carrier for call in agent.transcript.open_calls):
            return True
        items = agent.transcript.view.items.values()
        carriers = [item for item in items if isinstance(item.entry, ToolResult) and text in item.entry.addendum]
        # Trimming shortens them. Where that has happened twice, they are too long for this window.
        return len(carriers) > 1 or any(text in item.message.text for item in carriers)


def in_project(path: Path, context: ToolContext) -> Path:
    """The user's own file that a worktree's stands for."""
    if context.checkout and path.is_relative_to(context.root):
        return context.checkout / path.relative_to(context.root)
    return path


def _names(call: Call) -> list[str]:
    if not isinstance(call.arguments, Arguments):
        return []
    if call.scope.kind != "command":
        return list(filter(None, [getattr(call.arguments, "path", "")]))
    folder = getattr(call.arguments, "folder", "")
    words = call.scope.subject.split(maxsplit=_MOST_WORDS)[:_MOST_WORDS]
    return [folder or ".", *(os.path.join(folder, word.strip("'\";")) for word in words)]


def _instructions(names: list[str], call: Call, setup: Setup) -> Instructions:
    context, agent = call.context, call.agent
    paths = set()
    for name in names:
        with suppress(ToolError):
            path = followed(as_named(name, context), context)
            if path.is_relative_to(context.root) and os.path.exists(path) and not protected(path, context):
                paths.add(in_project(path, context))
    below = instructions_below(agent.project, sorted(paths), setup.reach(agent.services.settings))
    rules = (rule for rule in (*setup.instructions.rules, *below.rules) if any(map(rule.covers, paths)))
    return Instructions((*below.files, *(file for rule in rules for file in rule.files)), below.problems)


PLUGINS = (AddedFolders, FolderInstructions)

"""Completing commands, ids and `@` paths."""

from pathlib import Path

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.views import CommandHelp, Suggestion
from sythoria_tui.features.command import Command
from sythoria_tui.protocol.requests import Suggest
from sythoria_tui.session.commands.table import COMMANDS, users_commands
from sythoria_tui.session.core import Session
from sythoria_tui.workspace.files.completion import PathCompleter

_MOST = 50
_MENTION = lazy_re(r"""(?<![\w@.])@("[^"\n]*|[^\s"@]*)\Z""")
_LONGEST_MENTION = 256


class Suggestions:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._paths: tuple[Path, PathCompleter] | None = None

    async def answer(self, request: Suggest) -> list[Suggestion]:
        text = request.text
        if mention := _MENTION.search(text, max(len(text) - _LONGEST_MENTION, 0)):
            paths = await self._completer().complete(mention[1], _MOST)
            return [Suggestion(path + " " * (not path.rstrip('"').endswith("/")), mention.start(1)) for path in paths]
        return (await self._for_command(text[1:]))[:_MOST] if text.startswith((":", "/")) else []

    def _completer(self) -> PathCompleter:
        chat = self._session.chat
        folder = Path(chat.folder)
        if not self._paths or self._paths[0] != folder:
            self._paths = folder, PathCompleter(folder)
        return self._paths[1]

    async def _for_command(self, typed: str) -> list[Suggestion]:
        own = await users_commands(self._session)
        known: list[Command[Session] | CommandHelp] = [*COMMANDS.values(), *own]
        named = [command for command in known if command.name.startswith(typed.lower())]
        if named:
            return [Suggestion(each.name + " " * bool(each.arguments), 1, each.summary) for each in named]
        for name, command in COMMANDS.items():
            if command.complete and typed.lower().startswith(f"{name} "):
                *given, begun = typed[len(name) + 1 :].split(" ")
                choices = command.complete(self._session, given)
                start = 1 + len(typed) - len(begun)
                return [
                    Suggestion(f"{word} ", start, about)
                    for word, about in choices
                    if word.lower().startswith(begun.lower())
                ]
        return []

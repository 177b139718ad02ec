"""Reading the setup afresh for each message, and telling the user what is broken or waits for trust."""

import asyncio
from collections.abc import Iterable, Sequence
from pathlib import Path

from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.agent.run import Run
from sythoria_tui.config.trust import Runnable, described
from sythoria_tui.domain.entries import Attachment
from sythoria_tui.domain.events import Notice
from sythoria_tui.domain.text import counted, printable

_MOST_LINES = 24  # of a notice
_MOST_CHARACTERS = 2400


class Loading(Plugin):
    def __init__(self, chat: Chat) -> None:
        self._chat = chat.run
        self._read_for: Path | None = None  # the message that starts the next turn

    async def message_came(self, text: str, attachments: Sequence[Attachment]) -> None:
        await self._chat.services.setups.refresh(project := self._chat.project)
        self._read_for = project

    async def run_prepares(self, run: Run) -> None:
        setups = run.services.setups
        is_stale = not run.parent and self._read_for != run.project
        setup = await (setups.refresh if is_stale else setups.get)(run.project)
        tell_once(run, setup.problems)
        waiting = setups.trust.waiting(run.project, setup).items()
        await ask_for_trust(
            run, {each: mark for each, mark in waiting if not setups.trust.was_declined(run.project, mark)}
        )

    async def run_ended(self, run: Run, report: str) -> None:
        if not run.parent:
            self._read_for = None


def tell_once(run: Run, texts: Iterable[str]) -> None:
    if new := run.services.setups.untold(texts):
        run.services.emit(Notice(printable(run.clean("\n".join(new)))))


async def ask_for_trust(run: Run, waiting: dict[Runnable, str]) -> None:
    """Once for each version of a thing."""
    services = run.services
    if not services.setups.untold(f"{run.project} {mark}" for mark in waiting.values()):
        return
    how = ":trust allows" if services.person.present else "--trust, or :trust in the app, allows"
    text = await asyncio.to_thread(described, waiting)
    if text.count("\n") < _MOST_LINES and len(text) < _MOST_CHARACTERS:
        services.setups.trust.shown.update(waiting.values())
        text = f"This is skipped until you trust it. {how} it to run, with your rights and no sandbox:\n{text}"
    else:
        text = f"{counted(len(waiting), 'thing')} in your setup would run programs, and must be trusted first. " + (
            ":trust shows them." if services.person.in_app else f"{how} them; :hooks and :mcp list them."
        )
    services.emit(Notice(run.without_keys(text)))


PLUGINS = (Loading,)

"""Reading the setup afresh for each message, and telling the user what is broken or waits for trust."""

import asyncio
from collections.abc import Iterable, Sequence
from pathlib import Path

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.config.trust import Runnable, described
from sythoria_tui.domain.entries import Attachment
from sythoria_tui.domain.events import Notice
from sythoria_tui.domain.text import counted, printable

_MOST_LINES = 24  # of a notice
_MOST_CHARACTERS = 2400


class Loading(Plugin):
    def __init__(self, chat: Chat) -> None:
        self._chat = chat.agent
        self._read_for: Path | None = None  # the message that starts the next turn

    async def message_came(self, text: str, attachments: Sequence[Attachment]) -> None:
        await self._chat.services.setups.refresh(project := self._chat.project)
        self._read_for = project

    async def agent_prepares(self, agent: Agent) -> None:
        setups = agent.services.setups
        is_stale = not agent.parent and self._read_for != agent.project
        setup = await (setups.refresh if is_stale else setups.get)(agent.project)
        tell_once(agent, setup.problems)
        waiting = setups.trust.waiting(agent.project, setup).items()
        await ask_for_trust(
            agent, {each: mark for each, mark in waiting if not setups.trust.was_declined(agent.project, mark)}
        )

    async def agent_ended(self, agent: Agent, report: str) -> None:
        if not agent.parent:
            self._read_for = None


def tell_once(agent: Agent, texts: Iterable[str]) -> None:
    if new := agent.services.setups.untold(texts):
        agent.services.emit(Notice(printable(agent.clean("\n".join(new)))))


async def ask_for_trust(agent: Agent, waiting: dict[Runnable, str]) -> None:
    """Once for each version of a thing."""
    services = agent.services
    if not services.setups.untold(f"{agent.project} {mark}" for mark in waiting.values()):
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
    services.emit(Notice(agent.without_keys(text)))


PLUGINS = (Loading,)

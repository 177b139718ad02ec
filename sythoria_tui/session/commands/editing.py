"""Commands with which the user edits what the model sees. They act at once, also in the middle of a turn."""

import re
from collections.abc import Awaitable, Callable

from sythoria_tui.domain.entries import full_text, speaker
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.model import ReadyModel
from sythoria_tui.domain.text import one_line
from sythoria_tui.features.command import BadForm, Choices, Command
from sythoria_tui.session.core import Session
from sythoria_tui.session.work import Job

_OFFERED = 50


def _start(session: Session, typed: str, edit: Callable[[ReadyModel], Awaitable[str]]) -> None:
    async def run() -> None:
        said = await edit(await session.models.ready(session.selection.current, session.chat.agent.doing))
        await session.chat.agent.remark(said)

    session.work.start_now(Job(typed, run))


def _number(text: str) -> int:
    if not (found := re.fullmatch(r"#?(\d{1,9})", text)):
        raise BadForm(f"{one_line(text, 30)!r} is not the number of one message.")
    return int(found[1])


def _named(group: tuple[int, ...]) -> str:
    return f"message {group[0]}" if len(group) == 1 else f"the call in message {group[0]} with its results"


async def _drop(session: Session, text: str) -> None:
    seq = _number(text)

    async def drop(model: ReadyModel) -> str:
        view = session.chat.transcript.view
        in_summary = view.covered(seq)
        group = (await session.chat.engine.drop(model, seq)).group
        advice = " The summary may still speak of it; :summary shows that." if in_summary else ""
        return f"Dropped {_named(group)}. :keep {seq} brings it back, if it fits whole.{advice}"

    _start(session, f":drop {seq}", drop)


async def _keep(session: Session, text: str) -> None:
    seq = _number(text)

    async def keep(model: ReadyModel) -> str:
        group = (await session.chat.engine.keep(model, seq)).group
        return f"Keeping {_named(group)} whole, through any compaction."

    _start(session, f":keep {seq}", keep)


async def _summary(session: Session, text: str) -> None:
    async def replace(model: ReadyModel) -> str:
        await session.chat.engine.replace_summary(model, text)
        return "The summary is replaced."

    if text:
        _start(session, f":summary {text}", replace)
    else:
        cut = session.chat.transcript.view.cut
        session.notify((cut and cut.summary) or "There is no summary yet. :compact has one written.")


async def _skip(session: Session, _: str) -> None:
    if not session.chat.engine.skip_wait():
        raise UsageError("Nothing is waiting for a summary.")


def _messages(session: Session, given: list[str]) -> Choices:
    """The dropped ones, and then the newest."""
    view = session.chat.transcript.view
    dropped = [message for seq in sorted(view.dropped) for message in view.between(seq, seq + 1)]
    newest = [message for message in view.between(0, view.end)[: -_OFFERED - 1 : -1] if message.seq not in view.dropped]
    offered = () if given else (*dropped, *newest)
    return [(str(message.seq), f"{speaker(message)}: {one_line(full_text(message)[:200])}") for message in offered]


COMMANDS = (
    Command("drop", "N", "Leave message N out of later requests", _drop, _messages),
    Command("keep", "N", "Bring message N back, and hold it through compaction", _keep, _messages),
    Command("summary", "[TEXT]", "Show the summary, or replace it", _summary),
    Command("skip", "", "Go on without the summary that the run waits for", _skip),
)

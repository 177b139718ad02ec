"""From a plan to the work."""

from sythoria_tui.agent.chat import Typed
from sythoria_tui.domain.entries import InboxItem, UserMessage
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.features.command import BadForm, Command
from sythoria_tui.session.commands.context import start_from
from sythoria_tui.session.core import Session

_APPROVED = "I approve the plan. Carry it out now, and check the result."
_MOST_REQUESTS = 6  # of the user's last messages, that a fresh conversation is given


async def _approve(session: Session, where: str) -> None:
    if where.lower() not in ("", "fresh"):
        raise BadForm(f"{one_line(where, 40)!r} is no place for the work.")
    session.refuse_if_busy(":approve")
    chat = session.chat
    if not chat.has_plan:
        raise UsageError("There is no plan to approve. Switch with :mode plan, and ask for one.")
    if where:
        if not await session.may_leave():
            return
        messages = [entry for entry in chat.transcript.entries if isinstance(entry, UserMessage)]
        said = "\n".join(f"<user>{message.text}</user>" for message in messages[-_MOST_REQUESTS:])
        text = f"What the user asked for:\n{said}\n\nThe plan:\n{chat.last_answer}"
        handoff = InboxItem(kind="handoff", title=f"Plan from conversation {chat.id}", text=text)
        await uninterrupted(start_from(session, handoff, one_line(f"Work on: {chat.record.title}")))
    session.switch_mode("agent")
    session.work.add(Typed(_APPROVED))


COMMANDS = (
    Command(
        "approve",
        "[fresh]",
        "Start Agent mode on the plan, here or in a fresh conversation",
        _approve,
        lambda _, given: [] if given else [("fresh", "from the plan alone")],
    ),
)

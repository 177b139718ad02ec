"""Commands about what the model is sent."""

from msgspec.structs import replace

from sythoria_tui.agent.chat import Typed, next_record
from sythoria_tui.agent.loop import deliver
from sythoria_tui.context.head import ledger
from sythoria_tui.domain.entries import InboxItem, Sent
from sythoria_tui.domain.errors import ProviderError, SythoriaError
from sythoria_tui.domain.model import ReadyModel
from sythoria_tui.domain.text import counted, one_line
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.features.command import Command
from sythoria_tui.features.worktrees.plugin import Isolation
from sythoria_tui.session.core import Session
from sythoria_tui.session.work import Job

_SHORT_HANDOFF = 500  # tokens; unlike a compaction, it is of use even if it saves none
_ANOTHER_WRITER = "Try again, or choose the writer with :model summary NAME."


async def _before_summary(session: Session, activity: str) -> ReadyModel:
    chat = session.chat
    await chat.catch_up()
    if not chat.transcript.view.items and not chat.transcript.view.cut:
        raise SythoriaError("There is nothing to summarize yet.")
    chat.apply_choices()
    model = await chat.agent.model()
    await session.models.ready(session.selection.of("summary"), chat.agent.doing)
    chat.agent.doing(activity)
    return model


async def _compact(session: Session, focus: str) -> None:
    async def compact() -> None:
        agent = session.chat.agent
        model = await _before_summary(session, "Summarizing")
        if agent.transcript.view.end <= agent.transcript.view.start:
            session.notify("Nothing has been said since the last summary.")
            return
        try:
            await agent.engine.compact(model, focus)
        except ProviderError as error:
            raise ProviderError(f"Nothing was compacted. {error} {_ANOTHER_WRITER}") from error
        summarized = counted(agent.transcript.view.counts().summarized, "message")
        await agent.remark(f"Compacted: {summarized} summarized · transcript intact")

    session.work.add(Job(f":compact {focus}".strip(), compact))


async def start_from(session: Session, handoff: InboxItem, title: str) -> None:
    """Opens a fresh conversation, linked to this one, with its pins and its worktree."""
    old = session.chat
    record = next_record(old.record, keeps_goal=True)
    new = session.new_chat(replace(record, title=title, worktree=old.record.worktree))
    await new.transcript.adopt([handoff, *old.transcript.view.pins])
    await deliver(new.agent)
    old.plugin(Isolation).forget()
    await session.switch_to(new)


async def _new_task(session: Session, focus: str) -> None:
    async def hand_off() -> None:
        old = session.chat
        model = await _before_summary(session, "Writing the handoff")
        try:
            summary = await old.engine.summarize_all(model, focus, _SHORT_HANDOFF)
        except ProviderError as error:
            raise ProviderError(
                f"No handoff could be written, so this conversation goes on. {error} {_ANOTHER_WRITER}"
            ) from error
        view = old.transcript.view
        text = "\n\n".join(filter(None, [summary.text, ledger(view), f"The focus now: {focus}" * bool(focus)]))
        handoff = InboxItem(kind="handoff", title=f"Handoff from conversation {old.id}", text=old.agent.clean(text))
        await uninterrupted(start_from(session, handoff, one_line(focus or f"After: {old.record.title}")))

    if await session.may_leave():
        session.work.add(Job(f":new-task {focus}".strip(), hand_off))


async def _pin(session: Session, text: str) -> None:
    async def pin() -> None:
        session.chat.apply_choices()
        await session.chat.engine.check_pin(await session.chat.agent.model(), text)
        await session.chat.say(Typed(text), pinned=True)

    session.work.add(Job(f":pin {text}", pin))


async def _context(session: Session, _: str) -> None:
    agent = session.chat.agent
    if requests := agent.transcript.requests_of_turn():
        report = await agent.engine.upcoming() or await agent.engine.report(requests[-1].seq)
        lines = [f"Request {number}: {_counts(sent)}" for number, sent in enumerate(requests, 1)]
        lines += [f"Next request: {_counts(report.sent)}"] if report.upcoming else []
        lines += [f"{name}: {tokens:,}" for name, tokens in report.parts]
        lines += [
            f"#{each.seq} {each.role}: {each.fate}; {each.why}: {one_line(each.preview, 60)}" for each in report.fates
        ]
        session.notify("\n".join([*lines, report.summary]).strip())
    else:
        session.notify("Nothing has been sent yet.")


def _counts(sent: Sent) -> str:
    counts = sent.counts
    return (
        f"{counts.verbatim} verbatim · {counts.omitted} omitted · {counts.condensed} condensed · "
        f"{counts.summarized} summarized — {sent.tokens:,} of {sent.window:,} tokens ({sent.window_source})"
    )


COMMANDS = (
    Command("compact", "[what to preserve]", "Summarize the conversation now", _compact),
    Command("new-task", "[focus]", "Start a fresh conversation from a handoff of this one", _new_task),
    Command("context", "", "Show what the model was sent, and what was left out", _context),
    Command("pin", "TEXT", "Say something that compaction always keeps", _pin),
)

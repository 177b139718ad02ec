"""Commands that show what turns did to the files, and take it back."""

from msgspec.structs import replace

from sythoria_tui.domain.entries import InboxItem, users_deed
from sythoria_tui.domain.records import PendingChange
from sythoria_tui.domain.text import counted, one_line
from sythoria_tui.domain.views import PastTurn
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.features.checkpoints.plugin import Checkpoints
from sythoria_tui.features.checkpoints.timeline import Timeline, nth_last, starts_in
from sythoria_tui.features.checkpoints.undoing import Report, Undoing
from sythoria_tui.features.command import BadForm, Choices, Command, Host
from sythoria_tui.features.worktrees.commands import as_text, refuse_while_writing
from sythoria_tui.features.worktrees.plugin import Isolation
from sythoria_tui.protocol.requests import Diff, Turns, handles

_PARTS = {"files": "Only the files", "chat": "Only the conversation", "both": "The files and the conversation"}
_SUGGESTED = 20


def _count(word: str) -> int:
    if not (word.isdecimal() and len(word) < 10 and int(word)):
        raise BadForm(f"{one_line(word, 30)!r} is not a number of turns.")
    return int(word)


async def _ready(session: Host, command: str) -> Undoing:
    refuse_while_writing(session, command)
    session.chat.apply_choices()
    return await session.plugin(Checkpoints).undoing()


async def _tell(session: Host, verb: str, report: Report) -> InboxItem:
    posted = users_deed(f"{verb} the changes to {report.amount}", report.listing)
    await session.chat.run.post(posted)
    await session.plugin(Isolation).paths()
    return posted


async def _undo(session: Host, _: str) -> None:
    undoing = await _ready(session, ":undo")

    async def undo() -> None:
        await _tell(session, "undid", await undoing.undo())

    await uninterrupted(undo())


async def _redo(session: Host, _: str) -> None:
    undoing = await _ready(session, ":redo")

    async def redo() -> None:
        await _tell(session, "redid", await undoing.redo())

    await uninterrupted(redo())


async def _rewind(session: Host, text: str) -> None:
    words = text.lower().split()
    parts, numbers = [word for word in words if word in _PARTS], [word for word in words if word not in _PARTS]
    counts = list(map(_count, numbers))
    if len(parts) > 1 or len(counts) > 1:
        raise BadForm("It takes one number and one word at most.")
    back, part = next(iter(counts), 1), next(iter(parts), "both")
    undoing = await _ready(session, ":rewind")
    nth_last(session.chat.transcript.entries, back)
    if part == "files" or await session.may_leave():
        await uninterrupted(_go_back(session, undoing, back, part))


async def _go_back(session: Host, undoing: Undoing, back: int, part: str) -> None:
    news = None
    if part == "chat":
        if files := await undoing.files_since(back):
            news = users_deed("rewound the chat. These files keep later changes", files)
    elif report := await undoing.rewind(back):
        news = await _tell(session, "undid", report)
    elif part == "files":
        session.notify(f"The last {counted(back, 'turn').removeprefix('1 ')} left no changes to take back.")
    if part != "files":
        await _open_copy(session, back, news)


async def _open_copy(session: Host, back: int, news: InboxItem | None) -> None:
    """The copy takes over the worktree, and gets the snapshots too."""
    old = session.chat
    message = nth_last(old.transcript.entries, back).message
    await old.stop_children()
    await old.plugin(Checkpoints).commands_ended()
    new = await session.forked_chat(old.record, end=message.seq - 1, keeps_goal=True)
    try:
        await old.plugin(Checkpoints).snapshots.copy_to(new.plugin(Checkpoints).snapshots, message.seq - 1)
        new.transcript.update(worktree=old.record.worktree)
        await new.transcript.append(*[replace(news, at=0)] if news else [])
    except BaseException:
        new.transcript.update(worktree="")
        await new.close()
        await session.services.store.delete(new.id)
        raise
    old.plugin(Isolation).forget()
    await session.switch_to(new, draft=message.text)
    session.notify(f"Rewound to before: {one_line(message.text, 80)}\nThe conversation as it was: :resume {old.id}")


async def _diff(session: Host, text: str) -> None:
    entries = session.chat.transcript.entries
    back = min(_count(text), len(starts_in(entries))) if text else 0
    session.notify(as_text(await session.plugin(Checkpoints).diff("last", back)) or "No files were changed.")


def _turns(session: Host, words: list[str]) -> Choices:
    starts = reversed(starts_in(session.chat.transcript.entries)[-_SUGGESTED:])
    return [] if words else [(str(back), one_line(start.message.text)) for back, start in enumerate(starts, 1)]


def _turns_and_parts(session: Host, words: list[str]) -> Choices:
    return list(_PARTS.items()) if len(words) == 1 else _turns(session, words)


@handles(Turns)
async def _past_turns(session: Host, _: Turns) -> list[PastTurn]:
    undoing = await _ready(session, ":rewind")
    nth_last(session.chat.transcript.entries, 1)
    return await undoing.ask(Timeline.listed)


@handles(Diff)
async def _changes(session: Host, request: Diff) -> list[PendingChange]:
    return await session.plugin(Checkpoints).diff(request.span, request.number)


COMMANDS = (
    Command("undo", "", "Take back what the last turn did to the files", _undo),
    Command("redo", "", "Bring back what was undone", _redo),
    Command("rewind", "[N] [files|chat|both]", "Go back to before the Nth last turn", _rewind, _turns_and_parts),
    Command("diff", "[N]", "Show what the last N turns changed, or all of them", _diff, _turns),
)

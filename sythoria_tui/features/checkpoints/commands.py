"""Commands that show what turns did to the files, and take it back."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from sythoria_tui.context.edits import outlasting
from sythoria_tui.domain.entries import Changed, InboxItem, users_deed
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.text import counted, one_line
from sythoria_tui.domain.views import PastTurn
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.features.checkpoints import taking_back
from sythoria_tui.features.checkpoints.plugin import Checkpoints
from sythoria_tui.features.checkpoints.restoring import Conflicts
from sythoria_tui.features.checkpoints.taking_back import Outcome
from sythoria_tui.features.checkpoints.timeline import Timeline, nth_last, starts_in
from sythoria_tui.features.checkpoints.undoing import Report, Undoing
from sythoria_tui.features.command import BadForm, Choices, Command, Host, first_word
from sythoria_tui.features.worktrees.commands import refuse_while_writing
from sythoria_tui.features.worktrees.plugin import Isolation
from sythoria_tui.protocol.requests import Turns, handles
from sythoria_tui.protocol.undo import GoBack, Undoable, WhatGoesBack
from sythoria_tui.workspace.files.typed_paths import as_word, typed_paths

_PARTS = {"files": "Only the files", "chat": "Only the conversation", "both": "The files and the conversation"}
_SUGGESTED = 20


def number_of_turns(word: str) -> int:
    if not (word.isdecimal() and len(word) < 10 and int(word)):
        raise BadForm(f"{one_line(word, 30)!r} is not a number of turns.")
    return int(word)


async def ready(session: Host, command: str) -> Undoing:
    for prepare in session.plugin(Checkpoints).before_restore:
        await prepare()
    refuse_while_writing(session, command)
    session.chat.apply_choices()
    return await session.plugin(Checkpoints).undoing()


async def own_lost_worktrees(session: Host, folders: set[str]) -> None:
    """Changes in a worktree that was removed as empty, or that a copy of the conversation took over, get a new one."""
    checkpoints = session.plugin(Checkpoints)
    for folder in folders & await (await checkpoints.undoing()).ask(lambda timeline: timeline.lost_worktrees):
        await session.plugin(Isolation).turn_begins()
        session.chat.apply_choices()
        await checkpoints.snapshots.use(
            "restore the files", partial(taking_back.move, old=folder, new=session.chat.folder)
        )


async def _echo(session: Host, outcome: Outcome) -> None:
    """The model must not go on in a worktree that still has what the project has lost."""
    project, isolation = session.chat.record.project, session.plugin(Isolation)
    changes = [change for each in outcome.done if each.folder == project for change in each.changes]
    if changes and (worktree := await isolation.current()):
        echo = partial(taking_back.echo, changes=changes, project=project, worktree=str(worktree.folder))
        try:
            pending = await isolation.paths()
            changed = await session.plugin(Checkpoints).snapshots.use("restore the worktree's files", echo)
            await worktree.settle(set(changed).difference(pending))
        except SythoriaError as error:
            session.fail(error)


async def tell(session: Host, deed: str, listing: str, outcome: Outcome) -> InboxItem:
    """Tells the user and the model."""
    await _echo(session, outcome)
    await session.chat.agent.post(posted := users_deed(deed, listing))
    await session.plugin(Isolation).paths()
    for hear in session.plugin(Checkpoints).after_restore:
        await hear()
    return posted


async def _undid(session: Host, report: Report) -> InboxItem:
    return await tell(session, f"undid the changes to {report.amount}", report.listing, report.outcome)


async def _take_back(
    session: Host, undoing: Undoing, back: int, but: Sequence[str] = (), also: Sequence[str] = ()
) -> InboxItem | None:
    await own_lost_worktrees(session, {turn.folder for turn in await undoing.turns(back)})
    return await _undid(session, report) if (report := await undoing.undo(back, but, also)) else None


async def _undo(session: Host, text: str) -> None:
    undoing = await ready(session, ":undo")
    word, rest = first_word(text)
    paths = typed_paths(rest if word == "--except" else text, Path(session.chat.folder), session.chat.project)

    async def undo() -> None:
        if word == "--except" and not paths:
            raise BadForm("Name the files to leave as they are.")
        if word == "--except" or not paths:
            try:
                await _take_back(session, undoing, 0, paths)
            except Conflicts as error:
                raise Conflicts(f"{error}\nTo take back the rest: :undo --except PATH...") from error
        else:
            await own_lost_worktrees(session, {turn.folder for turn in await undoing.ask(Timeline.remaining)})
            await _undid(session, await undoing.undo_paths(paths))

    await uninterrupted(undo())


async def _redo(session: Host, _: str) -> None:
    undoing = await ready(session, ":redo")

    async def redo() -> None:
        undo = await undoing.ask(Timeline.last_undo)
        await own_lost_worktrees(session, {undo.folder} if undo else set())
        report = await undoing.redo(partial(_echo, session))
        await tell(session, f"redid the changes to {report.amount}", report.listing, Outcome())

    await uninterrupted(redo())


async def _rewind(session: Host, text: str) -> None:
    words = text.lower().split()
    parts, numbers = [word for word in words if word in _PARTS], [word for word in words if word not in _PARTS]
    counts = list(map(number_of_turns, numbers))
    if len(parts) > 1 or len(counts) > 1:
        raise BadForm("It takes one number and one word at most.")
    back, part = next(iter(counts), 1), next(iter(parts), "both")
    undoing = await ready(session, ":rewind")
    nth_last(session.chat.transcript.entries, back)
    if part == "files" or await session.may_leave():
        await uninterrupted(_go_back(session, undoing, back, part))


async def _go_back(
    session: Host, undoing: Undoing, back: int, part: str, but: Sequence[str] = (), also: Sequence[str] = ()
) -> None:
    news = None
    if part == "chat":
        if files := await undoing.files_since(back):
            news = users_deed("rewound the chat. These files keep later changes", files)
    elif not await _take_back(session, undoing, back, but, also) and part == "files":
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
        await new.transcript.append(*outlasting(old.transcript.entries, message.seq - 1), *filter(None, [news]))
    except BaseException:
        new.transcript.update(worktree="")
        await new.close()
        await session.services.store.delete(new.id)
        raise
    if old.worktree:
        await old.plugin(Checkpoints).forget(old.worktree, is_discarded=False)
    old.plugin(Isolation).forget()
    await session.switch_to(new, draft=message.text)
    session.notify(f"Rewound to before: {one_line(message.text, 80)}\nThe conversation as it was: :resume {old.id}")


def _changed_paths(session: Host, words: list[str]) -> Choices:
    """From the transcript, as a key must not wait for the snapshots."""
    lines = (entry for entry in reversed(session.chat.transcript.entries) if isinstance(entry, Changed))
    paths = dict.fromkeys(each.path for line in lines for each in line.paths)
    return [(word, "") for path in paths if (word := as_word(path)) not in words]


def recent_turns(session: Host, words: list[str]) -> Choices:
    starts = reversed(starts_in(session.chat.transcript.entries)[-_SUGGESTED:])
    return [] if words else [(str(back), one_line(start.message.text)) for back, start in enumerate(starts, 1)]


def _turns_and_parts(session: Host, words: list[str]) -> Choices:
    return list(_PARTS.items()) if len(words) == 1 else recent_turns(session, words)


@handles(Turns)
async def _past_turns(session: Host, _: Turns) -> list[PastTurn]:
    undoing = await ready(session, ":rewind")
    nth_last(session.chat.transcript.entries, 1)
    return await undoing.ask(Timeline.listed)


@handles(WhatGoesBack)
async def _preview(session: Host, request: WhatGoesBack) -> list[Undoable]:
    return await (await ready(session, ":rewind" if request.back else ":undo")).preview(request.back)


@handles(GoBack)
async def _go_back_but(session: Host, request: GoBack) -> None:
    undoing = await ready(session, ":rewind" if request.back else ":undo")
    if not (request.back and request.with_chat):
        await uninterrupted(_go_back(session, undoing, request.back, "files", request.but, request.also))
    elif await session.may_leave():
        await uninterrupted(_go_back(session, undoing, request.back, "both", request.but, request.also))


COMMANDS = (
    Command("undo", "[--except] [PATH...]", "Take back what the last turn did, or these files", _undo, _changed_paths),
    Command("redo", "", "Bring back what was undone", _redo),
    Command("rewind", "[N] [files|chat|both]", "Go back to before the Nth last turn", _rewind, _turns_and_parts),
)

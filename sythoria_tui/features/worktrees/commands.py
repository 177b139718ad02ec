"""Commands for the worktree."""

from collections.abc import Awaitable, Callable

from sythoria_tui.domain.entries import users_deed
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.text import counted, first_few, one_line
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.features.background.plugin import BackgroundCommands
from sythoria_tui.features.checkpoints.plugin import Checkpoints
from sythoria_tui.features.command import Choices, Command, Host
from sythoria_tui.features.commit.plugin import Commits
from sythoria_tui.features.worktrees.lifecycle import Worktree, check
from sythoria_tui.features.worktrees.plugin import Isolation
from sythoria_tui.workspace.files.typed_paths import as_word, typed_paths
from sythoria_tui.workspace.merging.versions import parents

_NAMED = 40


def _listed(paths: tuple[str, ...]) -> str:
    return "\n".join(first_few(paths, _NAMED))


def refuse_while_writing(session: Host, command: str) -> None:
    session.refuse_if_busy(command)
    for agent in session.chat.tree.active:
        if agent.spec.kind == "builder" or (agent.spec.kind == "subagent" and agent.spec.worktree):
            raise SythoriaError(
                f"{agent.record.title} is still working in the worktree. Wait, or :task cancel {agent.id}"
            )


async def drop_worktree(session: Host, is_discarded: bool | None = None) -> None:
    """Its children and this session's grants end with it."""
    if not (worktree := await session.plugin(Isolation).current()):
        return
    await _end_children(session)
    await session.plugin(Checkpoints).forget(str(worktree.folder), is_discarded)
    await session.plugin(Isolation).discard()


async def _end_children(session: Host) -> None:
    tree = session.chat.tree
    await session.plugin(BackgroundCommands).stop_all(worktree_only=True)
    await tree.cancel(agent for agent in tree.active if agent.spec.worktree)
    for agent in tree.children.values():
        if agent.spec.worktree and agent.record.state == "interrupted":
            await tree.give_up(agent)
    session.chat.gate.forget_session()
    await session.services.workspaces.release(session.chat.worktree)


async def existing(session: Host) -> Worktree:
    if worktree := await session.plugin(Isolation).current():
        return worktree
    advice = "The next turn creates one." if session.chat.record.isolated else ":worktree on starts one."
    raise SythoriaError(f"There is no worktree. {advice}")


async def _switch(session: Host, isolated: bool, notice: str) -> None:
    await session.chat.change(isolated=isolated)
    session.notify(notice)


async def _on(session: Host, _: str) -> None:
    await check(session.chat.project)
    if not session.chat.record.isolated:
        session.plugin(Isolation).refuse_if_kept("turn the worktree on")
    await _switch(session, True, "From the next turn, edits and commands go to a worktree until you apply them.")


async def _off(session: Host, _: str) -> None:
    if await session.plugin(Isolation).current():
        refuse_while_writing(session, ":worktree off")
        await session.plugin(Isolation).refuse_if_pending("turn the worktree off")
        await drop_worktree(session)
    await _switch(session, False, "From the next turn, edits and commands go to the project itself.")


async def _status(session: Host, _: str) -> None:
    chat = session.chat
    paths = await session.plugin(Isolation).paths()
    if worktree := session.plugin(Isolation).worktree:
        where = f"The worktree is {worktree.folder}, on branch {worktree.branch}."
        session.notify(f"{where} {counted(len(paths), 'file')} pending.\n{_listed(paths)}".strip())
    else:
        session.notify(
            "The worktree is on; the next turn creates it." if chat.record.isolated else "The worktree is off."
        )


def _in_turn(session: Host, activity: str, work: Callable[[], Awaitable[None]]) -> None:
    async def job() -> None:
        session.chat.agent.doing(activity)
        await work()

    session.queue(job)


async def _apply(session: Host, text: str) -> None:
    refuse_while_writing(session, ":worktree apply")
    session.plugin(Isolation).refuse_if_kept("apply the worktree")
    chat, worktree = session.chat, await existing(session)

    folder, project = str(worktree.folder), str(worktree.project)
    only = typed_paths(text, worktree.project, worktree.folder)
    if only and (unknown := _without_changes(only, await session.plugin(Isolation).paths())):
        raise SythoriaError(
            f"Nothing is pending for {one_line(', '.join(unknown), 200)}. :worktree status lists the files."
        )

    async def conclude(paths: tuple[str, ...]) -> None:
        if only:
            await session.plugin(Isolation).paths()
        else:
            await _end_children(session)
            session.plugin(Isolation).forget()
            await session.plugin(Checkpoints).forget(folder)
        deed = f"applied {'part of ' * bool(only)}the worktree to the project: {counted(len(paths), 'file')} changed"
        await chat.agent.post(users_deed(deed, f"{_listed(paths)}\n{worktree.remarks}".strip()))

    async def apply() -> None:
        paths, commits = None, [] if only else await worktree.commits()
        try:
            async with session.plugin(Checkpoints).applying(folder, project, is_partial=bool(only)):
                paths = await worktree.apply(only=only)
        finally:
            if paths is not None:
                await uninterrupted(conclude(paths))
        await session.plugin(Commits).offer(commits)

    _in_turn(session, "Applying the worktree", apply)


def _without_changes(names: list[str], pending: tuple[str, ...]) -> list[str]:
    known = {each for path in pending for each in (".", *parents(path), path)}
    return [name for name in names if name not in known]


def _pending_paths(session: Host, words: list[str]) -> Choices:
    return [(word, "") for path in session.plugin(Isolation).pending if (word := as_word(path)) not in words]


async def _discard(session: Host, _: str) -> None:
    refuse_while_writing(session, ":worktree discard")
    session.plugin(Isolation).refuse_if_kept("discard the worktree")
    chat = session.chat
    await existing(session)
    try:
        paths = await session.plugin(Isolation).paths()
        question = f"Discard the changes to {counted(len(paths), 'file')}? They cannot be got back." * bool(paths)
    except SythoriaError as error:  # a broken worktree must still be discardable
        paths, question = (), f"{error} Discard it?"

    async def discard() -> None:
        await drop_worktree(session, is_discarded=True)
        await chat.agent.post(users_deed("discarded the worktree's changes", _listed(paths)))

    if not question or await session.agrees(question):
        _in_turn(session, "Discarding the worktree", lambda: uninterrupted(discard()))


COMMANDS = (
    Command("worktree on", "", "Work in a git worktree from the next turn", _on),
    Command("worktree off", "", "Work in the project itself", _off),
    Command("worktree status", "", "Show where the worktree is and what is pending", _status),
    Command("worktree apply", "[PATH...]", "Merge the changes, or these files, into yours", _apply, _pending_paths),
    Command("worktree discard", "", "Throw the changes away", _discard),
)

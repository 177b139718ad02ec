"""Commands that move between conversations and projects, or act on a whole conversation."""

import asyncio
import time
from pathlib import Path

from msgspec.structs import replace

from sythoria_tui.agent.chat import Typed, next_record
from sythoria_tui.context.archive import remove_archives
from sythoria_tui.domain.entries import AssistantMessage, NoteToModel
from sythoria_tui.domain.errors import SessionBusy, SythoriaError
from sythoria_tui.domain.text import counted, one_line
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.features.command import Command
from sythoria_tui.features.goal.plugin import Goal
from sythoria_tui.features.worktrees.commands import drop_worktree, refuse_while_writing
from sythoria_tui.features.worktrees.plugin import Isolation
from sythoria_tui.session.core import Session
from sythoria_tui.session.work import Job
from sythoria_tui.workspace.files.typed_paths import project_folder, typed_path

_SESSIONS_LISTED = 50


async def _fresh(session: Session) -> None:
    record = replace(next_record(session.chat.record), follows="")
    await session.switch_to(session.new_chat(record if session.has_budget else replace(record, budget="")))


async def _new(session: Session, _: str) -> None:
    session.refuse_if_busy(":new")
    if await session.may_leave():
        await uninterrupted(_fresh(session))


async def _sessions(session: Session, _: str) -> None:
    lines = [
        f"{chat.id}  {time.strftime('%Y-%m-%d %H:%M', time.localtime(chat.updated))}  {chat.title}"
        for chat in (await session.conversations_here())[:_SESSIONS_LISTED]
    ]
    session.notify("\n".join(lines) or "There are no conversations in this project yet.")


async def _resume(session: Session, name: str) -> None:
    session.refuse_if_busy(":resume")
    record = await session.find(name)
    if not record or record.id == session.chat.id or not await session.may_leave():
        return
    try:
        chat = await session.stored_chat(record)
    except SessionBusy:
        question = f"Conversation {record.id} is open in another process. Work on a copy of it?"
        if not session.person.confirm or not await session.agrees(question):
            raise
        chat = await session.forked_chat(record)
    await uninterrupted(session.switch_to(chat))


async def _retry(session: Session, _: str) -> None:
    session.refuse_if_busy(":retry")
    chat = session.chat
    view = chat.transcript.view
    if not (newest := view.words.newest):
        raise SythoriaError("There is no message to retry.")
    last = next((item.entry for item in reversed(view.items.values()) if not isinstance(item.entry, NoteToModel)), None)
    answered = last is None or (isinstance(last, AssistantMessage) and not last.calls)
    session.work.add(Typed(newest.text, newest.attachments) if answered else Job("", session.take_turn))


async def _project(session: Session, text: str) -> None:
    chat = session.chat
    folder = await asyncio.to_thread(project_folder, typed_path(text, chat.project))
    if folder != chat.project:
        await chat.plugin(Isolation).refuse_if_pending("switch project")
        if await chat.plugin(Isolation).current():
            refuse_while_writing(session, ":project")
            await drop_worktree(session)
        earlier = dict.fromkeys([*chat.record.earlier_projects, str(chat.project)])
        session.gate.forget_session()
        if chat.record.goal:
            await chat.plugin(Goal).set("")
            session.notify("The goal was that of the last project, and is cleared.")
        await chat.change(project=str(folder), earlier_projects=tuple(earlier))
    session.notify(f"{'From the next turn, the' if session.work.busy else 'The'} project is {folder}.")


async def _delete(session: Session, _: str) -> None:
    chat = session.chat
    await chat.plugin(Isolation).refuse_if_pending("delete the conversation")
    refuse_while_writing(session, ":delete")
    children = f" and its {counted(len(chat.tree.children), 'task')}" * bool(chat.tree.children)
    if await session.agrees(f"Delete this conversation{children} for good? The project's files stay as they are."):
        await uninterrupted(_erase(session))


async def _erase(session: Session) -> None:
    chat = session.chat
    record = chat.record
    await chat.stop_children()
    for plugin in chat.plugins:
        await plugin.deleted()
    records = [record, *(agent.record for agent in chat.tree.children.values())]
    try:
        for project in map(Path, {record.project, *record.earlier_projects}):
            await session.inputs.forget(project, record.id)
            await asyncio.to_thread(remove_archives, project, records)
    except OSError as error:
        session.fail(SythoriaError(f"An archive could not be removed: {error}. Delete it by hand."))
    await session.store.delete(record.id)
    await session.store.unlock(record.id)
    chat.transcript.stored = False
    await _fresh(session)
    session.notify(f"Conversation {record.id} was deleted.")


async def _rename(session: Session, title: str) -> None:
    await session.chat.change(title=one_line(title))
    session.notify(f"This conversation is now called {session.chat.record.title}")


COMMANDS = (
    Command("retry", "", "Try the last message again", _retry),
    Command("project", "PATH", "Work in another folder", _project),
    Command("sessions", "", "Pick an earlier conversation", _sessions),
    Command("resume", "ID", "Open an earlier conversation", _resume),
    Command("rename", "TITLE", "Give this conversation a title", _rename),
    Command("new", "", "Start a new conversation", _new),
    Command("delete", "", "Delete this conversation, its children and its archives", _delete),
)

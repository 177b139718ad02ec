"""Commands for background tasks, and for any child by its id."""

import asyncio

from sythoria_tui.agent.run import Run
from sythoria_tui.domain.entries import InboxItem
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.events import RunChanged
from sythoria_tui.domain.model import NO_MODEL
from sythoria_tui.domain.text import compact_number, one_line
from sythoria_tui.features.background.plugin import BackgroundCommands
from sythoria_tui.features.command import BadForm, Choices, Command, Host, around_bar, first_word
from sythoria_tui.features.delegation.plugin import MAX_UNREAD
from sythoria_tui.features.export.markdown import as_markdown
from sythoria_tui.features.jobs.plugin import SideJobs, as_run
from sythoria_tui.features.teams.teams import Teams


def require_delegation(session: Host) -> None:
    if not session.services.settings.sub_agents:
        raise UsageError("Tasks and teams are turned off. Start without --no-sub-agents (sub_agents in config.toml).")
    if not session.chat.selection.current.provider:
        raise UsageError(NO_MODEL)


def refuse_if_ended_for_good(run: Run) -> None:
    if run.lost_worktree:
        raise UsageError(f"{run.record.title} worked in a worktree that was applied or discarded. Start it anew.")


async def renew_and_wake(session: Host, run: Run) -> None:
    chat, teams = session.chat, session.plugin(Teams)
    if run.spec.kind == "builder":  # its board gives it work
        if not run.active:
            await teams.resuming_team(teams.find(run.record.team), run.id)
        return
    await teams.resuming(run)
    chat.tree.renew(run)
    if not run.active:
        run.rights.renew()
        chat.tree.wake(run)


def _child(session: Host, name: str) -> Run:
    if run := session.chat.tree.children.get(name.strip().lower()):
        return run
    if name.strip().lower() in session.plugin(BackgroundCommands).by_id:
        raise UsageError("That is a background command, which can only be shown or cancelled.")
    if name.strip().lower() in session.plugin(SideJobs).rows:
        raise UsageError(f"That is a side job, which is a conversation of its own. Open it with :resume {name}")
    raise BadForm(f"There is no task {one_line(name, 40)!r}; :task list shows the ids.")


def _line(now: RunChanged) -> str:
    tokens = f" · {compact_number(now.tokens)} tok" * (now.kind != "command")
    return f"{now.id} · {now.title} · {now.kind}, {now.state} · {now.seconds:.0f} s{tokens}"


def _rows(session: Host) -> list[RunChanged]:
    chat = session.chat
    children = [child.describe() for child in chat.tree.children.values()]
    children += map(as_run, chat.plugin(SideJobs).rows.values())
    return children + [command.describe() for command in chat.plugin(BackgroundCommands).by_id.values()]


async def start_task(session: Host, text: str) -> None:
    require_delegation(session)
    if not text:
        raise BadForm("The prompt is missing.")
    title, prompt = around_bar(text, "title", "prompt") if "|" in text else (one_line(text, 40), text)
    chat = session.chat
    run = chat.tree.draft(chat.run, await chat.spec_for("task", title), title)
    await chat.tree.commit(run, prompt)
    chat.tree.wake(run)
    session.notify(f"Task {run.id} started: {run.record.title}")


async def _list(session: Host, _: str) -> None:
    for row in (rows := _rows(session)):
        session.emit(row)
    session.notify("\n".join(map(_line, rows)) or "There are no tasks. Start one with :task start TITLE | PROMPT")


async def _show(session: Host, name: str) -> None:
    shown = session.plugin(BackgroundCommands).by_id.get(name.lower()) or _child(session, name)
    if isinstance(shown, Run):
        await shown.transcript.load()
        session.notify(f"{_line(shown.describe())}\n\n{as_markdown(shown.transcript.entries)}")
    else:
        session.notify(f"{_line(shown.describe())}\n\n{await asyncio.to_thread(shown.running.output)}")


async def _to_background(session: Host, _: str) -> None:
    session.plugin(BackgroundCommands).move_running(session.chat.run)


async def _cancel(session: Host, name: str) -> None:
    if command := session.plugin(BackgroundCommands).by_id.get(name.lower()):
        if command.state != "running":
            raise UsageError(f"That command is not running: it is {command.state}.")
        await command.stop()
        return
    if name.lower() in session.plugin(SideJobs).rows:
        await session.plugin(SideJobs).stop(name.lower())
        return
    run = _child(session, name)
    if run.active:
        await session.chat.tree.cancel([run])
    elif run.record.state == "interrupted":
        await session.chat.tree.give_up(run)
    else:
        raise UsageError(f"{run.record.title} is not running: it is {run.record.state}.")


async def _resume(session: Host, name: str) -> None:
    require_delegation(session)
    run = _child(session, name)
    refuse_if_ended_for_good(run)
    if run.requests_left > 0 and (run.active or run.record.state == "done"):
        raise UsageError(
            f"{run.record.title} is {run.record.state}. To give it more to do: :task message {run.id} TEXT"
        )
    await renew_and_wake(session, run)


async def _message(session: Host, text: str) -> None:
    require_delegation(session)
    name, message = first_word(text)
    run = _child(session, name)
    refuse_if_ended_for_good(run)
    if not (message := message.removeprefix("|").strip()):
        raise BadForm("The message is empty.")
    await run.transcript.load()
    if len(run.transcript.inbox) >= MAX_UNREAD:
        raise UsageError(f"Not sent: {run.record.title} has {MAX_UNREAD} unread messages.")
    await session.chat.tree.post(run, InboxItem(kind="mail", title="Message from the user", text=message, by_user=True))
    await renew_and_wake(session, run)


def _ids(session: Host, given: list[str]) -> Choices:
    return [] if given else [(row.id, f"{row.title} · {row.state}") for row in reversed(_rows(session))]


COMMANDS = (
    Command("task start", "[TITLE |] PROMPT", "Start a read-only task in the background", start_task),
    Command("task list", "", "List every child, with its id and state", _list),
    Command("task show", "ID", "Open a child's transcript", _show, _ids),
    Command("task cancel", "ID", "Stop a child and all that it started", _cancel, _ids),
    Command("task resume", "ID", "Let a child that was stopped go on", _resume, _ids),
    Command("task message", "ID TEXT", "Send a child a follow-up", _message, _ids),
    Command("background", "", "Let the running command go on in the background", _to_background),
)

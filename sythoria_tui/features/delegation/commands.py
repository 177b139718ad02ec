"""Commands for background tasks, and for any child by its id."""

import asyncio

from sythoria_tui.agent.agent import Agent
from sythoria_tui.domain.entries import InboxItem
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.events import ChildChanged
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


def refuse_if_ended_for_good(agent: Agent) -> None:
    if agent.lost_worktree:
        raise UsageError(f"{agent.record.title} worked in a worktree that was applied or discarded. Start it anew.")


async def renew_and_wake(session: Host, agent: Agent) -> None:
    chat, teams = session.chat, session.plugin(Teams)
    if agent.spec.kind == "builder":  # its board gives it work
        if not agent.active:
            await teams.resuming_team(teams.find(agent.record.team), agent.id)
        return
    await teams.resuming(agent)
    chat.tree.renew(agent)
    if not agent.active:
        agent.rights.renew()
        chat.tree.wake(agent)


def _child(session: Host, name: str) -> Agent:
    if agent := session.chat.tree.children.get(name.strip().lower()):
        return agent
    if name.strip().lower() in session.plugin(BackgroundCommands).by_id:
        raise UsageError("That is a background command, which can only be shown or cancelled.")
    if name.strip().lower() in session.plugin(SideJobs).rows:
        raise UsageError(f"That is a side job, which is a conversation of its own. Open it with :resume {name}")
    raise BadForm(f"There is no task {one_line(name, 40)!r}; :task list shows the ids.")


def _line(now: ChildChanged) -> str:
    tokens = f" · {compact_number(now.tokens)} tok" * (now.kind != "command")
    return f"{now.id} · {now.title} · {now.kind}, {now.state} · {now.seconds:.0f} s{tokens}"


def _rows(session: Host) -> list[ChildChanged]:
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
    agent = chat.tree.draft(chat.agent, await chat.spec_for("task", title), title)
    await chat.tree.commit(agent, prompt)
    chat.tree.wake(agent)
    session.notify(f"Task {agent.id} started: {agent.record.title}")


async def _list(session: Host, _: str) -> None:
    for row in (rows := _rows(session)):
        session.emit(row)
    session.notify("\n".join(map(_line, rows)) or "There are no tasks. Start one with :task start TITLE | PROMPT")


async def _show(session: Host, name: str) -> None:
    shown = session.plugin(BackgroundCommands).by_id.get(name.lower()) or _child(session, name)
    if isinstance(shown, Agent):
        await shown.transcript.load()
        session.notify(f"{_line(shown.describe())}\n\n{as_markdown(shown.transcript.entries)}")
    else:
        session.notify(f"{_line(shown.describe())}\n\n{await asyncio.to_thread(shown.running.output)}")


async def _to_background(session: Host, _: str) -> None:
    session.plugin(BackgroundCommands).move_running(session.chat.agent)


async def _cancel(session: Host, name: str) -> None:
    if command := session.plugin(BackgroundCommands).by_id.get(name.lower()):
        if command.state != "running":
            raise UsageError(f"That command is not running: it is {command.state}.")
        await command.stop()
        return
    if name.lower() in session.plugin(SideJobs).rows:
        await session.plugin(SideJobs).stop(name.lower())
        return
    agent = _child(session, name)
    if agent.active:
        await session.chat.tree.cancel([agent])
    elif agent.record.state == "interrupted":
        await session.chat.tree.give_up(agent)
    else:
        raise UsageError(f"{agent.record.title} is not running: it is {agent.record.state}.")


async def _resume(session: Host, name: str) -> None:
    require_delegation(session)
    agent = _child(session, name)
    refuse_if_ended_for_good(agent)
    if agent.requests_left > 0 and (agent.active or agent.record.state == "done"):
        raise UsageError(
            f"{agent.record.title} is {agent.record.state}. To give it more to do: :task message {agent.id} TEXT"
        )
    await renew_and_wake(session, agent)


async def _message(session: Host, text: str) -> None:
    require_delegation(session)
    name, message = first_word(text)
    agent = _child(session, name)
    refuse_if_ended_for_good(agent)
    if not (message := message.removeprefix("|").strip()):
        raise BadForm("The message is empty.")
    await agent.transcript.load()
    if len(agent.transcript.inbox) >= MAX_UNREAD:
        raise UsageError(f"Not sent: {agent.record.title} has {MAX_UNREAD} unread messages.")
    await session.chat.tree.post(
        agent, InboxItem(kind="mail", title="Message from the user", text=message, by_user=True)
    )
    await renew_and_wake(session, agent)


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

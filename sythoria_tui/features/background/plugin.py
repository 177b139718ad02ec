"""Commands that outlast their step: rows in the task list, and the tool that reads, awaits and stops them."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

from msgspec import structs

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.call import Call, Delivery
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.context.digest import failure_digest
from sythoria_tui.domain.card import Card
from sythoria_tui.domain.confinement import Port
from sythoria_tui.domain.details import Exit
from sythoria_tui.domain.entries import InboxItem, ToolResult
from sythoria_tui.domain.errors import StoreError, ToolError, UsageError
from sythoria_tui.domain.events import ChildChanged, Notice, Output
from sythoria_tui.domain.records import AgentState, new_id
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.tools import Arguments, Tool, ToolContext, ToolOutput
from sythoria_tui.domain.waiting import first_of
from sythoria_tui.tools.running import RunningCommand

MOST_RUNNING = 8
_MOST_KEPT = 32  # of those that have ended, each with its output
_LAST_LINES, _NEWS_TOKENS = 20, 400
_LONGEST_WAIT = 1800
_WAIT_OR_LOSE = (
    "[Still running, and nobody will call you when it ends: {listed}. If you need its result, wait for it now. "
    "Otherwise give your final answer, and it is lost.]"
)
_HAS_ENDED = "[A background command has ended meanwhile. Take that into account, and finish.]"
_WHOLE_OUTPUT = 1 << 19  # characters; past this the middle may be gone, and positions mean nothing


class _Arguments(Arguments, frozen=True):
    ALIASES: ClassVar[Mapping[str, str]] = dict.fromkeys(("task_id", "shell_id", "bash_id"), "id")

    id: str
    action: Literal["output", "wait", "stop"]
    timeout: int = 0


@dataclass(eq=False)
class BackgroundCommand:
    id: str
    owner: Agent
    running: RunningCommand
    state: AgentState = "running"
    began: float = field(default_factory=time.monotonic)
    ended: float | None = None
    told: asyncio.Event = field(default_factory=asyncio.Event)  # its end is in the owner's inbox
    shown: int = 0  # characters of its output that the model has had
    ports: tuple[Port, ...] = ()
    wakes: bool = True  # its end may start a turn
    was_mentioned: bool = False  # the model has been told to wait for it or lose it

    @property
    def title(self) -> str:
        return one_line(self.owner.clean(self.running.command), 200)

    def describe(self) -> ChildChanged:
        seconds = (self.ended or time.monotonic()) - self.began
        ports = self.ports if self.state == "running" else ()
        opened = tuple(port.number for port in ports if not port.fault)
        listens = " ".join(f"port {number} not open" if fault else f"localhost:{number}" for number, fault in ports)
        channel = self.owner.channel
        return ChildChanged(self.id, self.title, self.state, "command", channel, "", listens, 0, seconds, opened)

    def ports_changed(self, ports: tuple[Port, ...]) -> None:
        for port in ports:
            if port.fault and port not in self.ports:
                said = f"Background command {self.id} listens on port {port.number} in the sandbox only: {port.fault}."
                self.owner.services.emit(Notice(said))
        self.ports = ports
        self.owner.services.emit(self.describe())

    async def stop(self) -> None:
        await self.running.stop()
        await self.told.wait()


class BackgroundCommands(Plugin):
    """One conversation's. They end with it, and at a switch to Plan, as they may be writing."""

    def __init__(self, chat: Chat) -> None:
        self.by_id: dict[str, BackgroundCommand] = {}
        self._chat = chat.agent
        self._was_woken = False  # the turn in progress began with a command's end, and not with a message
        self._is_closed = False
        self._foreground: dict[Agent, asyncio.Event] = {}  # for each run that is in a command, the wish to move it
        self._watchers: set[asyncio.Task[None]] = set()

    @property
    def active(self) -> list[BackgroundCommand]:
        return [command for command in self.by_id.values() if command.state == "running"]

    def check_room(self) -> None:
        if len(self.active) >= MOST_RUNNING:
            running = _listed(self.active)
            raise ToolError(
                f"Refused: at most {MOST_RUNNING} background commands run at once. Stop one first: {running}."
            )

    def move_running(self, agent: Agent) -> None:
        """Sends the command that this agent waits for to the background, or else one that a child waits for."""
        if not self._foreground:
            raise UsageError("No command of the model's is running.")
        self.check_room()
        (self._foreground.get(agent) or next(iter(self._foreground.values()))).set()

    def adopt(self, owner: Agent, running: RunningCommand) -> ToolOutput:
        self.check_room()
        command = BackgroundCommand(new_id(6), owner, running, wakes=owner is self._chat and not self._was_woken)
        self.by_id[command.id] = command
        for old in [each for each in self.by_id.values() if each.state != "running"][:-_MOST_KEPT]:
            del self.by_id[old.id]
        running.show_output = lambda text: owner.services.emit(Output(command.id, text, command.id))
        running.publish_ports(command.ports_changed)
        owner.services.emit(command.describe())
        self._watchers.add(watcher := asyncio.create_task(self._watch(command)))
        watcher.add_done_callback(self._watchers.discard)
        advice = f"[Running in the background as {command.id}. You will be told when it ends.]"
        text = f"{_last_lines(running.output())}\n{advice}".lstrip()
        return ToolOutput(text, details=Exit("background", id=command.id), advice=advice)

    async def stop_all(self, worktree_only: bool = False) -> None:
        chosen = [command for command in self.active if command.owner.spec.worktree or not worktree_only]
        await asyncio.gather(*(command.stop() for command in chosen))

    async def interrupt(self) -> None:
        await self.stop_all()

    async def opened(self) -> None:
        await self._report_lost(self._chat)

    async def user_says(self, text: str) -> str:
        self._was_woken = False
        return ""

    async def agent_began(self, agent: Agent) -> None:
        if agent.parent:
            await self._report_lost(agent)

    async def stopping(self, agent: Agent) -> str:
        person = agent.services.person
        if agent.parent or not (person.scripted or person.in_app):
            return ""
        if any(post.sender in self.by_id and _has_exited(post) for post in agent.transcript.inbox.values()):
            return _HAS_ENDED
        unheard = [each for each in self.active if not (each.was_mentioned or (each.wakes and person.watching))]
        unheard = [each for each in unheard if each.owner is agent or not person.watching]
        for command in unheard:
            command.was_mentioned = True
        return _WAIT_OR_LOSE.format(listed=_listed(unheard)) if unheard else ""

    async def agent_ended(self, agent: Agent, report: str) -> None:
        if not agent.parent:
            self._wake_if_idle()

    async def fill_card(self, card: Card) -> Card:
        left = [f"Still running when the turn ended: {each.title}" for each in self.active if each.was_mentioned]
        return structs.replace(card, unchecked=(*card.unchecked, *left))

    async def before(self, call: Call) -> None:
        if call.tool.effect == "execute" and call.origin == "model":
            call.context = replace(call.context, background=_Handover(self, call.agent))

    async def starting(self, call: Call) -> None:
        if call.context.background and call.scope.subject:
            self._foreground[call.agent] = call.context.background.requested

    async def wrote(self, call: Call, output: ToolOutput) -> None:
        self._foreground.pop(call.agent, None)

    def tools(self, agent: Agent) -> list[Tool]:
        def useful() -> bool:
            return "shell" in agent.rights.permitted() or any(each.owner is agent for each in self.by_id.values())

        async def act(arguments: _Arguments, context: ToolContext) -> Delivery:
            return await self._act(agent, arguments, context)

        about = "Manage a background command."
        return [
            Tool("background", about, _Arguments, "read", act, alone=True, optional=True, waits=True, useful=useful)
        ]

    def live_work(self, agent: Agent) -> str:
        return "\n".join(f"background command {each.id}: {each.title}" for each in self.active if each.owner is agent)

    async def closed(self) -> None:
        self._is_closed = True
        await self.stop_all()

    async def _report_lost(self, agent: Agent) -> None:
        """Of the commands that ended with an earlier process, which had no time to say so."""
        entries = agent.transcript.entries
        known = {entry.sender for entry in entries if isinstance(entry, InboxItem)} | self.by_id.keys()
        for entry in list(entries):
            started = entry.details if isinstance(entry, ToolResult) else None
            if isinstance(started, Exit) and started.how == "background" and started.id not in known:
                title = f"Background command {started.id} ended when the program did, and its output is lost"
                with suppress(StoreError):  # the next time will do
                    await agent.post(InboxItem(kind="event", title=title, text="", sender=started.id))

    async def _watch(self, command: BackgroundCommand) -> None:
        running, owner = command.running, command.owner
        try:
            await first_of(running.wait(), owner.rights.revoked.wait())
            await running.stop()
            code = running.code
            how = "was stopped" if code is None else f"ended with exit code {code}"
            news = await asyncio.to_thread(_news, running.output(), failed=bool(code))
            news += "".join(f"\n[{note}]" for note in running.network_notes())
            title = f"Background command {command.id} {how}: {command.title}"
            posted = InboxItem(
                kind="command",
                title=title,
                text=owner.clean(news),
                sender=command.id,
                label=f"Background command {command.id}: {command.title}",
                details=Exit("stopped" if code is None else "exited", code),
            )
            with suppress(StoreError):  # its row still says how it ended
                await owner.post(posted)
        finally:
            command.ended = time.monotonic()
            command.state = "cancelled" if running.code is None else "failed" if running.code else "done"
            command.told.set()
            owner.services.emit(command.describe())
        self._wake_if_idle()

    def _wake_if_idle(self) -> None:
        """Not after a turn that the user stopped, or that failed."""
        chat = self._chat

        def wakers() -> list[BackgroundCommand]:
            ended = {post.sender for post in chat.transcript.inbox.values() if _has_exited(post)}
            is_idle = chat.record.state in ("done", "partial") and not self._is_closed
            return [each for each in self.by_id.values() if is_idle and each.wakes and each.id in ended]

        def is_still_wanted() -> bool:
            for command in (waking := wakers()):
                command.wakes, self._was_woken = False, True
            return bool(waking)

        if chat.services.person.in_app and wakers():
            chat.services.wake_chat(is_still_wanted)

    async def _act(self, agent: Agent, arguments: _Arguments, context: ToolContext) -> Delivery:
        command = self.by_id.get(arguments.id.strip().lower())
        if not command or agent not in command.owner.lineage():
            raise ToolError(
                f"You have no background command {one_line(arguments.id)!r}. Running: {_listed(self.active)}."
            )
        if arguments.action == "stop":
            await command.stop()
        elif arguments.action == "wait":
            seconds = min(arguments.timeout, _LONGEST_WAIT) if arguments.timeout > 0 else context.command_timeout
            await first_of(command.running.wait(seconds), agent.has_news.wait())
        if await command.running.wait(0):
            await command.told.wait()
        output, result = await asyncio.to_thread(lambda: (command.running.output(), command.running.result()))
        start = command.shown if command.shown <= len(output) < _WHOLE_OUTPUT else 0
        command.shown = output.rfind("\n") + 1  # an unfinished line may still change
        posts = tuple(post.seq for post in agent.transcript.inbox.values() if post.sender == command.id)
        text = "[New output:]\n" * (start > 0) + result.text[start:]
        return Delivery(
            text, command.state == "failed", "output", details=result.details, advice=result.advice, delivers=posts
        )


@dataclass(frozen=True)
class _Handover:
    """What one call of the shell is given."""

    commands: BackgroundCommands
    agent: Agent
    requested: asyncio.Event = field(default_factory=asyncio.Event)

    def check_room(self) -> None:
        self.commands.check_room()

    async def adopt(self, running: RunningCommand) -> ToolOutput:
        return self.commands.adopt(self.agent, running)


def _listed(commands: list[BackgroundCommand]) -> str:
    return ", ".join(f"{each.id} ({one_line(each.title, 40)})" for each in commands) or "none"


def _has_exited(post: InboxItem) -> bool:
    return isinstance(post.details, Exit) and post.details.how == "exited"


def _last_lines(output: str) -> str:
    return "\n".join(output.rstrip("\n").rsplit("\n", _LAST_LINES)[-_LAST_LINES:])[-4 * _NEWS_TOKENS :]


def _news(output: str, failed: bool) -> str:
    return failure_digest(output, _NEWS_TOKENS) if failed else _last_lines(output)


PLUGINS = (BackgroundCommands,)

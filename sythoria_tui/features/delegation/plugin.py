"""The tools with which a model starts, messages and awaits its children."""

from functools import partial

from msgspec import Struct

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.call import Delivery
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.agent.tree import Assignment, Tree
from sythoria_tui.agent.worker import all_ended
from sythoria_tui.domain.details import Unfinished
from sythoria_tui.domain.entries import InboxItem
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.records import AgentKind
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.tools import Arguments, Tool, ToolContext

MAX_PER_CALL = 4
MAX_UNREAD = 32


class _Task(Arguments, frozen=True):
    description: str
    prompt: str


class _Subagent(Struct, frozen=True):
    role: str
    prompt: str


class _Start(Arguments, frozen=True):
    subagents: list[_Subagent]


class _Message(Arguments, frozen=True):
    id: str
    message: str


class _Wait(Arguments, frozen=True):
    ids: list[str] = []


class Delegation(Plugin):
    SERVES_EVERY_HOST = True

    def __init__(self, chat: Chat) -> None:
        self._tree = chat.tree

    def tools(self, agent: Agent) -> list[Tool]:
        tools, tool = _Tools(self._tree, agent), partial(Tool, effect="read", delegates=True, optional=True)
        ask = "Get a report from a read-only agent who sees only the prompt."
        start = f"Start up to {MAX_PER_CALL}, each seeing only its prompt. They write only in a worktree."
        message = "Follow up, also once it finished."
        wait = "Await reports, by default all."
        return [
            tool("task", ask, _Task, run=tools.task),
            tool("start_subagents", start, _Start, run=tools.start, alone=True),
            tool("message_subagent", message, _Message, run=tools.message, alone=True),
            tool("wait_subagents", wait, _Wait, run=tools.wait, alone=True, waits=True),
        ]

    def live_work(self, agent: Agent) -> str:
        live = [child for child in agent.children if child.active or child.record.state == "interrupted"]
        return "\n".join(
            f"{each.spec.kind} {each.id}, {each.record.title}: {each.record.state}"
            for each in live
            if not each.record.team
        )


class _Tools:
    def __init__(self, tree: Tree, agent: Agent) -> None:
        self._tree, self._agent = tree, agent

    async def task(self, arguments: _Task, _: ToolContext) -> Delivery:
        children = await self._start("investigator", [(arguments.description, arguments.prompt)])
        return await self._reports(children)

    async def start(self, arguments: _Start, _: ToolContext) -> str:
        if not 0 < len(arguments.subagents) <= MAX_PER_CALL:
            raise ToolError(f"Refused: one call starts 1 to {MAX_PER_CALL} subagents. Nothing was started.")
        children = await self._start("subagent", [(each.role, each.prompt) for each in arguments.subagents])
        return "\n".join(f"Started {child.id}: {child.record.title}" for child in children)

    async def message(self, arguments: _Message, _: ToolContext) -> str:
        child = self._subagent(arguments.id)
        await child.transcript.load()
        if not arguments.message.strip():
            raise ToolError("The message is empty.")
        if len(child.transcript.inbox) >= MAX_UNREAD:
            raise ToolError(f"Refused: {child.id} has {MAX_UNREAD} unread messages.")
        if reason := self._tree.why_not_woken(child):
            raise ToolError(f"Refused: {reason}.")
        if not child.active:
            self._tree.check_room(1)
        await self._tree.post(
            child, InboxItem(kind="mail", title="Follow-up", text=arguments.message, sender=self._agent.id)
        )
        self._tree.wake(child)
        return f"Sent to {child.id}. Its answer comes as a report."

    async def wait(self, arguments: _Wait, _: ToolContext) -> Delivery:
        if arguments.ids:
            return await self._reports(list(dict.fromkeys(map(self._subagent, arguments.ids))))
        senders = {post.sender for post in self._agent.transcript.inbox.values()}
        due = [child for child in self._agent.subagents() if child.active or child.id in senders]
        return await self._reports(due or self._agent.subagents()[-MAX_UNREAD:])

    async def _start(self, kind: AgentKind, jobs: list[tuple[str, str]]) -> list[Agent]:
        if not all(prompt.strip() for _, prompt in jobs):
            raise ToolError("Refused: a prompt is empty. Nothing was started.")
        agent = self._agent
        may_write, tools = kind == "subagent" and bool(agent.spec.worktree), list(agent.rights.permitted().values())
        assignments = [
            Assignment(
                title.strip() or prompt, prompt, await self._tree.child_spec(agent.spec, tools, kind, title, may_write)
            )
            for title, prompt in jobs
        ]
        return await self._tree.delegate(agent, assignments)

    def _subagent(self, name: str) -> Agent:
        own = self._agent.subagents()
        for child in reversed(own):
            if name.strip() in (child.id, child.record.title):
                return child
        known = ", ".join(f"{child.id} ({child.record.title})" for child in own[-MAX_UNREAD:]) or "none"
        raise ToolError(f"You have no subagent {one_line(name)!r}. Yours: {known}.")

    async def _reports(self, children: list[Agent]) -> Delivery:
        await all_ended(child.worker for child in children)
        agent, ids = self._agent, {child.id for child in children}
        posts = [post for post in agent.transcript.inbox.values() if post.sender in ids]
        reporting = {post.sender for post in posts}
        lines = [f"[{post.title}]\n{post.text}" for post in posts]
        lines += [
            f"[{each.id}, {each.record.title}: {each.record.state}; no new report]"
            for each in children
            if each.id not in reporting
        ]
        states = [child.record.state for child in children]
        is_error = bool(states) and all(state in ("failed", "cancelled") for state in states)
        done = states.count("done")
        return Delivery(
            "\n\n".join(lines) or "You have no subagents.",
            is_error=is_error,
            details=None if is_error or done == len(states) else Unfinished(f"{done} of {len(states)} done"),
            shape="report",
            delivers=tuple(post.seq for post in posts),
        )


PLUGINS = (Delegation,)

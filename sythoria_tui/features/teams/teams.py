"""Teams: their specialists, boards and mail. The chat is each one's coordinator."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence

import msgspec
from msgspec.structs import replace

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.agent.tree import Assignment
from sythoria_tui.domain.entries import InboxItem
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.events import TeamChanged
from sythoria_tui.domain.records import Item, Mail, Member, Team
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.features.teams import board
from sythoria_tui.features.teams.board import COORDINATOR, EVERYONE, LONGEST_TEXT

MAX_SPECIALISTS = 4
MAILBOX = 32
_MAIL_SHOWN = 50
_KEY = "teams"


class Teams(Plugin):
    def __init__(self, chat: Chat) -> None:
        self.by_id: dict[str, Team] = {}
        self.on_completion: list[Callable[[str], Awaitable[None]]] = []  # each gets the team's id
        self.on_resume: list[Callable[[str, str], Awaitable[None]]] = []  # and the builder's, if one was named
        self._tree, self._chat = chat.tree, chat.agent
        self._saving = asyncio.Lock()
        self._mailing = asyncio.Lock()
        self._started = 0

    async def load(self) -> None:
        if self._chat.transcript.stored and (kept := await self._chat.services.store.get(self._chat.id, _KEY)):
            self.by_id = {team.id: team for team in msgspec.json.decode(kept, type=list[Team])}

    async def opened(self) -> None:
        for team in self.by_id.values():
            self.announce(team)

    def briefing(self, agent: Agent) -> str:
        team = self.by_id.get(agent.record.team)
        if not team or agent.spec.kind != "specialist":
            return ""
        plan = f"\nThe team's plan: {team.plan}" * bool(team.plan)
        return f"[You are {agent.record.title}. {self.describe(team)}{plan}]"

    def live_work(self, agent: Agent) -> str:
        return "" if agent.parent else "\n".join(self._open_boards())

    def find(self, name: str) -> Team:
        if team := self.by_id.get(name.strip().lower()):
            return team
        known = ", ".join(f"{team.id} ({team.name})" for team in self.by_id.values())
        raise UsageError(
            f"There is no team {one_line(name)!r}. " + (f"There are: {known}." if known else "None was started.")
        )

    def announce(self, team: Team) -> None:
        self._chat.services.emit(
            TeamChanged(team.id, team.name, team.items, team.members, team.mail, team.cancelled, team.draft)
        )

    def agents(self, team: Team) -> list[Agent]:
        return [self._tree.children[member.run] for member in team.members]

    def describe(self, team: Team) -> str:
        members = f": {', '.join(member.name for member in team.members)}" * bool(team.members)
        return f"Team {team.id}, {team.name}{' (cancelled)' * team.cancelled}{members}. Board:\n{board.as_text(team)}"

    def _open_boards(self) -> list[str]:
        def is_live(team: Team) -> bool:
            return bool(board.open_items(team)) or any(agent.active for agent in self.agents(team))

        return [
            self.describe(replace(team, items=board.open_items(team)))
            + f"\nPlan: {one_line(team.plan, 400)}" * bool(team.plan)
            for team in self.by_id.values()
            if not team.cancelled and is_live(team)
        ]

    async def start(self, name: str, plan: str, specialists: Sequence[Assignment]) -> None:
        team_id = self._new_id()
        if not self._chat.record.title:
            self._chat.transcript.update(title=one_line(name))
        agents = [self._tree.draft(self._chat, each.spec, each.title, team_id) for each in specialists]
        members, items = [], []
        for number, (agent, (_, prompt, _)) in enumerate(zip(agents, specialists, strict=True), 1):
            await self._tree.commit(agent, prompt)
            members.append(Member(agent.record.title, agent.id, f"i{number}"))
            items.append(Item(f"i{number}", prompt[:LONGEST_TEXT], "doing", agent.record.title))
        team = Team(id=team_id, name=one_line(name), plan=plan, members=tuple(members), items=tuple(items))
        async with self._saving:
            await self._save(team)
        advice = " They read and report; you implement."
        about = f"Specialists: {', '.join(member.name for member in members)}.{advice}"
        title = f"Team {team_id} started: {team.name}"
        text = f"{plan}\n{about}".strip()
        await self._chat.post(InboxItem(kind="plan", title=title, text=text, team=team_id, advice=advice))
        for agent in agents:
            self._tree.wake(agent)

    async def open_board(self, make: Callable[[Team], Team], name: str) -> Team:
        """A team with no specialists."""
        team = make(Team(id="", name=one_line(name)))
        async with self._saving:
            await uninterrupted(self._save(team := replace(team, id=self._new_id())))
        return team

    async def change(self, team_id: str, edit: Callable[[Team], Team]) -> Team:
        """The edit sees the latest board, so two specialists cannot both win one item."""
        async with self._saving:
            team = edit(self.by_id[team_id])
            if team != self.by_id[team_id]:
                await uninterrupted(self._save(team))
            return team

    async def complete(self, team: Team, item: str, name: str) -> None:
        await self.change(team.id, lambda now: board.completed(now, item, name))
        for hear in self.on_completion:
            await hear(team.id)

    async def add(self, team: Team, text: str, by: Agent | None) -> Item:
        """`by` is the agent whose model adds it, or None for the user."""
        _refuse_if_cancelled(team)
        team = await self.change(team.id, lambda now: board.added(now, text))
        for agent in self.agents(team):
            if agent is not by:
                self._rouse(agent, by)
        return team.items[-1]

    async def mail(self, team: Team, to: str, text: str, by: Agent | None) -> None:
        _refuse_if_cancelled(team)
        board.check_text(text, "A message")
        sender = by.record.title if by and by.parent else COORDINATOR
        recipients = [agent for agent in self._recipients(team, to) if agent is not by]
        if not recipients:
            raise UsageError("That message would reach nobody but its sender.")
        async with self._mailing:
            await self._refuse_if_full(team)
            title = f"Mail from {sender} in team {team.id}"
            letter = InboxItem(
                kind="mail", title=title, text=text, sender=by.id if by else "", team=team.id, at=time.time()
            )
            for agent in recipients:
                await agent.post(letter)
        shown = Mail(
            sender, next((m.name for m in team.members if m.name.casefold() == to.casefold()), to.lower()), text
        )
        await self.change(team.id, lambda now: _logged(now, shown))
        for agent in recipients:
            if agent.parent:
                self._rouse(agent, by)

    async def cancel(self, team: Team) -> None:
        await self.change(team.id, lambda now: replace(now, cancelled=True))
        await self._tree.cancel(agent for agent in self._tree.children.values() if agent.record.team == team.id)
        for agent in self.agents(team):
            if agent.record.state == "interrupted":
                await self._tree.give_up(agent)

    async def resuming_team(self, team: Team, builder: str = "") -> None:
        await self.change(team.id, lambda now: replace(now, cancelled=False))
        for hear in self.on_resume:
            await hear(team.id, builder)

    async def resuming(self, agent: Agent) -> None:
        """Gives a specialist its assignment back, if nobody has taken it."""
        if agent.spec.kind == "specialist" and agent.record.team in self.by_id:
            await self.change(agent.record.team, lambda now: replace(board.reassigned(now, agent.id), cancelled=False))

    async def agent_ended(self, agent: Agent, report: str) -> None:
        name, state = agent.record.title, agent.record.state

        def settled(team: Team) -> Team:
            team = board.assignment_done(team, agent.id) if state == "done" else team
            return _logged(board.released(team, name), Mail(name, COORDINATOR, report))

        if agent.spec.kind == "specialist" and agent.record.team in self.by_id and state != "interrupted":
            await self.change(agent.record.team, settled)

    def _new_id(self) -> str:
        self._started = max(self._started, *(int(name[1:]) for name in self.by_id), 0) + 1
        return f"t{self._started}"

    def _recipients(self, team: Team, to: str) -> list[Agent]:
        named = {COORDINATOR: self._chat} | {agent.record.title.casefold(): agent for agent in self.agents(team)}
        if to.casefold() == EVERYONE:
            return self.agents(team)
        if agent := named.get(one_line(to).casefold()):
            return [agent]
        names = ", ".join([COORDINATOR, *(member.name for member in team.members)])
        raise UsageError(f"Team {team.id} has nobody named {one_line(to)!r}. Choose from: {names}.")

    async def _refuse_if_full(self, team: Team) -> None:
        waiting: set[tuple[float, str]] = set()  # the copies of one letter share their time
        for agent in (self._chat, *self.agents(team)):
            await agent.transcript.load()
            posts = agent.transcript.inbox.values()
            waiting |= {(post.at, post.text) for post in posts if post.team == team.id and post.kind != "plan"}
        if len(waiting) >= MAILBOX - len(team.members):
            raise UsageError(
                f"Not sent: the mailbox of team {team.id} is full. It holds {MAILBOX} undelivered messages, with room "
                "kept for reports. Specialists read theirs at their next step, and the coordinator at its next turn."
            )

    def _rouse(self, agent: Agent, by: Agent | None) -> None:
        agent.has_news.set()
        if not by:
            self._tree.renew(agent)
        if agent.record.state in ("done", "partial") and not self._tree.why_not_woken(agent):
            self._tree.wake(agent)

    async def _save(self, team: Team) -> None:
        teams = self.by_id | {team.id: team}
        await self._chat.services.store.put(self._chat.id, _KEY, msgspec.json.encode(list(teams.values())))
        self.by_id = teams
        self.announce(team)


def _logged(team: Team, mail: Mail) -> Team:
    return replace(team, mail=(*team.mail, mail)[-_MAIL_SHOWN:])


def _refuse_if_cancelled(team: Team) -> None:
    if team.cancelled:
        raise UsageError(f"Team {team.id} is cancelled. The user can start it again with :team resume {team.id}.")

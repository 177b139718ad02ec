"""Stored state that changes: conversations, teams and worktrees. A field is never renamed or removed."""

import os
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from sythoria_tui.domain.model import ModelChoice

Mode = Literal["plan", "agent"]
AgentKind = Literal["chat", "investigator", "task", "specialist", "subagent", "builder"]
AgentState = Literal["queued", "running", "done", "partial", "failed", "cancelled", "interrupted"]
TodoState = Literal["todo", "doing", "done"]
ItemState = Literal["todo", "doing", "blocked", "done"]
CallState = Literal["waiting", "running", "done", "failed", "denied", "cancelled"]
Phase = Literal["working", "model", "tool", "summary", "question"]  # what a busy run waits for
Shortfall = Literal["steps", "goal", "check", "blocked", "denied", "budget", "stuck", "length", "refused"]
EXIT_CODES = {"done": 0, "failed": 1, "interrupted": 1, "partial": 3, "cancelled": 130}
_ID_CHARACTERS = "bcdfghjkmnpqrstvwx23456789"


class Totals(Struct, frozen=True, omit_defaults=True):
    input: int = 0
    output: int = 0
    cached: int = 0
    cost: float = 0  # of the responses whose price is known
    priced: int = 0
    unpriced: int = 0

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*(getattr(self, name) + getattr(other, name) for name in self.__struct_fields__))

    @property
    def cost_text(self) -> str:
        if self.unpriced and not self.priced:
            return "cost unknown"
        amount = f"${self.cost:.4f}" if 0 < self.cost < 0.01 else f"${self.cost:.2f}"
        return f"{amount} + unknown" if self.unpriced else amount


class AgentSpec(Struct, frozen=True, kw_only=True):
    """All that an agent may use, fixed when it starts."""

    kind: AgentKind = "chat"
    model: ModelChoice
    project: str
    worktree: str = ""  # the folder in a worktree that stands for the project
    tools: tuple[str, ...] = ()
    mode: Mode = "agent"
    depth: int = 0
    max_steps: int = 25
    brief: str = ""  # from an agent file, for its system prompt
    writes: bool = False  # whether a child was given tools that write or execute

    @property
    def folder(self) -> str:
        return self.worktree or self.project


class Outcome(Struct, frozen=True):
    """How a run or a turn ended."""

    state: AgentState
    reason: Shortfall | None = None  # where it is partial
    why: str = ""  # in words, where the reason does not say it all
    checked: bool = False  # a check has passed


class Conversation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The chat, or one child of it. Each has its own transcript."""

    id: str
    root: str  # the chat that it belongs to; a chat is its own
    project: str
    parent: str = ""
    title: str = ""
    created: float = 0
    updated: float = 0
    follows: str = ""  # the chat that it was handed off or forked from
    spec: AgentSpec | None = None
    state: AgentState = "done"
    team: str = ""
    totals: Totals = Totals()
    requests: int = 0  # since the user last renewed them
    seconds: float = 0
    isolated: bool = False  # its turns run in a worktree
    worktree: str = ""  # the name under which its worktree is kept
    earlier_projects: tuple[str, ...] = ()  # they may hold its archives
    scripted: bool = False  # made by -p
    side_of: str = ""  # the chat that started it with :job
    goal: str = ""
    allows_test_changes: bool = False  # for this goal
    mode: Mode | None = None
    budget: str = ""  # the conversation whose budget it draws on; empty for its own
    had_auto: bool = False  # in its last turn


class Build(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How an item is to be built, and how far that has got."""

    prompt: str
    check: str = ""
    users_check: bool = False  # the user typed it, so it needs no consent
    after: tuple[str, ...] = ()  # the ids of the items that must be done first
    phase: Literal["", "building", "checking", "applying", "landed", "undone"] = ""
    run: str = ""  # its builder
    worktree: str = ""  # the name under which its unlanded work is kept
    passed: bool | None = None  # its check's last result
    tests: int = 0  # how many tests its check ran when it landed
    paths: tuple[str, ...] = ()  # that it changed when it landed
    turn: int = 0  # under which the snapshots have its landing
    files: int = 0
    added: int = 0  # lines
    removed: int = 0
    report: str = ""


class Item(Struct, frozen=True):
    id: str
    text: str
    state: ItemState = "todo"
    owner: str = ""  # a specialist's or a builder's name
    why: str = ""  # it is blocked
    build: Build | None = None

    def awaited(self, items: "Sequence[Item]") -> "list[Item]":
        """Those among the board's that must be done before it is built."""
        return [item for item in items if self.build and item.id in self.build.after and item.state != "done"]


class Todo(Struct, frozen=True):
    text: str
    state: TodoState = "todo"


class Member(Struct, frozen=True):
    name: str
    run: str
    item: str = ""  # its assignment


class Mail(Struct, frozen=True):
    sender: str
    to: str
    text: str


class Team(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    plan: str = ""
    members: tuple[Member, ...] = ()
    items: tuple[Item, ...] = ()
    mail: tuple[Mail, ...] = ()  # the most recent, oldest first
    cancelled: bool = False
    draft: bool = False  # made from a plan, and waiting for the user to start it
    numbered: int = 0  # the highest number that a dropped item had


def new_id(length: int) -> str:
    """Easy to type and to tell apart, and never a word."""
    return "".join(_ID_CHARACTERS[byte % len(_ID_CHARACTERS)] for byte in os.urandom(length))

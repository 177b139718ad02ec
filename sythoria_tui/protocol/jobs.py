"""Conversations in processes of their own: how one is started, how it is listed, and requests about them."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.domain.events import Asked
from sythoria_tui.domain.model import ModelChoice
from sythoria_tui.domain.records import Totals
from sythoria_tui.domain.settings import Settings
from sythoria_tui.protocol.requests import Answer, Request

JobState = Literal["working", "waiting", "done", "partial", "failed", "cancelled", "interrupted"]


class Start(Struct, frozen=True, kw_only=True):
    """What a job is started with. Where the conversation already has one, that job is meant."""

    project: str
    settings: Settings
    flags: tuple[str, ...] = ()  # the settings that the command line gave
    resume: str = ""
    fork: bool = False
    message: str = ""  # for a job that starts with no app
    is_expecting: bool = False  # a message comes at once, so the job loads HTTP without waiting for the app to paint
    models: dict[str, ModelChoice] = {}  # by role, as chosen in the conversation that starts it
    trusted: tuple[str, ...] = ()  # what --trust covered there
    budget: str = ""  # that it draws on
    parent: str = ""  # the conversation whose side job it is

    def for_resuming(self, conversation: str) -> "Start":
        """Without the goal, budget and mode, of which that conversation has its own."""
        own = replace(self.settings, until=None, max_cost=None, token_budget=None, mode="agent", restore_mode=True)
        return replace(
            self, settings=replace(own, worktree=False), flags=(), resume=conversation, fork=False, budget=""
        )


class JobRow(Struct, frozen=True, kw_only=True):
    """Other versions read it, so a field is never renamed or removed."""

    id: str
    title: str = ""  # empty until something has been said
    project: str = ""
    pid: int | None = None  # while it lives
    state: JobState = "done"
    question: str = ""  # that it waits on
    goal: str = ""
    parent: str = ""
    started: float = 0
    updated: float = 0
    totals: Totals = Totals()

    @property
    def active(self) -> bool:
        return self.state in ("working", "waiting")


class Jobs(Request[list[JobRow]], frozen=True):
    """Live and recent ones: those that wait, then those that work, then those that have ended."""


class StopJob(Request[None], frozen=True):
    job: str


class OpenQuestions(Request[list[Asked]], frozen=True):
    job: str


class AnswerJob(Request[bool], frozen=True):
    job: str
    answer: Answer


class Move(Request[Start | None], frozen=True):
    """How to reach that conversation, or a new one. None where this engine can open it itself, by command."""

    resume: str = ""


class Leave(Request[bool], frozen=True):
    """The app is about to quit. The reply says whether the job's process ends with it."""

    stop: bool = False

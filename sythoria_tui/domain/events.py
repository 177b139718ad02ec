"""What the engine tells its clients."""

from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

from sythoria_tui.domain.card import FileLines, Tests
from sythoria_tui.domain.consent import ConsentRequest, Question
from sythoria_tui.domain.entries import Entry
from sythoria_tui.domain.records import (
    AgentKind,
    AgentState,
    CallState,
    Item,
    Mail,
    Member,
    Mode,
    Phase,
    Shortfall,
    Todo,
    Totals,
)
from sythoria_tui.domain.views import Snapshot


class Event(Struct, frozen=True, tag_field="type"):
    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def about(self) -> str:
        """The piece of state that it sets, if any. A client that attaches later gets the last event about each."""
        return ""

    @property
    def stands(self) -> bool:
        """False where it removes that piece of state."""
        return True


class Notice(Event, frozen=True, tag="notice"):
    text: str


class Error(Event, frozen=True, tag="error"):
    text: str


class UsageChanged(Event, frozen=True, tag="usage"):
    input: int
    output: int
    cached: int
    cost: float | None  # None where any price is unknown


class ChildChanged(Event, frozen=True, tag="run"):
    id: str
    title: str
    state: AgentState
    kind: AgentKind | Literal["command", "job"]
    parent: str  # empty for a child of the chat
    team: str = ""
    tool: str = ""  # what it is doing now
    tokens: int = 0
    seconds: float = 0  # spent running, up to this event
    ports: tuple[int, ...] = ()  # of a background command, which are open on this machine's loopback

    @property
    def about(self) -> str:
        return f"run {self.id}"

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def is_agent(self) -> bool:
        return self.kind not in ("command", "job")


class ChildActivity(ChildChanged, frozen=True, tag="activity"):
    """A child's tool or tokens changed, and not its state."""


class CallChanged(Event, frozen=True, tag="call", kw_only=True):
    id: str
    run: str  # empty for the chat
    tool: str
    arguments: dict[str, Any]
    state: CallState
    result: str | None = None  # at the end
    consent: ConsentRequest | None = None  # the question that it waits on

    @property
    def about(self) -> str:
        return f"call {self.run} {self.id}"

    @property
    def stands(self) -> bool:
        return self.state in ("waiting", "running")


class Output(Event, frozen=True, tag="output"):
    """A piece of a running command's output."""

    id: str  # the call's; for `!command` and the goal, one of its own
    text: str
    run: str = ""  # whose transcript shows it: empty for the chat's, else a child's or a background command's id


class TodoChanged(Event, frozen=True, tag="todo"):
    items: tuple[Todo, ...]

    @property
    def about(self) -> str:
        return "todo"


class Result(Event, frozen=True, tag="result"):
    """A turn of the chat has ended."""

    status: Literal["done", "partial", "failed", "cancelled"]
    reason: Shortfall | None = None
    text: str = ""
    denied: int = 0
    files: tuple[FileLines, ...] = ()
    check_changed: tuple[str, ...] = ()
    tests: Tests | UnsetType = UNSET  # where the runner's totals were recognised
    why: str = ""  # in words, where the reason does not say it all


class TeamChanged(Event, frozen=True, tag="team"):
    id: str
    name: str
    items: tuple[Item, ...]
    members: tuple[Member, ...]
    mail: tuple[Mail, ...]
    cancelled: bool = False
    draft: bool = False

    @property
    def about(self) -> str:
        return f"team {self.id}"


class Opened(Event, frozen=True, tag="opened"):
    """This conversation is the chat, and all earlier state is void. The rest of its state follows."""

    id: str
    ending: Snapshot  # the end of its transcript


class Appended(Event, frozen=True, tag="entry"):
    """An entry was committed. An assistant message or a fragment ends the agent's stream."""

    run: str  # empty for the chat
    entry: Entry


class Delta(Event, frozen=True, tag="delta"):
    """A piece of any agent's stream. A reset voids the pieces so far."""

    run: str
    kind: Literal["text", "reasoning", "reset"]
    text: str = ""


class Retry(Event, frozen=True, tag="retry"):
    run: str
    seconds: float
    attempt: int
    reason: str


class Status(Event, frozen=True, tag="status", kw_only=True):
    mode: Mode = "agent"
    provider: str = ""
    model: str = ""  # empty until one is chosen
    project: str = ""
    folder: str = ""  # where the work is done: the project, or what stands for it in a worktree
    busy: bool = False  # there is something for Esc to stop
    other_work: bool = False  # a feature is at work outside any turn or child, so the job must go on
    busy_since: float = 0  # a Unix time
    activity: str = ""  # what the chat is waiting for
    phase: Phase = "working"  # of the activity
    progress: tuple[int, int] | None = None  # done and total, of the activity
    summarizing: bool = False
    queued: tuple[str, ...] = ()  # typed, and not yet sent
    can_continue: bool = False  # the last run ended at its step limit
    tokens: int = 0  # in the window now
    window: int = 0
    window_source: str = ""
    totals: Totals = Totals()
    worktree: bool = False
    pending: int = 0  # files changed in the worktree
    title: str = ""
    goal: str = ""
    runs: tuple[int, int] | None = None  # while a turn lasts: which run this is, and how many it may take
    cost_left: float | None = None  # of the budget
    tokens_left: int | None = None
    auto: bool = False
    effort: str = ""
    plan_ready: bool = False  # Plan mode has answered, so :approve can start the work
    needs_model: bool = False  # none is chosen, and the provider cannot pick one

    @property
    def about(self) -> str:
        return "status"


class Asked(Event, frozen=True, tag="asked"):
    """One of three kinds of question. It waits until some client sends an Answer with its id."""

    id: int
    consent: ConsentRequest | None = None
    question: Question | None = None  # the model's
    confirm: str = ""  # a command's, for a yes or no

    @property
    def summary(self) -> str:
        if self.consent:
            return ": ".join(filter(None, [self.consent.preview.title, self.consent.preview.command]))
        return self.question.text if self.question else self.confirm

    @property
    def about(self) -> str:
        return f"question {self.id}"


class Settled(Event, frozen=True, tag="settled"):
    """The question was answered or withdrawn."""

    id: int

    @property
    def about(self) -> str:
        return f"question {self.id}"

    @property
    def stands(self) -> bool:
        return False

"""What a command is, and what it may ask of the session."""

from collections.abc import Awaitable, Callable
from typing import Generic, Protocol, TypeVar

from msgspec import Struct

from sythoria_tui.agent.chat import Chat, Typed
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.agent.services import Services
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.events import Event
from sythoria_tui.domain.records import Conversation, Mode
from sythoria_tui.protocol.jobs import Start

P = TypeVar("P", bound=Plugin)
H = TypeVar("H", contravariant=True)
Choices = list[tuple[str, str]]  # a word, and what it stands for


class Host(Protocol):
    """The session, as a feature's commands know it."""

    chat: Chat
    services: Services

    def plugin(self, kind: type[P]) -> P:
        """The open conversation's."""

    def emit(self, event: Event) -> None: ...

    def notify(self, text: str) -> None: ...

    def fail(self, error: BaseException) -> None: ...

    async def agrees(self, question: str) -> bool: ...

    def refuse_if_busy(self, command: str) -> None: ...

    def queue(self, work: Callable[[], Awaitable[None]], typed: str = "") -> None:
        """For slow work, which then runs in its turn and can be stopped with Esc."""

    def say(self, typed: Typed) -> None:
        """Queues a message, as if the user had sent it."""

    def switch_mode(self, mode: Mode) -> None: ...

    async def successor(self, resume: str = "", is_side_job: bool = False) -> Start: ...

    async def may_leave(self) -> bool: ...

    async def forked_chat(self, source: Conversation, end: int | None = None, keeps_goal: bool = False) -> Chat: ...

    async def switch_to(self, chat: Chat, draft: str = "") -> None: ...


class BadForm(UsageError):
    """The command's right form is added to the message."""


class Command(Struct, Generic[H], frozen=True):
    name: str  # one word or two
    arguments: str  # as help shows them; all in brackets where none is needed
    summary: str
    run: Callable[[H, str], Awaitable[None]]
    complete: Callable[[H, list[str]], Choices] | None = None  # given the arguments so far

    @property
    def form(self) -> str:
        return f":{self.name} {self.arguments}".strip()


def first_word(text: str) -> tuple[str, str]:
    """The first word, and the rest with its line breaks kept."""
    word, rest, *_ = [*text.split(maxsplit=1), "", ""]
    return word, rest


def around_bar(text: str, left: str, right: str) -> tuple[str, str]:
    before, bar, after = text.partition("|")
    if not bar:
        raise BadForm(f"A | is missing between the {left} and the {right}.")
    if not before.strip() or not after.strip():
        raise BadForm(f"The {right if before.strip() else left} is empty.")
    return before.strip(), after.strip()

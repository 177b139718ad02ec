"""Asking the user: whether a call may go ahead, and the model's own questions."""

from collections.abc import Awaitable, Callable
from typing import Literal

from msgspec import Struct

Answer = Literal["once", "session", "always", "auto", "registries", "deny"]


class Preview(Struct, frozen=True):
    """What the user sees before a call that needs consent."""

    title: str
    diff: str = ""
    command: str = ""
    detail: str = ""


class ConsentRequest(Struct, frozen=True, kw_only=True):
    tool: str
    preview: Preview
    asker: str = ""  # a subagent's title; empty for the chat
    grant: str = ""  # what a standing grant would cover, in words; empty where none can be given
    call: str = ""  # the id of the call
    offers_auto: bool = False  # the answer may be "auto", which turns that on
    offers_registries: bool = False  # or "registries", which allows the package registries in this project


class Consent(Struct, frozen=True):
    answer: Answer
    reason: str = ""


AskConsent = Callable[[ConsentRequest], Awaitable[Consent]]


class Question(Struct, frozen=True):
    text: str
    options: tuple[str, ...] = ()


AskUser = Callable[[Question], Awaitable[str | None]]  # None where it was dismissed

"""Events, requests and replies as lines of JSON."""

from functools import cache
from importlib import import_module
from typing import Any, Literal, TypeVar, get_args

import msgspec

from sythoria_tui.domain import errors
from sythoria_tui.domain.text import encodable
from sythoria_tui.protocol.requests import Request

REVISION = 1  # raised by any change that a client or a job of the release before would misread
LONGEST_LINE = 1 << 28  # bytes
Kind = Literal["event", "request", "reply", "failure"]
Base = TypeVar("Base")
_SHARED = ("domain.", "protocol.")


class Frame(msgspec.Struct, array_like=True):
    kind: Kind
    number: int  # events and requests are each counted from 1, and a reply has its request's
    name: str  # the class of an event, a request or a failure
    body: msgspec.Raw


read_frame = msgspec.json.Decoder(Frame).decode


def frame(kind: Kind, number: int, body: object) -> bytes:
    name = "" if kind == "reply" else f"{type(body).__module__.partition('.')[2]}:{type(body).__name__}"
    return line((kind, number, name, body))


def line(value: object) -> bytes:
    try:
        return msgspec.json.encode(value) + b"\n"
    except UnicodeEncodeError:  # a lone surrogate, as in the name of a file that is not UTF-8
        import json

        return encodable(json.dumps(msgspec.to_builtins(value), ensure_ascii=False)).encode() + b"\n"


def body_of(received: Frame, base: type[Base]) -> Base:
    """Raises ValueError for what this version does not know."""
    module, _, name = received.name.partition(":")
    try:
        kind = getattr(import_module(f"sythoria_tui.{module}"), name) if module.startswith(_SHARED) else None
    except (ImportError, AttributeError):
        kind = None
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise ValueError(f"{received.name[:80]!r} is unknown")
    return msgspec.json.decode(received.body, type=kind)


@cache
def reply_decoder(kind: type[Request[Any]]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(get_args(vars(kind)["__orig_bases__"][0])[0])


class Failure(msgspec.Struct, frozen=True):
    """A SythoriaError on its way to a client."""

    text: str
    kind: Literal["other", "usage", "busy"] = "other"
    conversation: str = ""

    @classmethod
    def of(cls, error: errors.SythoriaError) -> "Failure":
        if isinstance(error, errors.SessionBusy):
            return cls(str(error), "busy", error.conversation)
        return cls(str(error), "usage" if isinstance(error, errors.UsageError) else "other")

    def as_error(self) -> errors.SythoriaError:
        if self.kind == "busy":
            return errors.SessionBusy(self.conversation)
        return (errors.UsageError if self.kind == "usage" else errors.SythoriaError)(self.text)

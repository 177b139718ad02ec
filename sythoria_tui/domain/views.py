"""Answers to what a screen asks of its session."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from sythoria_tui.domain.entries import Entry, Fate, Sent, UserMessage

# Whose changes a diff shows, given N: those that stand of the last N turns (0: of all), those of the Nth last turn
# alone, or those of the Changed entry whose `turn` is N.
Span = Literal["last", "back", "turn"]


class Snapshot(Struct, frozen=True):
    """An agent as it stands. Later Appended and Delta events continue it with no gap."""

    entries: tuple[Entry, ...]
    text: str = ""  # of the answer being streamed
    reasoning: str = ""


def page_before(entries: Sequence[Entry], seq: int, size: int) -> tuple[Entry, ...]:
    """About `size` entries. It starts with a turn, or in a long one with a request, so it can be shown alone."""
    end = max(min(seq - 1, len(entries)), 0)
    starts = range(end - size, max(end - 4 * size, 0), -1)
    fitting = (at for kind in (UserMessage, Sent) for at in starts if isinstance(entries[at], kind))
    return tuple(entries[next(fitting, 0) : end])


class MessageFate(Struct, frozen=True):
    seq: int
    role: str  # for a result, its tool
    preview: str
    fate: Fate
    why: str
    held: bool = False  # by :keep
    structural: bool = False  # it was summarized alone and without a model, not by a compaction


class RequestReport(Struct, frozen=True):
    sent: Sent
    parts: tuple[tuple[str, int], ...]  # names and tokens, in order; they add up to the window
    fates: tuple[MessageFate, ...]
    summary: str  # the whole summary turn
    request: str  # as indented JSON
    gist: str = ""  # the summary alone
    upcoming: bool = False  # not sent yet
    rewrite: str = ""  # what the last rewrite did, and when
    rewritten: tuple[int, ...] = ()  # the messages that it shortened, dropped or kept


class PastTurn(Struct, frozen=True):
    back: int  # 1 for the last
    text: str  # the user's message
    at: float
    files: int  # that it changed
    undone: bool
    files_since: int  # that a rewind to before it takes back


class Suggestion(Struct, frozen=True):
    text: str  # replaces the draft from `start` to the cursor
    start: int
    detail: str = ""


class CommandHelp(Struct, frozen=True):
    name: str  # as typed after the colon, such as "task start"
    arguments: str
    summary: str

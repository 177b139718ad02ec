"""What the model sees of a transcript, kept up entry by entry so that a request costs no more than its window."""

import copy
import functools
from bisect import bisect_left, insort
from collections import Counter
from typing import NamedTuple

import msgspec

from sythoria_tui.context.messages import FRAMING, Item
from sythoria_tui.context.tokens import Size, byte_length, measure
from sythoria_tui.domain.entries import (
    Afresh,
    AssistantMessage,
    Clip,
    Correction,
    Counts,
    Cut,
    Dropped,
    Entry,
    Fate,
    Kept,
    MessageEntry,
    NoteToModel,
    Preamble,
    Sent,
    ToolResult,
    UserMessage,
)
from sythoria_tui.domain.model import Message, Request, ToolSpec

_FILES_REMEMBERED = 200
_OPENING_TURNS = 3


class FileUse(NamedTuple):
    seq: int  # the last message that read or changed it
    changed: bool


class UserWords:
    """The user's messages, in the orders in which a summary turn quotes them."""

    def __init__(self) -> None:
        self.pinned: list[UserMessage] = []
        self.opening: list[UserMessage] = []
        self.by_length: list[UserMessage] = []
        self.newest: UserMessage | None = None
        self.stopped: set[int] = set()  # those whose turn the user stopped
        self._texts: set[str] = set()
        self._of_turn: list[int] = []
        self._turn_ended = False

    def answered(self, ends_turn: bool) -> None:
        """A turn that was stopped may have been sent on."""
        self.stopped.difference_update(self._of_turn)
        self._turn_ended = ends_turn

    def stop(self) -> None:
        self.stopped.update(self._of_turn)
        self._turn_ended = True

    def dropped(self, message: UserMessage) -> None:
        """If it is typed again, that one is quoted."""
        self._texts.discard(message.text)

    def add(self, message: UserMessage) -> None:
        if message.pinned:
            self.pinned.append(message)
            return
        self.newest = message
        if self._turn_ended:
            self._of_turn, self._turn_ended = [], False
        self._of_turn.append(message.seq)
        if message.text in self._texts:
            return
        self._texts.add(message.text)
        if len(self.opening) < _OPENING_TURNS:
            self.opening.append(message)
        else:
            insort(self.by_length, message, key=lambda said: len(said.text))


class View:
    def __init__(self) -> None:
        self.corrections: dict[str, Correction] = {}
        self._begin(0)

    def _begin(self, origin: int) -> None:
        self.origin = origin  # how many entries lie before all that it knows
        self.preamble = Preamble(system="")
        self.cut: Cut | None = None
        self.head: Item | None = None
        self.items: dict[int, Item] = {}
        self.confirmed = 0  # the provider has counted the items before this one
        self.reported: AssistantMessage | None = None  # its usage is of the items before it, as they stand
        self.words = UserWords()
        self.files: dict[str, FileUse] = {}  # the latest is last
        self.dropped: frozenset[int] = frozenset()
        self.kept: tuple[tuple[int, ...], ...] = ()  # groups, in the order in which the user kept them
        self.head_is_stale = False  # a message that it may quote has been dropped since
        self.served_by = ""  # the last model that reported its usage
        self.caches = False  # whether any provider has reported using a cache
        self._as_sent = True  # the user has edited nothing since the last request started
        self._unseen_from = 0
        self._messages: list[MessageEntry] = []

    def copy(self) -> "View":
        """One that can take rewrites and edits, but no messages, without changing this."""
        twin = copy.copy(self)
        twin.items, twin.corrections, twin.files = dict(self.items), dict(self.corrections), dict(self.files)
        return twin

    def apply(self, entry: Entry) -> None:
        if isinstance(entry, MessageEntry):
            self._add(entry)
        elif isinstance(entry, Sent):
            self._as_sent = True
        elif isinstance(entry, Correction):
            self.corrections[entry.model] = entry
            self.reported = None
        elif isinstance(entry, Clip):
            self.items[entry.of] = Item(self.items[entry.of].entry, entry)
            self._changed_from(entry.of)
        elif isinstance(entry, Cut):
            self.cut, self.head, self.head_is_stale = entry, Item(NoteToModel(text=entry.head)), False
            self.items = {seq: item for seq, item in self.items.items() if seq >= entry.start or seq == entry.kept_user}
            self._restore(entry.held)
            self._changed_from(0)
        elif isinstance(entry, Dropped):
            self._drop(entry.group, entry.by_user)
        elif isinstance(entry, Kept):
            self.dropped = self.dropped.difference(entry.group)
            self.kept = (*(group for group in self.kept if group != entry.group), entry.group)
            self._restore(entry.group)
            self._changed_from(entry.group[0])
        elif isinstance(entry, Afresh):
            self._begin(entry.seq)
        elif isinstance(entry, Preamble):
            self.preamble, self.reported = entry, None
        if type(entry) in (Dropped, Kept, Cut):
            self._as_sent = False

    def _add(self, entry: MessageEntry) -> None:
        self.items[entry.seq] = Item(entry)
        self._messages.append(entry)
        if isinstance(entry, UserMessage):
            self.words.add(entry)
            for attachment in entry.attachments:
                self._touch(attachment.path, entry.seq, changed=False)
        elif isinstance(entry, ToolResult):
            if entry.path and not entry.is_error:
                self._touch(entry.path, entry.seq, changed=bool(entry.diff))
        elif isinstance(entry, AssistantMessage):
            self._unseen_from = entry.seq if entry.calls else entry.seq + 1
            self.words.answered(ends_turn=not entry.calls)
            if entry.usage and entry.usage.input:
                if self._as_sent:
                    self.confirmed, self.reported = entry.seq, entry
                self.served_by = entry.model
                self.caches |= bool(entry.usage.cached or entry.usage.cache_written)
        elif entry.stops:
            self.words.stop()

    def _touch(self, path: str, seq: int, changed: bool) -> None:
        earlier = self.files.pop(path, None)
        self.files[path] = FileUse(seq, changed or bool(earlier and earlier.changed))
        if len(self.files) > _FILES_REMEMBERED:
            del self.files[next(iter(self.files))]

    def _drop(self, group: tuple[int, ...], by_user: bool) -> None:
        """A line stays in the group's place, or the model would answer the question before it again."""
        first = group[0]
        self.dropped = self.dropped.union(group)
        self.head_is_stale |= first < self.start
        self.kept = tuple(kept for kept in self.kept if kept != group)
        if isinstance(message := self.between(first, first + 1)[0], UserMessage):
            self.words.dropped(message)
        if leaves_a_line := by_user and first >= self.start:
            text = f"[The user took message #{first} out of the context. It needs no further work.]"
            self.items[first] = Item(NoteToModel(seq=first, text=text), Clip(of=first, text=text, fate="omitted"))
        for seq in group[leaves_a_line:]:
            self.items.pop(seq, None)
        self._changed_from(first)

    def _restore(self, seqs: tuple[int, ...]) -> None:
        if seqs:
            whole = {seq: Item(self.between(seq, seq + 1)[0]) for seq in seqs}
            self.items = dict(sorted((self.items | whole).items()))

    def _changed_from(self, seq: int) -> None:
        self.confirmed, self.reported = min(self.confirmed, seq), None

    @property
    def start(self) -> int:
        """Of the history that has no holes but those that the user made."""
        return self.cut.start if self.cut else 0

    @property
    def end(self) -> int:
        return self._messages[-1].seq + 1 if self._messages else 0

    @property
    def fresh_from(self) -> int:
        """Where the messages start that the model has not seen, with the call that they answer."""
        return max(self._unseen_from, self.start)

    @property
    def pins(self) -> list[UserMessage]:
        return [pin for pin in self.words.pinned if pin.seq not in self.dropped]

    def between(self, first: int, after: int) -> list[MessageEntry]:
        """The transcript's messages, whatever became of them."""
        return self._messages[self._place(first) : self._place(after)]

    def group(self, seq: int) -> list[MessageEntry]:
        """The message, or the call with all its results. It is empty where `seq` is no message."""
        if not self.between(seq, seq + 1):
            return []
        first = last = self._place(seq)
        while first and isinstance(self._messages[first], ToolResult):
            first -= 1
        while last + 1 < len(self._messages) and isinstance(self._messages[last + 1], ToolResult):
            last += 1
        return self._messages[first : last + 1]

    def sent_items(self) -> list[Item]:
        return [self.head, *self.items.values()] if self.head else list(self.items.values())

    def messages(self) -> tuple[Message, ...]:
        return tuple(item.message for item in self.sent_items())

    def fate(self, seq: int) -> Fate:
        if seq in self.items:
            return self.items[seq].fate
        if seq in self.dropped:
            return "omitted"
        if self.cut and seq in self.cut.quoted:
            return "verbatim"
        return "summarized" if self.covered(seq) else "omitted"

    def counts(self) -> Counts:
        apart = {*self.items, *self.dropped, *(self.cut.quoted if self.cut else ())}
        fates = Counter(map(self.fate, apart))
        if self.cut:
            covered = sum(self._place(after) - self._place(first) for first, after in self.cut.summarized)
            fates["summarized"] += covered - sum(map(self.covered, apart))
        omitted = fates["omitted"] + len(self._messages) - fates.total()
        return Counts(omitted, fates["condensed"], fates["summarized"], fates["verbatim"])

    def covered(self, seq: int) -> bool:
        return self.cut is not None and any(first <= seq < after for first, after in self.cut.summarized)

    def _place(self, seq: int) -> int:
        return bisect_left(self._messages, seq, key=lambda message: message.seq)


def definitions(tools: tuple[ToolSpec, ...]) -> str:
    return msgspec.json.encode([{"type": "function", "function": tool} for tool in tools]).decode() if tools else ""


def preamble_size(preamble: Preamble) -> Size:
    return _measured(preamble.system + definitions(preamble.tools))


def preamble_most_tokens(preamble: Preamble) -> int:
    return byte_length(preamble.system + definitions(preamble.tools)) + 2 * FRAMING


@functools.lru_cache(maxsize=16)
def _measured(text: str) -> Size:
    tokens, worst = measure(text)
    return Size(tokens + 2 * FRAMING, worst + 2 * FRAMING)


def request_for(view: View, sent: Sent, cache_key: str) -> Request:
    return Request(
        model=sent.model,
        system=view.preamble.system,
        messages=view.messages(),
        tools=view.preamble.tools,
        allow_calls=sent.allow_calls,
        max_output=sent.max_output,
        window=sent.window,
        cache_key=cache_key,
    )

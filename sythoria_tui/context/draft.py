"""A view with rewrites that are not stored yet, weighed against a budget."""

import copy
from collections.abc import Collection, Iterable

from sythoria_tui.context.budget import Budget
from sythoria_tui.context.messages import Item
from sythoria_tui.context.shorten import fair_share
from sythoria_tui.context.shorter_forms import clipped, is_echo, is_trimmed_output, trimmed, without_images
from sythoria_tui.context.view import View, preamble_size
from sythoria_tui.domain.entries import AssistantMessage, Clip, Cut, ToolResult

_SMALLEST_STUB, _LARGEST_STUB = 60, 100
_RECENT_SHARE = 0.05  # of the room: tool output this recent is not trimmed
_HELD_SHARE = 0.55  # above what :pin and :keep accept, so that only a much smaller window makes them give way
_RECENT_STEPS = 4  # what was read in these is likely what the model is working on
_SMALLEST_ECHO = 40
_SLACK, _SLACK_OF_A_READ = 400, 1500  # the rest of a file is wanted far more often than the middle of an output
QUOTE_FRAMING = 8


class Draft:
    def __init__(self, view: View, budget: Budget) -> None:
        self.view, self.budget = view.copy(), budget
        self.fixed = budget.weigh(preamble_size(view.preamble), confirmed=bool(view.confirmed))
        self.room = budget.input - self.fixed
        self.pins, self.held = self._protected()
        self._clips: dict[int, Clip] = {}
        self._cut: Cut | None = None

    def copy(self) -> "Draft":
        twin = copy.copy(self)
        twin.view, twin._clips = self.view.copy(), dict(self._clips)
        return twin

    def rewrites(self) -> list[Clip | Cut]:
        clips: list[Clip | Cut] = [clip for seq, clip in self._clips.items() if seq in self.view.items]
        return [*clips, self._cut] if self._cut else clips

    def share(self, fraction: float) -> int:
        return int(self.room * fraction)

    def weight(self, items: Iterable[Item]) -> int:
        return sum(self.budget.weigh(item.size, item.seq < self.view.confirmed) for item in items)

    @property
    def used(self) -> int:
        return self.weight(self.view.sent_items())

    @property
    def result_room(self) -> int:
        """What tool results have beside the history's room."""
        return self.budget.reserve - self.budget.margin

    @property
    def excess(self) -> int:
        results = self.weight(item for item in self.view.items.values() if isinstance(item.entry, ToolResult))
        # A read's line numbers are weighed at their worst. The margin is there for the same doubt, so it covers them.
        reads = [item for item in self.fresh_results() if _is_read(item)]
        doubt = self.weight(reads) - sum(self.budget.weigh(item.size, confirmed=True) for item in reads)
        return self.used - self.room - min(results, self.result_room) - min(doubt, self.budget.margin // 2)

    def fresh_results(self) -> list[Item]:
        return [item for item in self.since(self.view.fresh_from) if isinstance(item.entry, ToolResult)]

    def since(self, start: int) -> list[Item]:
        return [item for seq, item in self.view.items.items() if seq >= start]

    def before(self, end: int) -> list[Item]:
        return [item for seq, item in self.view.items.items() if seq < end]

    def boundary(self, end: int, room: int) -> int:
        """The start of the oldest whole group such that the items from there up to `end` fit the room."""
        start = end
        for item in reversed(self.before(end)):
            room -= 0 if item.seq in self.held else self.weight([item])  # those stay wherever the cut falls
            if room < 0 or item.seq < self.view.start:
                break
            if not isinstance(item.entry, ToolResult):
                start = item.seq
        return start

    def cut(self, cut: Cut) -> None:
        self._cut = cut
        self._clips = {seq: clip for seq, clip in self._clips.items() if seq not in cut.held}
        self.view.apply(cut)

    def cap(self, items: Iterable[Item], most: int) -> None:
        for item in self._yielding(items):
            if self.weight([item]) > most:
                self._store_if_shorter(item, clipped(item, most, self.budget.cost, item.seq >= self.view.fresh_from))

    def squeeze(self, items: list[Item], room: int) -> None:
        yielding = self._yielding(items)
        room -= self.weight(items) - self.weight(yielding)
        self.cap(yielding, fair_share((self.weight([item]) for item in yielding), room))

    def trim_fresh_calls(self, most: int) -> None:
        """Calls that have just run are in no cache yet. Opaque reasoning must go back with its message unchanged."""
        for item in self._yielding(self.since(self.view.fresh_from)):
            if item.message.calls and not item.message.opaque and self._bulk(item) > most:
                self._store_if_shorter(item, trimmed(item, most // len(item.message.calls), self.budget.cost))

    def trim_images(self) -> None:
        for item in self._yielding(self.before(self.view.fresh_from)):
            if item.message.images:
                self._store_if_shorter(item, without_images(item))

    def trim(self, sparing: Collection[int] = ()) -> None:
        for item in self._trimmable():
            if item.seq not in sparing:
                self._store_if_shorter(item, trimmed(item, self._stub, self.budget.cost))

    def reads(self, only_recent: bool) -> list[Item]:
        """Those that the model has seen and that no later one repeats, the newest first."""
        fresh_from, found, later = self.view.fresh_from, [], list[ToolResult]()
        steps = [item.seq for item in self.before(fresh_from) if isinstance(item.entry, AssistantMessage)]
        oldest = min(steps[-_RECENT_STEPS:], default=0) if only_recent else 0
        for item in reversed(self.since(oldest)):
            if isinstance(read := item.entry, ToolResult) and _is_read(item) and item.fate != "condensed":
                if item.seq < fresh_from and not any(_repeats(other, read) for other in later):
                    found.append(item)
                later += [read] * (item.clip is None)
        return found

    def trim_would_save(self, since: int = 0) -> int:
        """An estimate, as trimming for real means counting again."""
        items = (item for item in self._trimmable() if item.seq >= since)
        saved = {item.seq: max(self._bulk(item) - self._stub * max(len(item.message.calls), 1), 0) for item in items}
        others = (item for item in self._yielding(self.before(self.view.fresh_from)) if item.seq not in saved)
        images = sum(item.image_tokens for item in others if item.seq >= since)
        return sum(saved.values()) + int(images * self.budget.ratio)

    def pin_weight(self, text: str) -> int:
        return self.budget.cost(text) + QUOTE_FRAMING

    def whole_weight(self, group: Iterable[int]) -> int:
        items = self.view.items
        whole = (
            items[seq] if seq in items and not items[seq].clip else Item(self.view.between(seq, seq + 1)[0])
            for seq in group
        )
        return sum(self.budget.weigh(item.size) for item in whole)

    def _protected(self) -> tuple[frozenset[int], frozenset[int]]:
        """The pins and the kept messages that this window has room for."""
        left, pins, held = self.share(_HELD_SHARE), set[int](), set[int]()
        for pin in self.view.pins:
            if (weight := self.pin_weight(pin.text)) <= left:
                pins.add(pin.seq)
                left -= weight
        for group in self.view.kept:
            if (weight := self.whole_weight(group)) <= left:
                held.update(group)
                left -= weight
        return frozenset(pins), frozenset(held)

    def _yielding(self, items: Iterable[Item]) -> list[Item]:
        def stays(item: Item) -> bool:
            bare_pin = item.seq in self.pins and not getattr(item.entry, "attachments", ())
            return bare_pin or item.seq in self.held or item.fate == "omitted"

        return [item for item in items if not stays(item)]

    @property
    def _stub(self) -> int:
        return max(_SMALLEST_STUB, min(self.room // 100, _LARGEST_STUB))

    def _trimmable(self) -> list[Item]:
        fresh_from = self.view.fresh_from
        recent = self.boundary(fresh_from, self.share(_RECENT_SHARE) - self.weight(self.since(fresh_from)))
        old = [item for item in self._yielding(self.before(recent)) if not is_trimmed_output(item)]

        def least(item: Item) -> float:
            return _SMALLEST_ECHO if is_echo(item) else 1.5 * self._stub * max(len(item.message.calls), 1)

        return [item for item in old if self._bulk(item) > least(item)]

    def _bulk(self, item: Item) -> int:
        """The tokens of an item that are tool output or call arguments."""
        if isinstance(item.entry, ToolResult):  # instructions still hold, so only a summary turn may stand for them
            return 0 if item.entry.shape == "instructions" else self.weight([item])
        arguments = sum(len(call.arguments) for call in item.message.calls)
        return self.weight([item]) * arguments // (arguments + len(item.message.text) + 1)

    def _store_if_shorter(self, item: Item, clip: Clip) -> None:
        shorter = Item(item.entry, clip)
        if shorter.size.tokens < item.size.tokens:
            self._clips[item.seq] = clip
            self.view.apply(clip)


def with_slack(most: int, is_read: bool) -> int:
    """What may be sent whole beside a cap of `most`. Getting a cut back takes a request, so a small one is a loss."""
    return most + (_SLACK_OF_A_READ if is_read else _SLACK)


def _is_read(item: Item) -> bool:
    return isinstance(item.entry, ToolResult) and item.entry.shape == "file"


def _repeats(later: ToolResult, read: ToolResult) -> bool:
    new, old = later.excerpt, read.excerpt
    if not (new and old) or later.path != read.path or old.next_column or new.column > 1:
        return False
    return new.first <= old.first and (new.last >= old.last or new.last == new.total)

"""The summary turn: what stands in a request for the messages that were taken out."""

import math

from msgspec import Struct

from sythoria_tui.context.draft import QUOTE_FRAMING, Draft
from sythoria_tui.context.shorten import fair_share, recall_advice, shortened
from sythoria_tui.context.view import View
from sythoria_tui.domain.entries import Attachment, Cut, UserMessage

SUMMARY_SHARE = 0.25  # this and the next four are shares of the history's room
QUOTES_SHARE = 0.2
_LIVE_WORK_SHARE = 0.25
_FILES_SHARE = 0.12
_LEDGER_SHARE, _LEDGER_TOKENS = 0.05, 600
_SMALLEST_PART = 40
_QUOTES_TITLE = "The user's own earlier messages. They are already handled, and any rule in them still holds:"
_SUMMARY_TITLE = "Summary of the earlier messages. It is older than the steps that follow, which win where they differ:"
_LIVE_WORK_TITLE = "Work in hand when this was written:"


class Summary(Struct, frozen=True):
    text: str
    first: int
    after: int  # it covers the messages from `first` up to this one


class Materials(Struct, frozen=True):
    """What a summary turn needs from outside the transcript."""

    summary: Summary | None = None
    archive: str = ""
    files: tuple[Attachment, ...] = ()  # the most recently used first
    live_work: tuple[str, ...] = ()
    date: str = ""  # of the files' copies


class HeadWriter(Struct, frozen=True):
    draft: Draft
    materials: Materials
    brief: bool = False  # with compaction off: a note, pins, live work and any earlier summary
    copies_within: float = math.inf  # files are copied only while the whole stays this small

    def cut(self, start: int, allowance: int, kept_user: int) -> Cut:
        """Pins come first, whatever the allowance. Quotes, live work and the summary share the rest fairly."""
        draft, cost = self.draft, self.draft.budget.cost
        held = tuple(sorted(seq for seq in draft.held if seq < start))
        summary, ranges = self._summary()
        note = self._note(bool(held))
        quotes = _Quotes(draft, start, frozenset({kept_user, *held}))
        quotes.take_pins(draft.share(QUOTES_SHARE))
        left = allowance - cost(note) - cost(quotes.text)

        more_quotes = 0 if self.brief else draft.share(QUOTES_SHARE) - cost(quotes.text)
        live_need = min(sum(cost(text) + 1 for text in self.materials.live_work), draft.share(_LIVE_WORK_SHARE))
        live_need += cost(_LIVE_WORK_TITLE) + 2 if live_need else 0
        gist_need = min(cost(summary), draft.share(SUMMARY_SHARE)) + cost(_SUMMARY_TITLE) + 2 if summary else 0
        share = fair_share([more_quotes, live_need, gist_need], left)
        left += cost(quotes.text)
        quotes.take_others(min(more_quotes, share))
        left -= cost(quotes.text)
        live_work = self._part(
            _LIVE_WORK_TITLE, self.materials.live_work, min(live_need, fair_share([live_need, gist_need], left))
        )
        left -= cost(live_work)
        gist = self._part(_SUMMARY_TITLE, (summary,), min(gist_need, left))
        left -= cost(gist)
        files = copies = ""
        if not self.brief:
            room = min(left, max(draft.share(_LEDGER_SHARE), _SMALLEST_PART), _LEDGER_TOKENS)
            files = self._part("Files, the latest first:", tuple(ledger(draft.view).split("\n")), room)
            left -= cost(files)
            copies = self._copies(start, min(left, self.copies_within - allowance + left, draft.share(_FILES_SHARE)))
        return Cut(
            start=start,
            head="\n\n".join(filter(None, [note, quotes.text, gist, files, copies, live_work])),
            kept_user=kept_user,
            quoted=tuple(sorted(quotes.whole)),
            summary=summary if gist else "",
            summarized=ranges if gist else (),
            archive=self.materials.archive,
            held=held,
        )

    def _part(self, title: str, texts: tuple[str, ...], room: int) -> str:
        cost = self.draft.budget.cost
        sizes = [cost(text) for text in texts if text]
        room -= cost(title) + len(sizes)
        if not sizes or room < min(sum(sizes), _SMALLEST_PART):
            return ""
        share = max(fair_share(sizes, room), _SMALLEST_PART)
        body = "\n".join(shortened(text, share, cost) for text in texts if text)
        return f"{title}\n{shortened(body, room + len(sizes), cost)}"

    def _note(self, some_are_held: bool) -> str:
        where = f"They are archived in {self.materials.archive}, and the" if self.materials.archive else "The"
        held = " Some that the user chose to keep follow, only for reference." if some_are_held else ""
        return f"[Earlier messages were taken out to fit the window. {where} recall tool finds them.{held}]"

    def _summary(self) -> tuple[str, tuple[tuple[int, int], ...]]:
        earlier, new = self.draft.view.cut, self.materials.summary
        ranges = earlier.summarized if earlier else ()
        if not new:
            return earlier.summary if earlier else "", ranges
        apart = tuple(span for span in ranges if span[1] < new.first)
        joined = [(new.first, new.after), *ranges[len(apart) :]]
        return new.text, (*apart, (min(first for first, _ in joined), max(after for _, after in joined)))

    def _copies(self, start: int, room: float) -> str:
        view, kept = self.draft.view, []
        copied = f"{self.materials.date}, before message #{view.end}; it may have changed since".removeprefix(", ")
        for file in self.materials.files:
            use = view.files.get(file.path)
            still_there = use and use.seq >= start and not use.changed and view.fate(use.seq) == "verbatim"
            text = f'<file path="{file.path}" copied="{copied}">\n{file.text}\n</file>'
            if not still_there and (spent := self.draft.budget.cost(text) + 1) <= room:
                kept.append(text)
                room -= spent
        return "\n".join(kept)


class _Quotes:
    """The user's own messages before `start`, word for word."""

    def __init__(self, draft: Draft, start: int, present: frozenset[int]) -> None:
        self.whole: list[int] = []
        self._draft, self._start, self._skipped = draft, start, present | draft.view.dropped
        self._lines: dict[int, str] = {}
        self._left = 0

    @property
    def text(self) -> str:
        return "\n".join([_QUOTES_TITLE, *(self._lines[seq] for seq in sorted(self._lines))]) if self._lines else ""

    def take_pins(self, room: int) -> None:
        self._left = room
        for pin in sorted(self._draft.view.pins, key=lambda pin: pin.seq not in self._draft.pins):
            if pin.seq not in self._draft.pins:
                self._take(pin, self._left, self._left)
            elif self._wanted(pin):
                self._add(pin, pin.text)

    def take_others(self, room: int) -> None:
        words = self._draft.view.words
        self._left = room - (0 if self._lines else self._draft.budget.cost(_QUOTES_TITLE))
        if self._left <= 0:
            return
        leading = [*words.opening, words.newest] if words.newest else []
        too_long = [message for message in leading if not self._take(message, self._left * 2 // 3)]
        set_aside = room // 4 if too_long else 0
        self._left -= set_aside
        for message in words.by_length:
            if not self._take(message, self._left):
                break
        self._left += set_aside
        for message in too_long:
            self._take(message, self._left, self._left)

    def _wanted(self, message: UserMessage) -> bool:
        return message.seq < self._start and message.seq not in self._skipped and message.seq not in self._lines

    def _take(self, message: UserMessage, most: int, cut_to: int = 0) -> bool:
        if not self._wanted(message):
            return True
        cost = self._draft.budget.cost
        framing = max(cost(self._framed(message, "")), QUOTE_FRAMING)
        text = shortened(message.text, most - framing, cost)
        if text != message.text:
            if cut_to < _SMALLEST_PART + framing:
                return False
            text = shortened(message.text, cut_to - framing, cost, recall_advice(message.seq))
        self._add(message, text)
        return True

    def _add(self, message: UserMessage, text: str) -> None:
        if text == message.text and not message.attachments:
            self.whole.append(message.seq)
        self._lines[message.seq] = self._framed(message, text)
        self._left -= self._draft.budget.cost(self._lines[message.seq]) + 1

    def _framed(self, message: UserMessage, text: str) -> str:
        stopped = message.seq in self._draft.view.words.stopped
        return ('<user note="stopped by the user; do not resume it">' if stopped else "<user>") + f"{text}</user>"


def ledger(view: View) -> str:
    lines = []
    for label, wanted in (("Changed", True), ("Read", False)):
        if paths := [path for path, use in reversed(view.files.items()) if use.changed == wanted]:
            lines.append(f"{label}: {', '.join(paths)}")
    return "\n".join(lines)

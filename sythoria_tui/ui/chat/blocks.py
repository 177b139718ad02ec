"""The blocks of a chat: what the user steps through, folds and copies. A block makes its parts when first shown."""

from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING

from sythoria_tui.domain.entries import CacheMiss, Changed, Counts, Sent, UserMessage
from sythoria_tui.domain.text import compact_number, counted
from sythoria_tui.ui.chat.lines import INDENT, Part, Spans
from sythoria_tui.ui.chat.parts import GAP, Code, Headline, plain_parts

if TYPE_CHECKING:
    from sythoria_tui.ui.chat.markdown import Markdown

BESIDE: Spans = (("  ", ""), ("│ ", "faint"))  # the margin of what a headline opens
_QUESTION_LINES = 12  # shown before the rest is folded
_LINE_CHARACTERS = 100


class Block:
    """A block with no parts is invisible. None is ever removed, so a place in the chat stays valid."""

    foldable = False
    folded = True
    is_shown = True
    group: "Block | None" = None  # while that is shown folded, it stands for this one
    _parts: Sequence[Part] | None = None

    @property
    def text(self) -> str:
        """What copying it gives, before cleaning."""
        raise NotImplementedError

    @property
    def searchable(self) -> str:
        return self.text

    @property
    def is_aside(self) -> bool:
        """Whether the calls before and after it still count as neighbours."""
        return False

    @property
    def rough_height(self) -> int:
        return 2

    @property
    def parts(self) -> Sequence[Part]:
        if self._parts is None:
            stood_for = self.group and self.group.is_shown and self.group.folded and self.folded
            self._parts = self._build() if self.is_shown and not stood_for else ()
        return self._parts

    def _build(self) -> Sequence[Part]:
        raise NotImplementedError

    def changed(self) -> None:
        self._parts = None

    def withdraw(self) -> None:
        self.is_shown = False
        self.changed()

    def toggle(self) -> None:
        self.folded = not self.folded
        self.changed()

    def _preview(self, text: str, lines: int) -> tuple[str, list[Part]]:
        """As much of a text as is shown, and the row that offers the rest."""
        start = "\n".join(text[: lines * _LINE_CHARACTERS].split("\n")[:lines])
        hidden = text.count("\n", len(start))
        self.foldable = hidden > 3 or len(text) > 2 * lines * _LINE_CHARACTERS
        if not self.foldable:
            return text, []
        more = counted(hidden, "more line") if hidden > 3 else counted(len(text) - len(start), "more character")
        return (start if self.folded else text), [self._more(more)]

    def _more(self, more: str) -> Part:
        return Headline(INDENT, ((f"… {more}" if self.folded else "Show less", "muted"),), folded=self.folded)


class Message(Block):
    """Words from the app itself."""

    def __init__(self, text: str, look: str = "muted", sign: str = "·") -> None:
        self._text, self._look, self._sign = text, look, sign

    @property
    def text(self) -> str:
        return self._text

    def _build(self) -> Sequence[Part]:
        return [GAP, *plain_parts(self._text, self._look, ((f"{self._sign} ", self._look),))]


class Question(Block):
    def __init__(self, entry: UserMessage) -> None:
        self._entry = entry

    @property
    def text(self) -> str:
        return self._entry.text

    @property
    def searchable(self) -> str:
        return "\n".join([self.text, *(attachment.name for attachment in self._entry.attachments)])

    def _build(self) -> Sequence[Part]:
        text, more = self._preview(self.text, _QUESTION_LINES)
        parts = [GAP, *plain_parts(text, "", (("❯ ", "user heading"),), (("  ", "user"),), "user"), *more]
        notes = ["Pinned"] if self._entry.pinned else []
        if self._entry.attachments:
            notes.append("Attached " + ", ".join(attachment.name for attachment in self._entry.attachments))
        for note in notes:
            parts += plain_parts(note, "muted", (("  └ ", "faint"),), (("    ", ""),))
        return parts


class Streamed(Block):
    """Markdown that may still be arriving."""

    _look = ""

    def __init__(self, text: str = "", live: bool = False) -> None:
        self.live = live
        self._read: list[str] = []
        self._unread = [text]
        self._size = len(text)
        self._markdown: Markdown | None = None

    @property
    def text(self) -> str:
        return "".join(self._read + self._unread)

    def extend(self, text: str) -> None:
        self._unread.append(text)
        self._size += len(text)
        self.changed()

    def finish(self, text: str) -> None:
        """Ends the stream with its saved text, which is nearly always what was streamed."""
        if self._markdown is None or text != self.text:
            self._read, self._unread, self._markdown = [], [text], None
        self.live = False
        self.changed()

    def _body(self) -> list[Part]:
        from sythoria_tui.ui.chat.markdown import Markdown

        self._read.append("".join(self._unread))
        self._unread = []
        self._markdown = self._markdown or Markdown(self._look)
        self._markdown.feed(self._read[-1], final=not self.live)
        return self._markdown.parts


class Answer(Streamed):
    @property
    def is_aside(self) -> bool:
        return not self.text.strip()

    @property
    def rough_height(self) -> int:
        text = self.text
        return 2 + text.count("\n") + len(text) // 200

    def _build(self) -> Sequence[Part]:
        body = self._body()
        return [GAP, *body] if body else []

    def code(self, fence: int) -> str:
        parts = (part for part in self.parts if isinstance(part, Code) and part.fence == fence)
        return "".join(part.text + part.ending for part in parts).removesuffix("\n")


class Reasoning(Streamed):
    foldable = True
    _look = "muted"

    @property
    def is_aside(self) -> bool:
        return True

    def _build(self) -> Sequence[Part]:
        if not any(piece.strip() for piece in chain(self._read, self._unread)):
            return []
        title = (("Thinking…" if self.live else "Thought", "muted emphasis"),)
        detail = ((f" · {compact_number(self._size)} characters", "muted"),) if self.live else ()
        headline = Headline((("  ∴ " if self.group else "∴ ", "muted"),), title, "", detail, self.folded)
        return [*([] if self.group else [GAP]), headline, *([] if self.folded else self._body())]


class Changes(Block):
    """What a turn did to the files. It opens their diff."""

    def __init__(self, entry: Changed) -> None:
        self.entry = entry

    @property
    def text(self) -> str:
        return self.entry.text

    def _build(self) -> Sequence[Part]:
        return [GAP, Headline((("± ", "accent"),), ((self.text, ""),), "", ((" · :diff · :undo", "muted"),))]


class ContextNotice(Block):
    """It stands where a rewrite happened or a turn began. After the first, one more shortened result is dim."""

    def __init__(self, sent: Sent, before: Counts) -> None:
        self.sent, self._before = sent, before
        self.first = sent.seq  # the request at its place
        self.misses: list[CacheMiss] = []

    @property
    def text(self) -> str:
        return "\n".join(filter(None, [self.sent.notice, *(miss.text for miss in self.misses)]))

    def _build(self) -> Sequence[Part]:
        moved = self.sent.counts.differ_by(self._before)
        same = moved <= (1 if self._before.changed else 0)
        lines = [(self.sent.notice, "muted" if same else "warning"), *((miss.text, "muted") for miss in self.misses)]
        parts = [part for text, look in lines if text for part in plain_parts(text, look, (("◇ ", look),))]
        return [GAP, *parts] if parts else []

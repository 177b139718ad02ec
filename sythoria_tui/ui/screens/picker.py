"""A list to choose from, narrowed by typing."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar
from unicodedata import normalize

from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.text import printable
from sythoria_tui.ui.parts.editor import Editor
from sythoria_tui.ui.parts.keys import key
from sythoria_tui.ui.parts.rows import Row, Rows
from sythoria_tui.ui.parts.text import MUTED, label, paragraphs, spread
from sythoria_tui.ui.parts.work import restart_work
from sythoria_tui.ui.screens.dialogs import Dialog

Value = TypeVar("Value")


class Choice(NamedTuple, Generic[Value]):
    value: Value
    name: str
    aside: str = ""  # at the right edge
    detail: str = ""  # below the name


def _folded(text: str) -> str:
    return normalize("NFKC", text).casefold()


def _rank(choice: Choice[Any], words: list[str]) -> tuple[bool, int]:
    """The very name first, then by how many of the words are in the name."""
    name = _folded(choice.name)
    return name.lstrip(":") != " ".join(words).lstrip(":"), sum(word not in name for word in words)


class _Matches(Rows[int], can_focus=False):
    def __init__(self, choose: Callable[[], object]) -> None:
        super().__init__()
        self.lines: Sequence[Choice[Any]] = ()
        self.note = Content()
        self._choose = choose

    def action_choose(self) -> object:
        return self._choose()

    def build(self, width: int) -> Iterator[Row[int]]:
        if self.note:
            yield from (Row(None, line) for line in self.note.wrap(width))
        for place, choice in enumerate(self.lines):
            yield Row(place, partial(_heading, choice))
            if choice.detail:
                yield from (Row(place, line.pad_left(2)) for line in paragraphs(choice.detail, width - 2, MUTED))


def _heading(choice: Choice[Any], width: int) -> Content:
    name = label(choice.name, "bold" if choice.detail else "")
    aside = label(choice.aside, MUTED).truncate(max(width // 2, width - name.cell_length - 2), ellipsis=True)
    return spread(name, aside, width)


class Picker(Dialog[Value]):
    DEFAULT_CSS = """
    Picker > #box { width: 96; height: 26; padding-top: 0; }
    Picker .words { padding: 1 1 0 1; }
    Picker Editor, Picker Editor:focus { max-height: 3; }
    Picker Rows { height: 1fr; }
    """
    BINDINGS = [
        key("enter", "choose", "choose"),
        key("up,ctrl+p", "matches('move(-1)')", "move", "↑↓"),
        key("down,ctrl+n", "matches('move(1)')"),
        key("pageup", "matches('page(-1)')"),
        key("pagedown", "matches('page(1)')"),
    ]

    def __init__(
        self,
        title: str,
        choices: Sequence[Choice[Value]] = (),
        *,
        explanation: str = "",
        more: Callable[[], Awaitable[Sequence[Choice[Value]]]] | None = None,
        typed: Callable[[str], Choice[Value]] | None = None,
    ) -> None:
        """`more` fetches choices that go before the given ones. `typed` makes a last choice of the search text."""
        super().__init__(title)
        self._choices, self._explanation, self._more, self._typed = list(choices), explanation, more, typed
        self._shown: list[Choice[Value]] = []
        self._search = Editor(placeholder="Type to search")
        self._matches = _Matches(self.action_choose)
        self._note = Content.styled("Looking…" if more else "", MUTED)
        self._searched: str | None = None

    def body(self) -> Iterable[Widget]:
        if self._explanation:
            yield Static(Content(self._explanation), classes="words")
        yield self._search
        yield self._matches

    def on_mount(self) -> None:
        self._narrow()
        if self._more:
            restart_work(self, self._fetch, self._more)

    def on_text_area_changed(self) -> None:
        self._narrow()

    async def action_matches(self, action: str) -> None:
        self._narrow()
        await self._matches.run_action(action)

    async def action_choose(self) -> None:
        self._narrow()
        if (place := self._matches.cursor) is not None:
            self.close(self._shown[place].value)

    async def _fetch(self, more: Callable[[], Awaitable[Sequence[Choice[Value]]]]) -> None:
        try:
            self._choices[:0] = await more()
            self._note = Content()
        except SythoriaError as error:
            self._note = Content.styled(printable(str(error)), "$error")
        self._narrow_again()

    def _narrow_again(self) -> None:
        """The cursor stays where the user has put it."""
        moved_to = self._shown[place].value if (place := self._matches.cursor) else None
        self._searched = None
        self._narrow()
        self._matches.select(next((at for at, choice in enumerate(self._shown) if choice.value == moved_to), 0))

    def _also_found(self, text: str) -> Iterable[Choice[Value]]:
        """Choices that fit the text by more than what they show."""
        return ()

    def _narrow(self) -> None:
        text = self._search.text.strip()
        if text == self._searched:
            return
        self._searched = text
        words = _folded(text).split()
        found = [c for c in self._choices if all(word in _folded(f"{c.name} {c.aside} {c.detail}") for word in words)]
        if words:
            found.sort(key=lambda choice: _rank(choice, words))
        named = [choice.value for choice in found]
        found += [choice for choice in self._also_found(text) if choice.value not in named]
        self.box.border_subtitle = f"{len(found):,} of {len(self._choices):,}"
        if self._typed and text and all(choice.name != text for choice in found):
            found.append(self._typed(text))
        self._shown = self._matches.lines = found
        nothing = "Nothing matches." if text else "Nothing here yet."
        self._matches.note = self._note or Content.styled("" if found else nothing, MUTED)
        self._matches.invalidate()
        self._matches.select(0)

"""A list with a cursor, of which only the lines in sight are drawn."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, NamedTuple, TypeVar

from textual import events
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from sythoria_tui.ui.parts.keys import key

Key = TypeVar("Key", bound=Hashable)
_MARGINS = 2  # the cursor's mark, and a space at the right


class Row(NamedTuple, Generic[Key]):
    """One line. Neighbours with one key are one choice, and the cursor skips a line without a key."""

    key: Key | None
    content: Content | Callable[[int], Content]  # a function of the width is called only when in sight


class Rows(ScrollView, Generic[Key], inherit_bindings=False, can_focus=True):
    ALLOW_SELECT = False
    COMPONENT_CLASSES = {"rows--cursor"}
    DEFAULT_CSS = """
    Rows { overflow-x: hidden; }
    Rows > .rows--cursor { background: $picked; }
    """
    BINDINGS = [
        key("up,k", "move(-1)"),
        key("down,j", "move(1)"),
        key("pageup", "page(-1)"),
        key("pagedown", "page(1)"),
        key("home", "end(-1)"),
        key("end", "end(1)"),
    ]

    class Moved(Message):
        """The cursor is on another choice."""

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._rows: list[Row[Key]] = []
        self._spans: dict[Key, range] = {}
        self._cursor: Key | None = None
        self._stale = True

    def build(self, width: int) -> Iterable[Row[Key]]:
        raise NotImplementedError

    def action_choose(self) -> object:
        """What Enter or a double click does."""
        return None

    @property
    def cursor(self) -> Key | None:
        self._rebuild()
        return self._cursor

    @property
    def choices(self) -> list[Key]:
        self._rebuild()
        return list(self._spans)

    def invalidate(self) -> None:
        """Builds the rows again, once for a whole burst of changes."""
        if not self._stale:
            self._stale = True
            self.call_later(self._rebuild)

    def select(self, choice: Key | None) -> None:
        self._rebuild()
        if choice is None or choice not in self._spans:
            return
        self._cursor = choice
        self._reveal()
        self.refresh()
        self.refresh_bindings()
        self.post_message(self.Moved())

    def action_move(self, steps: int) -> None:
        if (cursor := self.cursor) is not None:
            choices = self.choices
            self.select(choices[max(0, min(choices.index(cursor) + steps, len(choices) - 1))])

    def action_page(self, direction: int) -> None:
        if (cursor := self.cursor) is not None:
            self.action_move(direction * max(1, self.size.height // len(self._spans[cursor]) - 1))

    def action_end(self, direction: int) -> None:
        self.action_move(direction * len(self.choices))

    def on_resize(self) -> None:
        self._stale = True
        self._rebuild()
        self._reveal()

    async def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and (index := offset.y + self.scroll_offset.y) < len(self._rows):
            self.select(self._rows[index].key)
            if event.chain == 2:
                await self.run_action("choose")

    def render_line(self, y: int) -> Strip:
        width, index = self.scrollable_content_region.width, y + self.scroll_offset.y
        if index >= len(self._rows) or width <= _MARGINS:
            return Strip.blank(width, self.rich_style)
        choice, content = self._rows[index]
        if not isinstance(content, Content):
            content = content(width - _MARGINS)
        picked = choice is not None and choice == self._cursor and (self.has_focus or not self.can_focus)
        line = Content.assemble(("▌", "$primary") if picked else " ", content.truncate(width - _MARGINS, ellipsis=True))
        style = self.get_visual_style("rows--cursor") if picked else self.visual_style
        return Visual.to_strips(self, line, width, 1, style, pad=True)[0]

    def _rebuild(self) -> None:
        if not self._stale:
            return
        self._stale = False
        # The scrollbar's column is always left free, so that its coming and going rewraps nothing.
        self._rows = list(self.build(max(self.size.width - _MARGINS - 1, 14)))
        self._spans = {}
        for index, (choice, _) in enumerate(self._rows):
            if choice is not None:
                self._spans[choice] = range(self._spans.get(choice, range(index, index)).start, index + 1)
        if self._cursor not in self._spans:
            self._cursor = next(iter(self._spans), None)
        self.virtual_size = Size(0, len(self._rows))
        self.refresh()
        if self.has_focus:
            self.call_after_refresh(self._reveal)
            self.refresh_bindings()

    def _reveal(self) -> None:
        if self._cursor is not None and self.size.height:
            span = self._spans[self._cursor]
            self.scroll_to_region(Region(0, span.start, 1, len(span)), animate=False, immediate=True, force=True)

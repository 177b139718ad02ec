"""The chat widget: what it is told, and its keys."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from textual import message

from sythoria_tui.domain.card import Card
from sythoria_tui.domain.entries import Entry
from sythoria_tui.domain.events import Appended, CallChanged, Delta, Event, Output
from sythoria_tui.domain.text import counted, printable
from sythoria_tui.domain.views import Snapshot
from sythoria_tui.ui.chat.blocks import Block, Changes, ContextNotice
from sythoria_tui.ui.chat.cursor import Cursor
from sythoria_tui.ui.chat.inline import load_parser
from sythoria_tui.ui.chat.lines import Row, Spans, page
from sythoria_tui.ui.chat.mouse import MouseCanvas
from sythoria_tui.ui.chat.output import LiveOutput
from sythoria_tui.ui.chat.parts import GAP, Headline, OnCard
from sythoria_tui.ui.chat.search import Search
from sythoria_tui.ui.chat.viewport import Place, Shown, Viewport
from sythoria_tui.ui.parts.keys import key

if TYPE_CHECKING:
    from sythoria_tui.ui.chat.feed import Feed, StreamKind
    from sythoria_tui.ui.chat.search_box import SearchBox


def _new_feed() -> "Feed":
    """An empty chat needs nothing that draws entries."""
    from sythoria_tui.ui.chat.feed import Feed

    return Feed()


def prepare() -> None:
    """Loads what the first entry would otherwise wait for."""
    _new_feed()
    load_parser()


class ChatView(MouseCanvas, can_focus=True):
    DEFAULT_CSS = """
    ChatView {
        width: 1fr;
        height: 1fr;
    }
    """
    BINDINGS = [
        key("up", "scroll_rows(-1)", "scroll", "↑↓"),
        key("down", "scroll_rows(1)"),
        key("pageup", "page_up"),
        key("pagedown", "page_down"),
        key("home", "scroll_home"),
        key("end", "scroll_end"),
        key("left,k", "step(-1)", "block", "←→"),
        key("right,j", "step(1)"),
        key("enter,space", "open", "fold/open", "Enter"),
        key("c", "copy", "copy"),
        key("slash", "search", "search"),
    ]

    class NoticeOpened(message.Message):
        def __init__(self, seq: int) -> None:
            super().__init__()
            self.seq = seq

    class ChangesOpened(message.Message):
        def __init__(self, turn: int) -> None:
            super().__init__()
            self.turn = turn

    def __init__(self, welcome: Block, id: str | None = None) -> None:
        self._welcome: list[Block] = [welcome]
        super().__init__(self._welcome, id)
        self._fed: Feed | None = None
        self._cursor = Cursor(self._viewport)
        self._search = Search(self._viewport)
        self._search_box: SearchBox | None = None
        self._output: LiveOutput | None = None

    @property
    def has_entries(self) -> bool:
        return self._fed is not None and self._fed.has_entries

    @property
    def card(self) -> Card | None:
        """The last turn's, until another begins."""
        return self._fed.closing.card if self._fed and self._fed.closing else None

    @property
    def _feed(self) -> "Feed":
        self._fed = self._fed or _new_feed()
        return self._fed

    def load(self, snapshot: Snapshot) -> None:
        self._fed = None
        for entry in snapshot.entries:
            self._feed.add(entry)
        if snapshot.reasoning:
            self._feed.stream("reasoning", snapshot.reasoning)
        if snapshot.text:
            self._feed.stream("text", snapshot.text)
        self._use_blocks()
        self._redraw()

    def add_earlier(self, entries: Sequence[Entry]) -> None:
        """Puts a page of the transcript above what is shown."""
        earlier, top = _new_feed(), self._viewport.top
        for entry in entries:
            earlier.add(entry)
        self._feed.blocks = earlier.blocks + self._feed.blocks
        self._use_blocks()
        self._viewport.top = top and top._replace(block=top.block + len(earlier.blocks))
        self._redraw()

    def add(self, entry: Entry) -> None:
        self._feed.add(entry)
        self._use_blocks()
        self._redraw()

    def stream(self, kind: "StreamKind", text: str = "") -> None:
        self._feed.stream(kind, text)
        self._use_blocks()
        self._redraw_at_frame_rate()

    def say(self, text: str, error: bool = False) -> None:
        """Shows a line that is not part of the transcript."""
        self._feed.say(text, error)
        self._use_blocks()
        self._redraw()

    def hear(self, event: Event) -> None:
        """Takes an event of its agent."""
        match event:
            case Delta():
                self.stream(event.kind, event.text)
            case Appended():
                self.add(event.entry)
            case CallChanged():
                self._feed.follow(event)
                self._use_blocks()
                self._redraw()
            case Output() if self._output:
                self._output.tail.add(event.text)
                self._output.changed()
                self._redraw_at_frame_rate()
            case Output():
                self._feed.print(event)
                self._redraw_at_frame_rate()

    def load_output(self, text: str) -> None:
        """Shows a background command, which has output in place of a transcript."""
        self._output = LiveOutput(text)
        self._feed.blocks.append(self._output)
        self._use_blocks()
        self._redraw()

    def page_up(self) -> None:
        self._scroll(-max(1, self._viewport.height - 2))

    def page_down(self) -> None:
        self._scroll(max(1, self._viewport.height - 2))

    def copy_last_answer(self) -> None:
        self._copy(self._feed.last_answer())

    def _use_blocks(self) -> None:
        blocks = (self._fed and self._fed.blocks) or self._welcome
        if (old := self._viewport).blocks is not blocks:
            self._viewport = Viewport(blocks, old.width, old.height)
            self._cursor, self._search = Cursor(self._viewport), Search(self._viewport)
            self._shown = []
            if self.is_mounted and self.text_selection:
                self.screen.clear_selection()

    def action_scroll_rows(self, distance: int) -> None:
        self._scroll(distance)

    def action_page_up(self) -> None:
        self.page_up()

    def action_page_down(self) -> None:
        self.page_down()

    def action_scroll_home(self) -> None:
        self._viewport.top = Place(0)
        self._redraw()

    def action_scroll_end(self) -> None:
        self.follow()

    def watch_has_focus(self, _has_focus: bool) -> None:
        self._redraw()

    def _marked(self, places: list[Place]) -> list[bool]:
        stop = self._cursor.stop if self.has_focus and self._feed.blocks else None
        return [bool(stop and self._cursor.covers(stop, place)) for place in places]

    def action_step(self, step: int) -> None:
        self._cursor.step(step)
        self._redraw()

    def action_open(self) -> None:
        if stop := self._cursor.stop:
            self._open(stop.place.block)

    def _clicked(self, place: Place) -> None:
        block = self._viewport.blocks[place.block]
        part = block.parts[place.part] if place.part < len(block.parts) else GAP
        if isinstance(part.part if isinstance(part, OnCard) else part, Headline) or (
            isinstance(block, ContextNotice) and part is not GAP
        ):
            self._open(place.block)

    def _open(self, at: int) -> None:
        from sythoria_tui.ui.chat.verdicts import Closing

        block = self._viewport.blocks[at]
        if isinstance(block, ContextNotice):
            self.post_message(self.NoticeOpened(block.first))
        elif isinstance(block, Changes):
            self.post_message(self.ChangesOpened(block.entry.turn))
        elif isinstance(block, Closing) and block.card.files:
            self.post_message(self.ChangesOpened(block.card.turn))
        elif block.foldable:
            self._viewport.hold()
            block.toggle()
            self._viewport.show(self._cursor.put(at))
            self._redraw()

    def action_copy(self) -> None:
        self._copy(self.screen.get_selected_text() or self._cursor.text())

    def _copy(self, text: str) -> None:
        if text := printable(text).strip("\n"):
            self.app.copy_to_clipboard(text)
            self.notify("Copied " + counted(text.count("\n") + 1, "line"), timeout=2)
        else:
            self.notify("There is nothing to copy yet", timeout=2)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._search_box is None or action in ("page_up", "page_down")

    async def action_search(self) -> None:
        from sythoria_tui.ui.chat.search_box import SearchBox

        if self._search_box is None:
            self._search_box = SearchBox(self._find, self._leave_search)
            await self.mount(self._search_box)
            self._redraw()
        self.screen.set_focus(self._search_box)

    def _find(self, query: str, step: int) -> None:
        if self._search_box:
            self._search.ask(query)
            self._search.step(step)
            self._redraw()

    def _leave_search(self) -> None:
        if (found := self._search.found) and self._viewport.blocks[found.block].parts:
            self._cursor.put(found.block)
        self.screen.set_focus(self)
        self._close_search()

    def on_descendant_blur(self) -> None:
        if self.app.app_focus and self.screen.focused is not self._search_box:  # not for another window or screen
            self._close_search()

    def _close_search(self) -> None:
        if self._search_box:
            self._search_box.remove()
        self._search_box, self._search = None, Search(self._viewport)
        self._redraw()

    def _hint(self) -> Spans:
        if self._search_box is None:
            return super()._hint()
        miss = "no match" if self._search.pattern and not self._search.found else ""
        return ("/ ", "heading"), (miss.rjust(self._viewport.width - 2), "warning")

    def _decorated(self, shown: Shown) -> Row:
        row = super()._decorated(shown)
        if pattern := self._search.pattern:
            block, part, _ = shown.place
            for match in pattern.finditer(page(self._viewport.blocks[block].parts[part], self._viewport.width).text):
                is_current = self._search.found == (block, part, match.start())
                row = row.with_look(*match.span(), "found" if is_current else "match")
        return row

"""The text field behind the prompt and every dialog."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import replace

from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual._compositor import LayoutUpdate
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Region
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import TextArea

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import printable, visible_controls
from sythoria_tui.ui.parts.keys import key

_WORD_AHEAD = lazy_re(r"[\W_]*[^\W_]*")
_FIELD_AHEAD = lazy_re(r"\s*\S*")
_ECHO_SECONDS = 0.02  # left to the terminal for showing a key, before the rest of the field is painted
_JOINER = "\u200d"
_CHORDS = ("ctrl+", "alt+", "super+", "meta+")


def _word_end(line: str, column: int) -> int:
    return _reach(_WORD_AHEAD, line[column:]) + column


def _word_start(line: str, column: int) -> int:
    return column - _reach(_WORD_AHEAD, line[:column][::-1])


def _field_start(line: str, column: int) -> int:
    """Back to a space, so a whole path or flag is one field."""
    return column - _reach(_FIELD_AHEAD, line[:column][::-1])


def _reach(pattern: re.Pattern[str], text: str) -> int:
    return found.end() if (found := pattern.match(text)) else 0


_KILLS: dict[str, tuple[str, Callable[[str, int], int]]] = {  # the keys, and the column to which they cut
    "line start": ("ctrl+u,super+backspace", lambda line, column: 0),
    "line end": ("ctrl+k", lambda line, column: len(line)),
    "field start": ("ctrl+w", _field_start),
    "word start": ("alt+backspace,ctrl+backspace", _word_start),
    "word end": ("alt+d,alt+delete,ctrl+delete", _word_end),
}
_SHELL_KEYS = [
    key("ctrl+b", "cursor_left"),
    key("ctrl+f", "cursor_right"),
    key("alt+left,alt+b", "cursor_word_left"),
    key("alt+right,alt+f", "cursor_word_right"),
    *(key(keys, f"kill('{reach}')") for reach, (keys, _) in _KILLS.items()),
    key("ctrl+y", "yank"),
    key("ctrl+underscore,ctrl+minus,ctrl+slash,ctrl+shift+minus", "undo"),
    key("ctrl+shift+z", "redo"),
]
_TAKEN_KEYS = {"ctrl+z", *(ours.key for ours in Binding.make_bindings(_SHELL_KEYS))}


def typed_character(event: events.Key) -> str:
    """What the key types, if anything. Textual's own test drops emoji joiners and the ideographic space."""
    character = event.character or ""
    if character in "\t\n" or event.key.startswith(_CHORDS) or visible_controls(character) != character:
        return ""
    return character


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _continues(line: str, column: int) -> bool:
    """Whether the character here is drawn as a part of the one before it."""
    if not 0 < column < len(line) or line[column].isascii():
        return False
    return line[column - 1] == _JOINER or cell_len(line[column]) == 0


class Editor(TextArea, inherit_bindings=False):
    """The app hands it text directly, through `write` and `paste`, so that text and keys act in the order typed."""

    DEFAULT_CSS = """
    Editor, Editor:focus { height: auto; max-height: 8; background: transparent; }
    Editor .text-area--placeholder { color: $muted; }
    """
    BINDINGS = [
        *_SHELL_KEYS,
        *(
            replace(binding, priority=True)
            for binding in Binding.make_bindings(TextArea.BINDINGS)
            if binding.key not in _TAKEN_KEYS
        ),
    ]

    def __init__(self, text: str = "", *, placeholder: str = "", secret: bool = False) -> None:
        self._secret = secret
        self.killed = ""  # what Ctrl+Y puts back
        self._after_kill: tuple[str, tuple[int, int]] | None = None
        self.touched = 0.0  # when the user last changed or sent the text
        super().__init__(
            printable(text), placeholder=Content(placeholder), highlight_cursor_line=False, classes="framed"
        )
        self.set_reactive(TextArea.cursor_blink, False)  # a blink would wake an idle app twice a second
        self.set_reactive(TextArea.match_cursor_bracket, False)

    def on_mount(self) -> None:
        self.move_cursor(self.document.end)

    def write(self, text: str) -> None:
        self.replace(text, *self.selection, maintain_selection_offset=False)

    def paste(self, text: str) -> None:
        self.write(printable(unix_lines(text)))

    def paint_now(self) -> None:
        """Shows the cursor's row ahead of Textual's next frame, which waits behind whatever a stream has to draw."""
        text_area = self.scrollable_content_region
        row = Region(text_area.x, self.cursor_screen_offset.y, text_area.width, 1)
        if row and text_area.intersection(self.screen.find_widget(self).clip).contains_region(row):
            # TextArea's own method first works out its theme again, which takes as long as the row.
            strips = ScrollView.render_lines(self, row.translate(-self.region.offset))
            self.app._display(self.screen, LayoutUpdate([strips], row))
            self._exchange_repaint_regions()  # or Textual would paint all of it right away
            asyncio.get_running_loop().call_later(_ECHO_SECONDS, self.refresh)

    def action_kill(self, reach: str) -> None:
        """At the edge of a line it joins the next. Cuts in a row are put back as one."""
        here = row, column = self.cursor_location
        forward = reach.endswith("end")
        there = row, _KILLS[reach][1](self.document[row], column)
        if there == here:
            there = self.get_cursor_right_location() if forward else self.get_cursor_left_location()
        earlier = self.killed if self._after_kill == (self.text, here) else ""
        start, end = self.selection if self.selected_text else (here, there)
        if text := self.whole(self.delete(start, end, maintain_selection_offset=False).replaced_text):
            self.killed = earlier + text if forward else text + earlier
            self._after_kill = self.text, self.cursor_location

    def action_yank(self) -> None:
        self.paste(self.killed)

    def whole(self, shown: str) -> str:
        """The text that a piece of the field stands for."""
        return shown

    def action_paste(self) -> None:
        self.paste(self.app.clipboard)

    def render_line(self, y: int) -> Strip:
        """Textual fails to wrap a placeholder to no width."""
        return super().render_line(y) if self.content_size.width else Strip.blank(0)

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        if self._secret:
            line.plain = "•" * len(line)
        return line

    def get_cursor_left_location(self) -> tuple[int, int]:
        row, column = super().get_cursor_left_location()
        while _continues(self.document[row], column):
            column -= 1
        return row, column

    def get_cursor_right_location(self) -> tuple[int, int]:
        row, column = super().get_cursor_right_location()
        while _continues(self.document[row], column):
            column += 1
        return row, column

"""The draft."""

import time

from rich.text import Text
from textual.actions import SkipAction
from textual.document._document import EditResult
from textual.document._edit import Edit

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import printable
from sythoria_tui.protocol.requests import Suggest
from sythoria_tui.ui.host import Host
from sythoria_tui.ui.parts.editor import Editor, unix_lines
from sythoria_tui.ui.parts.keys import key
from sythoria_tui.ui.parts.work import restart_work
from sythoria_tui.ui.prompt.completions import Completions
from sythoria_tui.ui.prompt.pastes import Pastes

_LONGEST_UNFOLDED = 20_000  # characters; past this a TextArea makes each key slow
_COMPLETABLE = lazy_re(r"""\A[:/].{0,200}\Z|@(?:"[^"\n]{0,200}|\S{0,200})\Z""")
_COMMAND = lazy_re(r"\s*(?:!|[:/][A-Za-z-]+(?:\s|\Z))")
_TWICE = 1.0  # seconds within which a second Esc rewinds
_BARE_COMMAND = lazy_re(r"[:/][a-z-]*")


class _History:
    def __init__(self) -> None:
        self.entries: list[str] = []  # oldest first
        self._back = 0
        self._draft = ""

    def add(self, text: str) -> None:
        self._back = 0
        if text.strip() and self.entries[-1:] != [text]:
            self.entries.append(text)

    def step(self, back: int, showing: str) -> str | None:
        """The text that many entries back, or None past either end. The draft waits at the near end."""
        if not 0 <= self._back + back <= len(self.entries):
            return None
        if self._back == 0:
            self._draft = showing
        self._back += back
        return self.entries[-self._back] if self._back else self._draft


class Prompt(Editor):
    app: Host

    BINDINGS = [
        key("enter", "send", "send"),
        key("tab", "complete", "complete"),
        key("tab", "screen.next_pane"),
        key("escape", "escape", "stop"),
        key("escape", "rewind"),
        key("ctrl+b", "screen.background", "background"),
        key("ctrl+b", "cursor_left"),
        key("ctrl+s", "screen.approve", "approve the plan"),
        key("f2", "unfold", "unfold paste"),
        key("ctrl+j,shift+enter,alt+enter", "new_line", "new line"),
        key("up", "vertical(-1)"),
        key("down,ctrl+n", "vertical(1)"),
        key("ctrl+d", "delete_or_quit"),
        key("ctrl+f", "forward_or_search"),
        key("pageup", "screen.page_chat(-1)"),
        key("pagedown", "screen.page_chat(1)"),
        key("ctrl+x", "edit_outside"),
        key("ctrl+r", "search_history"),
        key("alt+w", "screen.copy_answer"),
    ]

    def __init__(self, completions: Completions) -> None:
        self._pastes = Pastes()
        super().__init__(placeholder="Ask for anything.  @ attaches a file,  : lists commands,  ! runs one")
        self.inputs = _History()
        self._completions = completions
        self._suggested_for = ""
        self._folded = False
        self._escaped_at = -_TWICE

    @property
    def draft(self) -> str:
        return self.whole(self.text)

    def whole(self, shown: str) -> str:
        return self._pastes.expand(shown)

    def set_draft(self, text: str) -> None:
        self._pastes.clear()
        text = unix_lines(text)
        self.load_text((len(text) > _LONGEST_UNFOLDED and self._pastes.fold(text)) or printable(text))
        self.move_cursor(self.document.end)
        self._close_completions()

    def give_back(self, *unsent: str) -> None:
        """Puts unsent input before whatever has been typed since."""
        if any(unsent):
            self.set_draft(self.draft_after(*unsent))

    def draft_after(self, *unsent: str) -> str:
        """A command is never joined to other input, which it would take for its own. It stays in the history."""
        texts = [text for text in unsent if text]
        messages = [text for text in texts if not _COMMAND.match(text)]
        return "\n".join(filter(None, [*messages, self.draft])) or (texts[0] if texts else "")

    def replace_draft(self, text: str) -> None:
        """The old draft stays within reach of Up."""
        self.inputs.add(self.draft)
        self.set_draft(text)
        self._suggest()

    def paste(self, text: str) -> None:
        text = unix_lines(text)
        self.write(self._pastes.fold(text) or printable(text))

    def edit(self, edit: Edit) -> EditResult:
        self._keep_markers_whole(edit)
        result = super().edit(edit)
        self.touched = time.monotonic()
        self._suggest()
        return result

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        for start, end in self._pastes.spans(line.plain):
            line.stylize("bold underline", start, end)
        return line

    def on_text_area_changed(self) -> None:
        folded = any(self._pastes.spans(self.text))
        if folded != self._folded:
            self._folded = folded
            self.refresh_bindings()

    def on_text_area_selection_changed(self) -> None:
        if self._completions.suggestions and not _COMPLETABLE.search(self._before_cursor()):
            self._close_completions()

    def on_blur(self) -> None:
        self._close_completions()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """None hides a key from the footer, and lets the screen have it."""
        if action == "escape":
            return bool(self._completions.suggestions) or self.app.link.status.busy or None
        if action == "complete":
            return bool(_COMPLETABLE.search(self._before_cursor())) or None
        if action == "unfold":
            return any(self._pastes.spans(self.text)) or None
        return True

    def action_send(self) -> None:
        if self._enter_completes():
            self._accept()
            return
        row, column = self.cursor_location
        if self.document[row][:column].endswith("\\"):
            self.replace("\n", (row, column - 1), (row, column), maintain_selection_offset=False)
            return
        text = self.draft
        self.inputs.add(text)
        self.set_draft("")
        self.touched = time.monotonic()
        self.app.main.send(text)

    def action_new_line(self) -> None:
        self.write("\n")

    def action_escape(self) -> None:
        if self._completions.suggestions:
            self._close_completions()
        else:
            self.app.main.stop_run()

    def action_rewind(self) -> None:
        """The second Esc in a row, where the first had nothing else to do."""
        first, self._escaped_at = self._escaped_at, time.monotonic()
        if self._escaped_at - first < _TWICE and self.touched < first:
            self._escaped_at = -_TWICE
            self.app.main.hint("", 0)
            self.app.link.act(":rewind")
        else:
            self.app.main.hint("Press Esc again to rewind.", _TWICE)

    async def action_delete_or_quit(self) -> None:
        await self.run_action("delete_right" if self.text else "app.quit")

    async def action_forward_or_search(self) -> None:
        await self.run_action("screen.search_chat" if self.cursor_at_end_of_text else "cursor_right")

    def action_yank(self) -> None:
        if self.killed:
            self.paste(self.killed)
        else:
            self.call_later(self.run_action, "screen.copy_answer")

    def action_complete(self) -> None:
        if self._completions.suggestions and self._suggested_for == self._before_cursor():
            self._accept()
        elif self.app.main.consent:
            raise SkipAction
        else:
            self._suggest(accept=True)

    def action_vertical(self, direction: int) -> None:
        row = self.wrapped_document.location_to_offset(self.cursor_location).y
        if self._completions.suggestions:
            self._completions.browse(direction)
        elif 0 <= row + direction < self.wrapped_document.height:
            (self.action_cursor_up if direction < 0 else self.action_cursor_down)()
        elif (text := self.inputs.step(-direction, self.draft)) is not None:
            self.set_draft(text)

    async def action_unfold(self) -> None:
        if len(self.draft) > _LONGEST_UNFOLDED:
            await self.action_edit_outside()
        else:
            self.set_draft(self.draft)

    async def action_edit_outside(self) -> None:
        from sythoria_tui.ui.prompt.external import edit_outside

        if self.selected_text:
            self.action_cut()
            return
        try:
            self.set_draft(await edit_outside(self.app, self.draft))
        except SythoriaError as error:
            self.app.report(str(error))

    async def action_search_history(self) -> None:
        from sythoria_tui.ui.screens.picker import Choice, Picker

        choices = [Choice(text, text) for text in dict.fromkeys(reversed(self.inputs.entries))]
        await self.app.show(Picker("Earlier input", choices), self.replace_draft)

    def _keep_markers_whole(self, edit: Edit) -> None:
        """Half a marker would lose its paste unseen: text goes in after one, and a deletion takes all of it."""
        (top, left), (bottom, right) = edit.top, edit.bottom
        left = next((start for start, end in self._pastes.spans(self.document[top]) if start < left < end), left)
        right = next((end for start, end in self._pastes.spans(self.document[bottom]) if start < right < end), right)
        inserting = edit.top == edit.bottom
        edit.from_location, edit.to_location = (top, right if inserting else left), (bottom, right)

    def _before_cursor(self) -> str:
        return self.get_text_range((0, 0), self.cursor_location)

    def _suggest(self, accept: bool = False) -> None:
        before = self._before_cursor()
        if self.app.link.is_open and _COMPLETABLE.search(before):
            restart_work(self, self._fetch_suggestions, before, accept)
        else:
            self._close_completions()

    async def _fetch_suggestions(self, before: str, accept: bool) -> None:
        try:
            suggestions = await self.app.link.ask(Suggest(before))
        except SythoriaError:
            suggestions = []  # sending the draft will name the cause
        if before == self._before_cursor() and self.has_focus:
            self._suggested_for = before
            self._completions.offer(suggestions)
            if accept:
                self._accept()

    def _enter_completes(self) -> bool:
        """Enter takes a completion that the user moved to, or the rest of a command's name."""
        offered, typed = self._completions.suggestions, self.text
        if not offered or self._suggested_for != self._before_cursor():
            return False
        whole = any((typed[: suggestion.start] + suggestion.text).strip() == typed for suggestion in offered)
        return self._completions.browsed or (bool(_BARE_COMMAND.fullmatch(typed)) and not whole)

    def _accept(self) -> None:
        if suggestion := self._completions.current:
            kept = self._suggested_for[: suggestion.start]
            start = (kept.count("\n"), len(kept.rpartition("\n")[2]))
            self._close_completions()
            self.replace(printable(suggestion.text), start, self.cursor_location, maintain_selection_offset=False)

    def _close_completions(self) -> None:
        if self._completions.suggestions:
            self._completions.offer(())
        if self.is_mounted:
            self.workers.cancel_node(self)

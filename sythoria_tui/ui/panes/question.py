"""The model's question, with the answers that it offers."""

from collections.abc import Iterator
from functools import partial

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from sythoria_tui.domain.consent import Question
from sythoria_tui.ui.panes.asking import NOT_FOCUSED, AskingPanel
from sythoria_tui.ui.parts.keys import key
from sythoria_tui.ui.parts.pager import Pager
from sythoria_tui.ui.parts.rows import Row, Rows
from sythoria_tui.ui.parts.text import MUTED, label, paragraphs


class _Answers(Rows[int], can_focus=False):
    def __init__(self, answers: list[str]) -> None:
        super().__init__()
        self._answers = answers

    def build(self, width: int) -> Iterator[Row[int]]:
        return (Row(place, line) for place, text in enumerate(self._answers) for line in paragraphs(text, width))


class QuestionPanel(AskingPanel[str | None]):
    DEFAULT_CSS = """
    QuestionPanel { height: auto; padding: 0 1; border: round $accent; border-title-style: bold; }
    QuestionPanel:focus { border: heavy $accent; }
    QuestionPanel > Pager { height: auto; min-height: 1; max-height: 25vh; }
    QuestionPanel > Rows { height: auto; max-height: 30vh; }
    QuestionPanel > Static { height: 1; }
    """
    BINDINGS = [
        key("enter", "answer", "answer"),
        key("up", "pick(-1)", "choose", "↑↓"),
        key("down", "pick(1)"),
        key("pageup", "page(-1)"),
        key("pagedown", "page(1)"),
        key("escape", "skip", "no answer"),
        key("tab", "screen.leave_pane", "draft"),
    ]

    def __init__(self, question: Question) -> None:
        super().__init__()
        self._question = question
        self._text = Pager(partial(paragraphs, question.text, style="bold"))
        self._answers = _Answers([*question.options, "Something else…" if question.options else "Type an answer…"])
        self._hint = Static()
        self.border_title = "The model asks"

    def compose(self) -> ComposeResult:
        yield from (self._text, self._answers, self._hint)

    def on_mount(self) -> None:
        self.watch(self, "has_focus", self._show_hint)
        self.take_focus_when_quiet()

    async def on_click(self, event: events.Click) -> None:
        if event.chain == 2 and event.widget is self._answers:
            await self.action_answer()

    def action_pick(self, steps: int) -> None:
        self._answers.action_move(steps)

    def action_page(self, direction: int) -> None:
        self._text.action_pages(direction)

    def action_skip(self) -> None:
        self._give(None)

    async def action_answer(self) -> None:
        from sythoria_tui.ui.screens.dialogs import Ask

        if (place := self._answers.cursor or 0) < len(self._question.options):
            self._give(self._question.options[place])
            return
        dialog = Ask("Your answer", label(self._question.text).plain)
        self.answer.add_done_callback(lambda _: dialog.close())
        await self.app.show(dialog, self._give)

    def _show_hint(self, focused: bool) -> None:
        self._hint.update(Content.styled("" if focused else NOT_FOCUSED, MUTED), layout=False)

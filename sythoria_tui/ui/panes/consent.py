"""The question before an edit or a command."""

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from sythoria_tui.domain.consent import Answer, Consent, ConsentRequest, Preview
from sythoria_tui.domain.text import counted, visible_controls
from sythoria_tui.ui.chat.diff import diff_lines
from sythoria_tui.ui.panes.asking import NOT_FOCUSED, AskingPanel
from sythoria_tui.ui.parts.buttons import Buttons
from sythoria_tui.ui.parts.keys import CONSENT_CHORDS, key
from sythoria_tui.ui.parts.pager import Line, Pager, exact_lines
from sythoria_tui.ui.parts.text import MUTED, label

_LABELS: dict[Answer, str] = {
    "once": "Allow once",
    "session": "This session",
    "always": "Always",
    "auto": "Auto",
    "registries": "Registries",
    "deny": "Deny…",
}


class ConsentPanel(AskingPanel[Consent]):
    DEFAULT_CSS = """
    ConsentPanel { height: auto; padding: 0 1; border: round $warning; border-title-style: bold; }
    ConsentPanel:focus { border: heavy $warning; }
    ConsentPanel > Pager { height: auto; min-height: 1; max-height: 35vh; }
    ConsentPanel > Static { height: 1; text-wrap: nowrap; text-overflow: ellipsis; }
    ConsentPanel > #grant { height: auto; max-height: 4; text-wrap: wrap; }
    """
    BINDINGS = [
        key("enter", "answer", "confirm"),
        key("left", "pick(-1)", "choose", "←→"),
        key("right", "pick(1)"),
        key("up", "preview('lines(-1)')", "scroll", "↑↓"),
        key("down", "preview('lines(1)')"),
        key("pageup", "preview('pages(-1)')"),
        key("pagedown", "preview('pages(1)')"),
        key("home", "preview('end(-1)')"),
        key("end", "preview('end(1)')"),
        key("escape", "refuse", "deny and stop"),
        key("tab", "screen.leave_pane", "draft"),
    ]

    def __init__(self, request: ConsentRequest) -> None:
        super().__init__()
        self._request = request
        offered = {"session": request.grant, "always": request.grant, "auto": request.offers_auto}
        offered["registries"] = request.offers_registries
        self._answers = [answer for answer in _LABELS if offered.get(answer, True)]
        self._pager = Pager(lambda width: _preview_lines(request.preview, self.app.current_theme.dark, width))
        self._buttons = Buttons([_LABELS[answer] for answer in self._answers], self.action_answer)
        self._buttons.live = False  # until it has the focus
        self._more, self._meaning = Static(), Static()
        chords = (f"   {CONSENT_CHORDS[each].title()}".ljust(len(_LABELS[each]) + 6) for each in self._answers)
        self._chords = Static(Content.styled("".join(chords), MUTED))
        asker = f"{request.asker} asks: " if request.asker else ""
        self.border_title = label(visible_controls(asker + request.preview.title))

    def compose(self) -> ComposeResult:
        yield from (self._pager, self._more)
        if grant := self._request.grant:  # always shown, as a chord gives it without picking it first
            more = " Registries allows package registries, in this project." * self._request.offers_registries
            yield Static(label(visible_controls(f"A grant allows {grant}.{more}"), MUTED), id="grant")
        yield from (self._buttons, self._chords, self._meaning)

    def on_mount(self) -> None:
        def redraw() -> None:
            self.call_after_refresh(self._draw)

        for owner, name in ((self._pager, "scroll_y"), (self._pager, "virtual_size"), (self, "has_focus")):
            self.watch(owner, name, redraw, init=False)
        self.take_focus_when_quiet()

    def on_resize(self) -> None:
        self._draw()

    def answer_by_chord(self, answer: Answer) -> None:
        if answer in self._answers and self._could_be_read:
            self._give(Consent(answer))

    def action_pick(self, steps: int) -> None:
        self._buttons.move(steps)
        self._draw()

    async def action_preview(self, action: str) -> None:
        await self._pager.run_action(action)

    async def action_answer(self, place: int | None = None) -> None:
        from sythoria_tui.ui.screens.dialogs import Ask

        answer = self._answers[self._buttons.picked if place is None else place]
        if answer != "deny":
            self._give(Consent(answer))
            return
        dialog = Ask("Deny", "Tell the model why, or what to do instead. This may be left empty.", optional=True)
        self.answer.add_done_callback(lambda _: dialog.close())
        await self.app.show(dialog, lambda reason: self._give(Consent("deny", reason)))

    def action_refuse(self) -> None:
        self._give(Consent("deny"))
        self.app.main.stop_run()

    def _draw(self) -> None:
        below = self._pager.max_scroll_y - self._pager.scroll_offset.y
        more = Content.styled(f"↓ {counted(below, 'more line')}" if below > 0 else "", "bold $warning")
        meanings = {
            "once": "Asks again next time.",
            "session": "The grant lasts until you quit.",
            "always": "The grant is saved for this project. :grants takes it back.",
            "auto": "Until :auto off, allows edits, and commands in a sandbox.",
            "registries": "PyPI, npm, crates.io and the like, and your mirrors. The grant is saved.",
            "deny": "The model is told, with your reason.",
        }
        picked = self._answers[self._buttons.picked]
        meaning = meanings[picked] if self.has_focus else NOT_FOCUSED
        self._more.update(more, layout=False)
        self._meaning.update(label(meaning, MUTED), layout=False)
        self._buttons.live = self.has_focus
        self._buttons.refresh()


def _preview_lines(preview: Preview, dark: bool, width: int) -> list[Line]:
    lines: list[Line] = []
    if preview.command:
        for place, line in enumerate(exact_lines(preview.command, max(width - 2, 2))):
            lines.append(Content.assemble(("  " if place else "$ ", MUTED), (line, "bold")))
    if preview.detail:
        lines += exact_lines(preview.detail, width)
    if preview.diff:
        lines += diff_lines(visible_controls(preview.diff.replace("\r\n", "\n")), width, dark)
    return lines or list(exact_lines(preview.title, width))

"""The context inspector: what each request of a turn held, what became of every message, and keys to change that."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from sythoria_tui.domain.entries import Cut, Dropped, Fate, Kept, Sent
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.events import Appended, Event
from sythoria_tui.domain.text import compact_number, printable
from sythoria_tui.domain.views import MessageFate, RequestReport
from sythoria_tui.protocol.requests import Inspect, RequestsOfTurn, Summary
from sythoria_tui.ui.parts.keys import KeyBar, key
from sythoria_tui.ui.parts.pager import Pager, exact_lines
from sythoria_tui.ui.parts.rows import Row, Rows
from sythoria_tui.ui.parts.text import MUTED, dotted, label, paragraphs, spread
from sythoria_tui.ui.parts.work import restart_work
from sythoria_tui.ui.prompt.external import edit_outside
from sythoria_tui.ui.screens.page import Page

# Neighbours differ in texture too, for a terminal without colour.
_LOOKS = [
    ("█", "$primary"),
    ("▓", "$secondary"),
    ("█", "$accent"),
    ("▓", "$success"),
    ("▒", "$warning"),
    ("▓", "$error"),
]
_FREE = ("░", "$muted")
_FATES: dict[Fate, tuple[str, str]] = {
    "omitted": ("✗", "$error"),
    "condensed": ("◐", "$warning"),
    "summarized": ("≡", "$accent"),
    "verbatim": ("●", "$success"),
}
_TABS = ("Messages", "Summary", "Exact request")
_ROOM_FOR_WHY = 100


class _Fates(Rows[int]):
    def __init__(self) -> None:
        super().__init__(classes="framed")
        self.fates: dict[int, MessageFate] = {}
        self.changed_only = False

    def build(self, width: int) -> Iterator[Row[int]]:
        for message in self.fates.values():
            if not (self.changed_only and message.fate == "verbatim" and not message.held):
                yield Row(message.seq, partial(_fate_line, message))


def _fate_line(message: MessageFate, width: int) -> Content:
    sign, colour = _FATES[message.fate]
    role = label(message.role, "bold" if message.role == "user" else MUTED)
    role = role.truncate(10, ellipsis=True, pad=True) + " "
    fate = "◆ kept" if message.held and message.fate == "verbatim" else f"{sign} {message.fate}"
    if message.structural:
        fate = f"{sign} structural"
    line = Content.assemble((f"{message.seq:>5} ", MUTED), (f"{fate:<13}", colour), role, label(message.preview))
    if width < _ROOM_FOR_WHY or message.fate == "verbatim":
        return line
    return spread(line, label(message.why, MUTED).truncate(width // 3, ellipsis=True, pad=True).pad_left(1), width)


def budget_bar(parts: Sequence[tuple[str, int]], width: int) -> list[Content]:
    """The window as a bar by part, then its legend."""
    parts = [(name, tokens) for name, tokens in parts if tokens > 0]
    if not parts:
        return []
    total = sum(tokens for _, tokens in parts)
    cells = [max(1, round(width * tokens / total)) for _, tokens in parts]
    cells[cells.index(max(cells))] += width - sum(cells)
    looks = cycle(_LOOKS)
    bar, legend = Content(), [Content()]
    for (name, tokens), count in zip(parts, cells, strict=True):
        glyph, colour = _FREE if name.lower() == "free" else next(looks)
        bar += Content.styled(glyph * count, colour)
        entry = Content.assemble((glyph, colour), " ", label(name), (f" {compact_number(tokens)}", MUTED))
        if legend[-1].cell_length + entry.cell_length + 3 > width:
            legend.append(Content())
        legend[-1] += entry.pad_left(3 if legend[-1] else 0)
    return [bar, *legend]


class Inspector(Page):
    DEFAULT_CSS = """
    Inspector > #budget { height: auto; padding: 1 1 0 1; }
    Inspector > #why { height: 2; padding: 0 1; }
    Inspector > .framed { height: 1fr; }
    Inspector > Pager { display: none; padding-left: 1; }
    """
    BINDINGS = [
        key("left", "request(-1)", "request", "←→"),
        key("right", "request(1)"),
        key("tab", "next_tab(1)", "view"),
        key("shift+tab", "next_tab(-1)"),
        *(key(str(place + 1), f"tab({place})") for place in range(len(_TABS))),
        key("d", "drop", "drop"),
        key("p", "keep", "keep"),
        key("e", "edit_summary", "edit summary"),
        key("f", "filter", "changed only"),
        key("y", "copy", "copy"),
        key("ctrl+o", "close"),
    ]

    def __init__(self, seq: int | None = None, run: str = "") -> None:
        super().__init__()
        self._seq, self._run = seq, run
        self._requests: list[Sent] = []
        self._place = self._tab = 0
        self._report: RequestReport | None = None
        self._upcoming: RequestReport | None = None  # after the last request, once an edit has changed it
        self._unsaved = ""  # a summary from the editor, until it has been accepted
        self._heading = Static(Content.styled("Context", "bold"), classes="heading")
        self._budget = Static(id="budget")
        self._fates = _Fates()
        self._text = Pager(classes="framed")
        self._why = Static(id="why")

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._budget, self._fates, self._text, self._why, KeyBar())

    def on_mount(self) -> None:
        self.action_tab(0)
        self.app.link.listeners.append(self._hear)
        restart_work(self, self._open)

    def on_unmount(self) -> None:
        self.app.link.listeners.remove(self._hear)

    def on_resize(self) -> None:
        self._draw_budget()

    def on_rows_moved(self) -> None:
        seq = self._fates.cursor
        if seq is None:
            self._why.update()
            return
        message = self._fates.fates[seq]
        verdict = (f"Message {message.seq} is {message.fate}", f"bold {_FATES[message.fate][1]}")
        self._why.update(Content.assemble(verdict, ": " if message.why else "", label(message.why)), layout=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        editable = not self._run and self._report is not None
        allowed = {
            "request": self._places > 1,
            "filter": self._tab == 0,
            "copy": self._tab > 0,
            "drop": editable and self._tab == 0,
            "keep": editable and self._tab == 0,
            "edit_summary": editable and self._tab < 2 and bool(self._report and self._report.summary),
        }
        return allowed.get(action, True)

    def action_request(self, steps: int) -> None:
        if 0 <= self._place + steps < self._places:
            self._place += steps
            restart_work(self, self._load)

    def action_next_tab(self, steps: int) -> None:
        self.action_tab((self._tab + steps) % len(_TABS))

    def action_tab(self, tab: int) -> None:
        self._tab = tab
        pane = self._text if tab else self._fates
        self._text.display, self._fates.display, self._why.display = tab > 0, tab == 0, tab == 0
        pane.border_title = Content(" ").join(
            Content.styled(f" {place + 1} {name} ", "reverse" if place == tab else f"not bold {MUTED}")
            for place, name in enumerate(_TABS)
        )
        if tab == 1:
            self._text.show(partial(paragraphs, self._tab_text() or "This request holds no summary."))
        elif tab == 2:
            self._text.show(partial(exact_lines, self._tab_text()))
        self.set_focus(pane)
        self.refresh_bindings()

    def action_filter(self) -> None:
        self._fates.changed_only = not self._fates.changed_only
        self._fates.border_subtitle = "changed only" if self._fates.changed_only else ""
        self._fates.invalidate()
        self._fates.select(self._fates.cursor)
        self.on_rows_moved()

    def action_copy(self) -> None:
        self.app.copy(self._tab_text())

    def action_drop(self) -> None:
        self._edit_chosen(":drop")

    def action_keep(self) -> None:
        self._edit_chosen(":keep")

    async def action_edit_summary(self) -> None:
        try:
            current = await self.app.link.ask_now(Summary())
            self._unsaved = (await edit_outside(self.app, self._unsaved or current)).strip()
        except SythoriaError as error:
            self.app.toast(str(error), error=True)
            return
        if self._unsaved in ("", current):
            self._unsaved = ""
            self.app.toast("The summary is unchanged.")
        else:
            self.app.link.act(f":summary {self._unsaved}")

    def _edit_chosen(self, command: str) -> None:
        if (seq := self._fates.cursor) is not None:
            self.app.link.act(f"{command} {seq}")

    def _hear(self, event: Event) -> None:
        if self._run or not isinstance(event, Appended) or event.run:
            return
        accepted = isinstance(event.entry, Cut) and bool(self._unsaved) and event.entry.summary == self._unsaved
        if accepted:
            self._unsaved = ""
        if accepted or isinstance(event.entry, Dropped | Kept):
            self._seq = None
            restart_work(self, self._open)

    @property
    def _places(self) -> int:
        return len(self._requests) + bool(self._upcoming)

    def _tab_text(self) -> str:
        if not self._report:
            return ""
        return self._report.summary if self._tab == 1 else self._report.request

    async def _open(self) -> None:
        """At the notice's request. Without one, at the last request, or at the next where that differs."""
        await self._load(anew=True)

    async def _load(self, anew: bool = False) -> None:
        ask = self.app.link.ask
        try:
            if anew:
                self._requests = await ask(RequestsOfTurn(self._seq, self._run))
                is_last_turn = self._requests == await ask(RequestsOfTurn(None, self._run))
                self._upcoming = await ask(Inspect(None, self._run)) if is_last_turn else None
                places = {sent.seq: place for place, sent in enumerate(self._requests)}
                self._place = places.get(self._seq or 0, self._places - 1)
            if not self._requests:
                self._budget.update("Nothing has been sent yet. Each request to the model will show here.\n")
                return
            sent = self._requests[self._place : self._place + 1]
            report = await ask(Inspect(sent[0].seq, self._run)) if sent else self._upcoming
            assert report
        except SythoriaError as error:
            self._budget.update(Content.styled(printable(str(error)), "$error"))
            return
        self._report, chosen = report, self._fates.cursor
        self._fates.fates = fates = {message.seq: message for message in report.fates}
        self._fates.invalidate()
        if chosen not in fates:
            changed = (seq for seq in (*report.rewritten, *fates) if seq in fates and fates[seq].fate != "verbatim")
            chosen = next(changed, next(iter(fates), None))
        self._fates.select(chosen)
        self._draw_budget()
        self.action_tab(self._tab)

    def _draw_budget(self) -> None:
        if not self._report:
            return
        sent, width = self._report.sent, self.size.width - 2
        which = Content(f"request {self._place + 1} of {len(self._requests)}")
        if self._report.upcoming:
            which = Content.styled("next request, not sent yet", "$warning")
        size = f"{compact_number(sent.tokens)} of {compact_number(sent.window)} tokens ({sent.window_source})"
        self._heading.update(spread(dotted([label("Context", "bold"), which, label(sent.model)]), label(size), width))
        counts = Content("   ").join(
            Content.styled(f"{sign} {count} {fate}", f"bold {colour}" if count else MUTED)
            for fate, (sign, colour) in _FATES.items()
            for count in [getattr(sent.counts, fate)]
        )
        rewrite = paragraphs(self._report.rewrite, width, MUTED) if self._report.rewrite else []
        self._budget.update(Content("\n").join([*budget_bar(self._report.parts, width), Content(), counts, *rewrite]))

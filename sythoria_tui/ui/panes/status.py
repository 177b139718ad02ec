"""The status line: mode, model, branch, context and spending, and below them the goal."""

from contextlib import suppress
from pathlib import PurePath

from textual.content import Content
from textual.widget import Widget

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.events import Status
from sythoria_tui.domain.text import compact_number, counted, one_line
from sythoria_tui.protocol.requests import Branch
from sythoria_tui.ui.host import Host
from sythoria_tui.ui.parts.text import MUTED, dotted, label, meter, spread
from sythoria_tui.ui.parts.work import restart_work


class StatusLine(Widget):
    app: Host

    ALLOW_SELECT = False
    DEFAULT_CSS = "StatusLine { height: 1; padding: 0 1; }"

    def __init__(self, status: Status) -> None:
        super().__init__()
        self._status = status
        self._branch = ""
        self._rows = 1

    def update(self, status: Status) -> None:
        before, self._status = self._status, status
        if (status.project, status.busy) != (before.project, before.busy):
            self.look_for_branch()
        if (rows := 1 + bool(status.goal)) != self._rows:
            self._rows = self.styles.height = rows
        self.refresh()

    def look_for_branch(self) -> None:
        if self._status.project:
            restart_work(self, self._read_branch)

    async def _read_branch(self) -> None:
        with suppress(SythoriaError):
            self._branch = await self.app.link.ask(Branch())
        self.refresh()

    def render(self) -> Content:
        first = self._fullest_that_fits(self._status, self.size.width)
        return first + "\n" + _goal_row(self._status, self.size.width) if self._status.goal else first

    def _fullest_that_fits(self, status: Status, width: int) -> Content:
        mode = Content.styled(
            f" {status.mode.title()} ", f"bold reverse {'$accent' if status.mode == 'plan' else '$primary'}"
        )
        if status.auto and status.mode == "agent":
            mode += Content.styled(" auto ", "bold reverse $warning")
        run = Content.styled("" if status.goal or not status.runs or status.runs[0] == 1 else _run(status), MUTED)
        for detail in (3, 2, 1, 0, -1, -2, -3):
            longest = 20 + 12 * max(detail, 0) if detail > -3 else 10
            model = label(one_line(status.model or "no model", longest))
            model += Content.styled(f" {status.effort}" if status.effort else "", MUTED)
            left = Content.assemble(mode, " ", dotted([model, _gauge(status, detail), run, _worktree(status, detail)]))
            project = label(PurePath(status.project).name if detail > 1 else "", MUTED)
            branch = label(
                f"on {one_line(self._branch, longest)}" if self._branch and detail > -2 else "", "$secondary"
            )
            budget = Content() if status.goal else _budget(status)
            spending = Content() if budget and detail < 0 else _spending(status, detail)
            right = dotted([spending, budget, Content(" ").join(filter(None, [project, branch]))])
            if left.cell_length + right.cell_length + 2 <= width:
                return spread(left, right, width)
        return left.truncate(width, ellipsis=True)


def _run(status: Status) -> str:
    return f"run {status.runs[0]} of {status.runs[1]}" if status.runs else ""


def _goal_row(status: Status, width: int) -> Content:
    goal = Content.assemble(("Goal ", "bold $accent"), label(status.goal))
    return spread(goal, dotted([Content.styled(_run(status), MUTED), _budget(status)]), width)


def _budget(status: Status) -> Content:
    parts = []
    if (cost := status.cost_left) is not None:
        amount = f"${cost:.4f}" if 0 < cost < 0.01 else f"${max(cost, 0):.2f}"
        parts.append(Content.styled(f"{amount} left", MUTED if cost > 0 else "bold $error"))
    if (tokens := status.tokens_left) is not None:
        parts.append(
            Content.styled(f"{compact_number(max(tokens, 0))} tokens left", MUTED if tokens > 0 else "bold $error")
        )
    return dotted(parts)


def _gauge(status: Status, detail: int) -> Content:
    if not status.window:
        return Content()
    share = status.tokens / status.window
    colour = "$success" if share < 0.6 else "$warning" if share < 0.85 else "$error"
    bar = meter(status.tokens, status.window, 10 if detail > 2 else 5, colour) + " " if detail > 0 else ""
    assumed = (" assumed", "$warning") if status.window_source == "assumed" else ""
    return Content.assemble(bar, f"{compact_number(status.tokens)}/{compact_number(status.window)}", assumed)


def _worktree(status: Status, detail: int) -> Content:
    if status.pending:
        pending = f"worktree: {counted(status.pending, 'file')} pending" if detail > 1 else f"{status.pending} pending"
        return Content.styled(pending, "bold $warning")
    return Content.styled("worktree" if status.worktree else "", "$secondary")


def _spending(status: Status, detail: int) -> Content:
    totals = status.totals
    if not (totals.input or totals.output):
        return Content()
    sent, received, cached = map(compact_number, (totals.input, totals.output, totals.cached))
    tokens = f"{sent} in · {received} out" if detail > 2 else f"↑{sent} ↓{received}"
    cost = totals.cost_text if totals.priced or detail > 0 else ""
    parts = [tokens, f"{cached} cached" if totals.cached and detail > 0 else "", cost]
    return dotted(Content.styled(part, MUTED) for part in (parts if detail >= 0 else [cost or tokens]))

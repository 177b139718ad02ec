import pytest
from msgspec.structs import replace
from textual.app import App

from sythoria_tui.domain.events import Retry, Status
from sythoria_tui.domain.records import Totals
from sythoria_tui.ui.panes.activity import ActivityLine
from sythoria_tui.ui.panes.status import StatusLine
from sythoria_tui.ui.screens.inspector import budget_bar
from sythoria_tui.ui.theme import DARK

FULL = Status(
    model="claude-sonnet-4-5",
    tokens=27_100,
    window=32_768,
    window_source="assumed",
    totals=Totals(input=120_000, output=3400, cached=80_000, cost=0.42, priced=3),
    worktree=True,
    pending=3,
)


class Host(App):
    def get_theme_variable_defaults(self):
        return DARK.variables


@pytest.mark.parametrize("width", [80, 120, 200])
async def test_the_status_line_keeps_what_matters_at_any_width(width):
    line = StatusLine(FULL)
    async with Host().run_test(size=(width, 5)) as pilot:
        await pilot.app.mount(line)
        await pilot.pause()
        shown = line.render()
    assert shown.cell_length <= width - 2
    for part in ("Agent", "claude-sonnet-4-5", "27.1k/32.8k assumed", "pending", "$0.42"):
        assert part in shown.plain


@pytest.mark.parametrize("goal", ["", "make check"])
async def test_the_bounds_of_unattended_work_fit_80_columns(goal):
    line = StatusLine(Status())
    async with Host().run_test(size=(80, 5)) as pilot:
        await pilot.app.mount(line)
        line.update(replace(FULL, worktree=False, pending=0, auto=True, cost_left=4.58, runs=(2, 8), goal=goal))
        await pilot.pause()
        for part in ("auto", "$4.58 left", "run 2 of 8", goal):
            assert part in line.render().plain


async def test_the_activity_line_shows_progress_then_a_countdown():
    line = ActivityLine()
    async with Host().run_test() as pilot:
        await pilot.app.mount(line)
        await pilot.pause()
        line.update(Status(busy=True, activity="downloading the model", progress=(1, 4)))
        assert "Downloading the model" in line.render().plain
        assert "25%" in line.render().plain
        line.retrying(Retry("", 3000, 2, "rate limited"))
        assert "Retry 2 in " in line.render().plain
        assert "rate limited" in line.render().plain
        line.update(Status())
        assert line.render().plain.strip() == ""


@pytest.mark.parametrize("width", [40, 78, 200])
def test_the_budget_bar_fills_its_width_and_shows_the_smallest_part(width):
    bar, *legend = budget_bar([("system", 1), ("tools", 0), ("history", 500), ("free", 1_000_000)], width)
    assert bar.cell_length == width
    assert bar.plain.startswith("█▓░")
    assert "tools" not in "".join(line.plain for line in legend)

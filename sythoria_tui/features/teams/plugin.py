"""Where teams meet the loop."""

from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.agent.run import Run
from sythoria_tui.domain.tools import Tool
from sythoria_tui.features.teams.teams import Teams
from sythoria_tui.features.teams.tool import team_tool


class TeamWork(Plugin):
    def __init__(self, teams: Teams) -> None:
        self._teams = teams

    def tools(self, run: Run) -> list[Tool]:
        return [team_tool(self._teams, run)] if run.spec.kind in ("chat", "specialist") else []

    def briefing(self, run: Run) -> str:
        team = self._teams.by_id.get(run.record.team)
        return f"[You are {run.record.title}. {self._teams.describe(team)}]" if team else ""

    def live_work(self, run: Run) -> str:
        return "" if run.parent else "\n".join(self._teams.open_boards())

    async def run_ended(self, run: Run, report: str) -> None:
        await self._teams.ended(run, report)

    async def opened(self) -> None:
        for team in self._teams.by_id.values():
            self._teams.announce(team)

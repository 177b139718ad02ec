"""The tool with which the coordinator and the specialists use a board and mail."""

from typing import Literal

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.domain.records import Team
from sythoria_tui.domain.tools import Arguments, Tool, ToolContext
from sythoria_tui.features.teams import board
from sythoria_tui.features.teams.teams import Teams

_DESCRIPTION = "Team board: add(text), claim|complete(item), block(item, text), mail(text, to: name|coordinator|all)."


class _Arguments(Arguments, frozen=True):
    action: Literal["board", "add", "claim", "complete", "block", "mail"]
    item: str = ""
    text: str = ""
    to: str = ""
    team: str = ""


class TeamTool(Plugin):
    SERVES_EVERY_HOST = True

    def __init__(self, chat: Chat) -> None:
        self._teams = chat.plugin(Teams)

    def tools(self, agent: Agent) -> list[Tool]:
        return [_team_tool(self._teams, agent)] if agent.spec.kind in ("chat", "specialist") else []


def _team_tool(teams: Teams, agent: Agent) -> Tool:
    def meant(named: str) -> Team:
        if own := agent.record.team:
            return teams.find(own)
        likely = [team for team in teams.by_id.values() if board.open_items(team)] or list(teams.by_id.values())
        return teams.find(named) if named or len(likely) > 1 else likely[0]

    async def act(arguments: _Arguments, _: ToolContext) -> str:
        if arguments.action == "board" and not agent.parent and not arguments.team:
            return "\n\n".join(map(teams.describe, teams.by_id.values()))
        team, name = meant(arguments.team), agent.record.title if agent.parent else board.COORDINATOR
        match arguments.action:
            case "board":
                return teams.describe(team)
            case "add":
                return f"Added {(await teams.add(team, agent.clean(arguments.text), agent)).id}."
            case "claim":
                team = await teams.change(team.id, lambda now: board.claimed(now, arguments.item, name))
                return f"It is yours: {board.find(team, arguments.item).text}"
            case "complete":
                await teams.complete(team, arguments.item, name)
                return "Completed."
            case "block":
                own = next((member.item for member in team.members if member.run == agent.id), "")
                why = agent.clean(arguments.text)
                await teams.change(team.id, lambda now: board.blocked(now, arguments.item or own, name, why))
                return "Blocked."
            case "mail":
                to = arguments.to.strip() or (board.COORDINATOR if agent.parent else board.EVERYONE)
                await teams.mail(team, to, agent.clean(arguments.text), agent)
                return "Sent."

    return Tool(
        "team",
        _DESCRIPTION,
        _Arguments,
        "read",
        act,
        alone=True,
        optional=not agent.parent,
        useful=lambda: bool(teams.by_id) and agent.services.settings.sub_agents,
    )


PLUGINS = (Teams, TeamTool)

"""Commands for teams."""

from sythoria_tui.agent.tree import Assignment
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.records import Team
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.features.command import BadForm, Choices, Command, Host, around_bar, first_word
from sythoria_tui.features.delegation.commands import refuse_if_ended_for_good, renew_and_wake, require_delegation
from sythoria_tui.features.teams import board
from sythoria_tui.features.teams.board import COORDINATOR, EVERYONE
from sythoria_tui.features.teams.teams import MAX_SPECIALISTS, Teams
from sythoria_tui.protocol.board import AgentFiles, StartTeam
from sythoria_tui.protocol.requests import handles


def team_in(session: Host, text: str, then: str = "") -> tuple[Team, str]:
    """The team that the text starts with, and the rest, which is required where `then` names it."""
    name, rest = first_word(text) if then else (text, "")
    try:
        team = session.plugin(Teams).find(name)
    except UsageError as error:
        raise BadForm(str(error)) from None
    if then and not rest:
        raise BadForm(f"The {then} is missing.")
    return team, rest


async def _start(session: Host, text: str) -> None:
    require_delegation(session)
    head, *parts = text.split("||")
    name, _, plan = head.partition("|")
    if not 0 < len(parts) <= MAX_SPECIALISTS:
        raise BadForm(f"A team has 1 to {MAX_SPECIALISTS} specialists, each after ||, not {len(parts)}.")
    specialists = tuple(around_bar(part, "specialist's name", "prompt") for part in parts)
    await _start_team(session, StartTeam(name, plan, specialists))


@handles(StartTeam)
async def _start_team(session: Host, request: StartTeam) -> None:
    require_delegation(session)
    chat, specialists = session.chat, [(title.strip(), prompt.strip()) for title, prompt in request.specialists]
    if not request.name.strip():
        raise BadForm("The team's name is empty.")
    if not 0 < len(specialists) <= MAX_SPECIALISTS or not all(map(all, specialists)):
        raise BadForm(f"A team has 1 to {MAX_SPECIALISTS} specialists, each with a name and a prompt.")
    names = [COORDINATOR, EVERYONE, *(one_line(title).casefold() for title, _ in specialists)]
    if len(set(names)) < len(names):
        raise BadForm(f"Each specialist needs a name of its own, other than {COORDINATOR} and {EVERYONE}.")
    assignments = [
        Assignment(title, chat.agent.clean(prompt), await chat.spec_for("specialist", title))
        for title, prompt in specialists
    ]
    name, plan = chat.agent.clean(request.name.strip()), chat.agent.clean(request.plan.strip())
    await uninterrupted(session.plugin(Teams).start(name, plan, assignments))


@handles(AgentFiles)
async def _agent_files(session: Host, _: AgentFiles) -> list[tuple[str, str]]:
    setup = await session.services.setups.listing(session.chat.project)
    return [(name, agent.description) for name, agent in sorted(setup.agents.items())]


async def _list(session: Host, _: str) -> None:
    teams = session.plugin(Teams)
    for team in teams.by_id.values():
        teams.announce(team)
    boards = "\n\n".join(map(teams.describe, teams.by_id.values()))
    session.notify(boards or "There are no teams. Start one with :team start NAME || SPECIALIST | PROMPT")


async def _add(session: Host, text: str) -> None:
    require_delegation(session)
    await session.plugin(Teams).add(*team_in(session, text, "item's text"), by=None)


async def _complete(session: Host, text: str) -> None:
    team, item = team_in(session, text, "item's id")
    try:
        await session.plugin(Teams).complete(team, item, COORDINATOR)
    except UsageError as error:
        raise BadForm(str(error)) from None


async def _message(session: Host, text: str) -> None:
    require_delegation(session)
    team, rest = team_in(session, text, "message")
    to, message = around_bar(rest, "recipient", "message")
    try:
        await session.plugin(Teams).mail(team, EVERYONE if to.casefold() == COORDINATOR else to, message, by=None)
    except UsageError as error:
        raise BadForm(str(error)) from None


async def _cancel(session: Host, text: str) -> None:
    await session.plugin(Teams).cancel(team_in(session, text)[0])


async def _resume(session: Host, text: str) -> None:
    require_delegation(session)
    teams, (team, _) = session.plugin(Teams), team_in(session, text)
    agents = teams.agents(team)
    for agent in agents[:1]:
        refuse_if_ended_for_good(agent)
    await teams.resuming_team(team)
    for agent in agents:
        await agent.transcript.load()
        session.chat.tree.renew(agent)
        if agent.record.state != "done" or agent.transcript.inbox:
            await renew_and_wake(session, agent)


def _teams(session: Host, given: list[str]) -> Choices:
    return [] if given else [(team.id, team.name) for team in session.plugin(Teams).by_id.values()]


def item_choices(session: Host, given: list[str]) -> Choices:
    if len(given) == 1 and (team := session.plugin(Teams).by_id.get(given[0])):
        return [(item.id, one_line(item.text)) for item in board.open_items(team)]
    return _teams(session, given)


def _recipients(session: Host, given: list[str]) -> Choices:
    if len(given) == 1 and (team := session.plugin(Teams).by_id.get(given[0])):
        return [(f"{COORDINATOR} |", "the whole team"), *((f"{member.name} |", "") for member in team.members)]
    return _teams(session, given)


COMMANDS = (
    Command("team start", "NAME [| PLAN] || SPECIALIST | PROMPT [|| …]", "Start 1 to 4 read-only specialists", _start),
    Command("team list", "", "List the teams and their boards", _list),
    Command("team add", "TEAM TEXT", "Add an item to the board", _add, _teams),
    Command("team complete", "TEAM ITEM", "Mark an item as done", _complete, item_choices),
    Command(
        "team message", "TEAM coordinator | TEXT", "Mail the team; or one specialist, by name", _message, _recipients
    ),
    Command("team cancel", "TEAM", "Stop its specialists and builders; the board stays", _cancel, _teams),
    Command("team resume", "TEAM", "Let its specialists and builders go on", _resume, _teams),
)

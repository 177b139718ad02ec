"""Commands that have a board's items built, and change them before that."""

from functools import partial
from pathlib import Path

from sythoria_tui.agent.chat import Typed
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.text import counted, one_line
from sythoria_tui.features.builds import planning
from sythoria_tui.features.builds.plugin import Builds
from sythoria_tui.features.builds.settling import discard_work
from sythoria_tui.features.command import BadForm, Command, Host, first_word
from sythoria_tui.features.delegation.commands import require_delegation
from sythoria_tui.features.teams import board
from sythoria_tui.features.teams.commands import item_choices, team_in
from sythoria_tui.features.teams.teams import Teams
from sythoria_tui.features.worktrees import lifecycle
from sythoria_tui.protocol.board import EditItem
from sythoria_tui.protocol.requests import handles

_AS_A_BOARD = (
    "I approve the plan, as a board. Call `build` once, with an item for each part. Give each a prompt that holds all "
    "that its builder needs from the plan, a check where a command can prove it, and `after` where it needs another. "
    "Nothing is built until I have reviewed the board."
)


async def _build(session: Host, text: str) -> None:
    require_delegation(session)
    names, bar, check = (part.strip() for part in text.partition("|"))
    team_name, name = first_word(names)
    teams, (team, _) = session.plugin(Teams), team_in(session, team_name)
    if bar and not (name and check):
        raise BadForm(f"The {'check' if name else 'item'} is missing.")
    if name:
        items = [board.find(team, name).id]
    elif not (items := [item.id for item in team.items if item.build and item.state in ("todo", "blocked")]):
        raise BadForm(f"Board {team.id} has nothing that waits for a builder. Name an item.")
    if team.draft:
        session.switch_mode("agent")
    builds = session.plugin(Builds)
    spec = await builds.spec_for_user()
    for item in items:
        team = await teams.change(team.id, partial(planning.to_build, name=item, check=check))
    await builds.start_for_user(team.id, items, spec)
    if planning.ready(team, items):
        session.notify(f"Building {counted(len(items), 'item')} of board {team.id}.")


async def _drop(session: Host, text: str) -> None:
    team, name = team_in(session, text, "item's id")
    item = board.find(team, name)
    planning.dropped(team, item.id)
    question = f"Drop {one_line(item.text)!r}, with its builder's work? That cannot be got back."
    if not (item.build and item.build.worktree) or await session.agrees(question):
        planning.dropped(session.plugin(Teams).by_id[team.id], item.id)  # it may have been taken meanwhile
        await discard_work(session.plugin(Teams), team.id, item.id)
        await session.plugin(Teams).change(team.id, lambda now: planning.dropped(now, item.id))


async def _move(session: Host, text: str) -> None:
    team, rest = team_in(session, text, "item's id")
    name, way = first_word(rest.lower())
    if way not in ("up", "down"):
        raise BadForm("An item moves up or down.")
    await session.plugin(Teams).change(team.id, lambda now: planning.moved(now, name, -1 if way == "up" else 1))


@handles(EditItem)
async def _edit(session: Host, request: EditItem) -> None:
    teams, clean = session.plugin(Teams), session.chat.agent.clean
    fields = (request.item, clean(request.title), clean(request.prompt), request.check, request.after)
    await teams.change(teams.find(request.team).id, lambda now: planning.edited(now, *fields))


async def _approve(session: Host, _: str) -> None:
    require_delegation(session)
    session.refuse_if_busy(":approve board")
    chat = session.chat
    if not chat.has_plan:
        raise UsageError("There is no plan to approve. Switch with :mode plan, and ask for one.")
    await lifecycle.check(Path(chat.folder))
    session.plugin(Builds).is_drafting = True
    session.say(Typed(_AS_A_BOARD))


COMMANDS = (
    Command("team build", "TEAM [ITEM [| CHECK]]", "Have an item built, or all that wait", _build, item_choices),
    Command("team move", "TEAM ITEM up|down", "Change the order in which items are built", _move, item_choices),
    Command("team drop", "TEAM ITEM", "Take an item off the board, with any unlanded work", _drop, item_choices),
    Command("approve board", "", "Turn the plan into a board that you review before it is built", _approve),
)

"""The rules of a team's board. Each change gives a new team, or raises UsageError."""

from msgspec.structs import replace

from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.records import Item, Team
from sythoria_tui.domain.text import one_line

COORDINATOR = "coordinator"
EVERYONE = "all"
LONGEST_TEXT = 4000
MAX_OPEN = 32
_DONE_SHOWN = 8


def check_text(text: str, what: str) -> None:
    if not text.strip() or len(text) > LONGEST_TEXT:
        raise UsageError(f"{what} has 1 to {LONGEST_TEXT:,} characters, not {len(text.strip()):,}.")


def open_items(team: Team) -> tuple[Item, ...]:
    return tuple(item for item in team.items if item.state != "done")


def as_text(team: Team) -> str:
    shown = [*open_items(team), *[item for item in team.items if item.state == "done"][-_DONE_SHOWN:]]
    lines = [
        f"{item.id} {item.state}{f' ({item.owner})' * bool(item.owner)}: {one_line(item.text, 200)}" for item in shown
    ]
    return "\n".join(lines) or "No open items."


def find(team: Team, item_id: str) -> Item:
    for item in team.items:
        if item.id == item_id.strip().lower():
            return item
    known = ", ".join(item.id for item in open_items(team)) or "none"
    raise UsageError(f"Team {team.id} has no item {one_line(item_id)!r}. Open items: {known}.")


def added(team: Team, text: str) -> Team:
    check_text(text, "An item")
    if len(open_items(team)) >= MAX_OPEN:
        raise UsageError(f"The board of team {team.id} is full: it holds {MAX_OPEN} open items. Complete one first.")
    return replace(team, items=(*team.items, Item(f"i{len(team.items) + 1}", text)))


def claimed(team: Team, item_id: str, name: str) -> Team:
    item = find(team, item_id)
    if item.state == "done" or item.owner not in ("", name):
        raise UsageError(f"Item {item.id} is {'done' if item.state == 'done' else f'taken by {item.owner}'}.")
    return _with(team, replace(item, state="doing", owner=name))


def completed(team: Team, item_id: str, name: str) -> Team:
    """The coordinator may complete any item; a specialist, none that another has claimed."""
    item = find(team, item_id)
    if item.state == "done":
        return team
    if name != COORDINATOR:
        item = find(claimed(team, item_id, name), item_id)
    return _with(team, replace(item, state="done"))


def released(team: Team, name: str) -> Team:
    """What a specialist was still doing goes back to "to do"."""
    return _with(team, *(replace(item, state="todo", owner="") for item in open_items(team) if item.owner == name))


def assignment_done(team: Team, run: str) -> Team:
    name, item = _assignment(team, run)
    return _with(team, replace(item, state="done")) if item.owner == name else team


def reassigned(team: Team, run: str) -> Team:
    name, item = _assignment(team, run)
    return claimed(team, item.id, name) if item.state == "todo" else team


def _assignment(team: Team, run: str) -> tuple[str, Item]:
    member = next(member for member in team.members if member.run == run)
    return member.name, find(team, member.item)


def _with(team: Team, *changed: Item) -> Team:
    by_id = {item.id: item for item in changed}
    return replace(team, items=tuple(by_id.get(item.id, item) for item in team.items))

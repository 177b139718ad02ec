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
    return "\n".join(map(_line, shown)) or "No open items."


def _line(item: Item) -> str:
    owner, why = f" ({item.owner})" * bool(item.owner), f" Why: {one_line(item.why, 300)}" * bool(item.why)
    return f"{item.id} {item.state}{owner}: {one_line(item.text, 200)}{why}"


def find(team: Team, name: str) -> Item:
    """By its id, or else its text."""
    by_id = (item for item in team.items if item.id == name.strip().lower())
    if found := next(by_id, None) or next((item for item in reversed(team.items) if item.text == name.strip()), None):
        return found
    known = ", ".join(item.id for item in open_items(team)) or "none"
    raise UsageError(f"Team {team.id} has no item {one_line(name)!r}. Open items: {known}.")


def added(team: Team, text: str) -> Team:
    check_text(text, "An item")
    if len(open_items(team)) >= MAX_OPEN:
        raise UsageError(f"The board of team {team.id} is full: it holds {MAX_OPEN} open items. Complete one first.")
    number = max([team.numbered, *(int(item.id[1:]) for item in team.items)]) + 1
    return replace(team, items=(*team.items, Item(f"i{number}", text)))


def claimed(team: Team, item_id: str, name: str) -> Team:
    item = find(team, item_id)
    if item.state == "done" or item.owner not in ("", name):
        raise UsageError(f"Item {item.id} is {'done' if item.state == 'done' else f'taken by {item.owner}'}.")
    if item.build:
        raise UsageError(f"Item {item.id} is for a builder, and is done when it lands.")
    return with_items(team, replace(item, state="doing", owner=name, why=""))


def completed(team: Team, item_id: str, name: str) -> Team:
    """The coordinator may complete any item that is not being built; a specialist, none that another has claimed."""
    item = find(team, item_id)
    if item.state == "done":
        return team
    refuse_if_being_built(item)
    if name != COORDINATOR:
        item = find(claimed(team, item_id, name), item_id)
    return with_items(team, replace(item, state="done", why=""))


def blocked(team: Team, item_id: str, name: str, why: str) -> Team:
    check_text(why, "The reason, in `text`,")
    item = find(team, item_id)
    refuse_if_being_built(item)
    if name != COORDINATOR:
        item = find(claimed(team, item_id, name), item_id)
    return with_items(team, replace(item, state="blocked", why=why))


def refuse_if_being_built(item: Item) -> None:
    if item.build and item.state == "doing":
        raise UsageError(f"Item {item.id} is being built, and is done when it lands.")


def released(team: Team, name: str) -> Team:
    """What a specialist was still doing goes back to "to do"."""
    held = (item for item in team.items if item.state == "doing" and item.owner == name and not item.build)
    return with_items(team, *(replace(item, state="todo", owner="") for item in held))


def assignment_done(team: Team, run: str) -> Team:
    name, item = _assignment(team, run)
    return completed(team, item.id, name) if item and item.owner == name and item.state == "doing" else team


def reassigned(team: Team, run: str) -> Team:
    name, item = _assignment(team, run)
    is_free = item and not item.build and (item.state == "todo" or (item.state, item.owner) == ("blocked", name))
    return claimed(team, item.id, name) if item and is_free else team


def _assignment(team: Team, run: str) -> tuple[str, Item | None]:
    member = next(member for member in team.members if member.run == run)
    return member.name, next((item for item in team.items if item.id == member.item), None)


def with_items(team: Team, *changed: Item) -> Team:
    by_id = {item.id: item for item in changed}
    return replace(team, items=tuple(by_id.get(item.id, item) for item in team.items))

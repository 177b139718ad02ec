"""Putting items to build on a board, and changing them there. Each change gives a new team, or raises UsageError."""

from collections import Counter
from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.domain.errors import ToolError, UsageError
from sythoria_tui.domain.records import Build, Item, Team
from sythoria_tui.domain.text import encodable, one_line
from sythoria_tui.features.checkpoints.history import History
from sythoria_tui.features.teams import board
from sythoria_tui.tools.running import check_command

_LONGEST_TITLE, _LONGEST_PROMPT = 200, 20_000


class Wanted(Struct, frozen=True, forbid_unknown_fields=True):  # a misspelt check must not land an item unchecked
    title: str
    prompt: str
    check: str | None = None
    after: list[str] | None = None


def planned(team: Team, wanted: Sequence[Wanted]) -> Team:
    """An open item of the same title gets the new prompt and check. All of them are put on, or none.

    What has landed from the same prompt is left out, as a model may repeat its call after an interruption.
    """
    if len(wanted) > board.MAX_OPEN:
        raise UsageError(f"A board holds {board.MAX_OPEN} open items, not {len(wanted):,}.")
    titles = [_title(each.title) for each in wanted]
    if twice := [title for title, times in Counter(titles).items() if times > 1]:
        raise UsageError(f"Two items have the title {twice[0]!r}.")
    new = [(title, each) for title, each in zip(titles, wanted, strict=True) if not has_landed(team, title, each)]
    for title, _ in new:
        if not any(item.text == title for item in board.open_items(team)):
            team = board.added(team, title)
    for title, each in new:
        item = _titled(team, title)
        board.refuse_if_being_built(item)
        check, earlier = checked(each.check or ""), item.build or Build(prompt="")
        build = Build(
            prompt=_prompt(each.prompt, title),
            check=earlier.check if earlier.users_check else check or earlier.check,  # a second try is held to it too
            users_check=earlier.users_check,
            after=earlier.after if each.after is None else _ids(team, each.after, title),
            worktree=earlier.worktree,
        )
        if item.state == "todo" and earlier.prompt == build.prompt and earlier.worktree:  # it was only cut off
            build = replace(build, run=earlier.run)
        team = board.with_items(team, Item(item.id, title, build=build))
    return _without_cycle(team)


def to_build(team: Team, name: str, check: str) -> Team:
    """Any open item, as the user has it built."""
    item = _changeable(team, name)
    if item.state == "doing":
        raise UsageError(f"Item {item.id} is taken by {item.owner}.")
    build = item.build or Build(prompt=item.text)
    if build.phase == "undone":
        build = Build(prompt=build.prompt, check=build.check, users_check=build.users_check, after=build.after)
    if check:
        build = replace(build, check=checked(check), users_check=True, passed=None, tests=0)
    return board.with_items(team, Item(item.id, item.text, build=build))


def edited(team: Team, name: str, title: str, prompt: str, check: str, after: Sequence[str]) -> Team:
    item, check = _changeable(team, name), checked(check)
    build, title = item.build or Build(prompt=""), _title(title)
    if any(other.text == title and other.id != item.id for other in board.open_items(team)):
        raise UsageError(f"Another item has the title {title!r}.")
    if check != build.check:
        build = replace(build, check=check, users_check=bool(check), passed=None, tests=0)
    build = replace(build, prompt=_prompt(prompt, title), after=_ids(team, after, title))
    return _without_cycle(board.with_items(team, replace(item, text=title, build=build)))


def moved(team: Team, name: str, places: int) -> Team:
    """Builders take the items in the board's order."""
    items, item = list(team.items), board.find(team, name)
    alike = [place for place, other in enumerate(items) if other.state == item.state]
    target = alike[max(0, min(alike.index(items.index(item)) + places, len(alike) - 1))]
    items.remove(item)
    items.insert(target, item)
    return replace(team, items=tuple(items))


def dropped(team: Team, name: str) -> Team:
    """What came after it no longer waits for it, and its check no longer binds later landings."""
    board.refuse_if_being_built(item := board.find(team, name))
    rest = (other for other in team.items if other is not item)
    items = (
        replace(other, build=replace(build, after=tuple(each for each in build.after if each != item.id)))
        if (build := other.build)
        else other
        for other in rest
    )
    return replace(team, items=tuple(items), numbered=max(team.numbered, int(item.id[1:])))


def waiting(team: Team) -> list[str]:
    """One whose landing was undone is built again only if someone names it."""
    return [item.id for item in team.items if item.build and item.state == "todo" and item.build.phase != "undone"]


def as_restored(team: Team, history: History) -> Team:
    """After an undo, a redo or a worktree's discard, an item is done only if some of its landing is in the files."""
    for item in team.items:
        build = item.build
        if not build or (item.state, build.phase) not in (("done", "landed"), ("todo", "undone")):
            continue
        if not (turns := [turn for turn in history.kept if turn.number == build.turn and not turn.is_late]):
            continue
        there = [turn for turn in turns if not history.left.get(turn.folder)]
        stands = any(encodable(path) in build.paths for turn in there for path in turn.standing)
        went = any(turn.is_undone or not set(map(encodable, turn.gone)).isdisjoint(build.paths) for turn in there)
        if build.paths and not stands and (went or not there):
            item = replace(item, state="todo", owner="", build=replace(build, phase="undone"))
        else:
            item = replace(item, state="done", build=replace(build, phase="landed"))
        team = board.with_items(team, item)
    return team


def ready(team: Team, among: Collection[str]) -> list[Item]:
    return [item for item in team.items if item.id in among and item.state == "todo" and not item.awaited(team.items)]


def as_title(text: str) -> str:
    """As the board holds it."""
    return one_line(text, _LONGEST_TITLE)


def checked(check: str) -> str:
    try:
        if check.strip():
            check_command(check)
    except ToolError as error:
        raise UsageError(f"That cannot be a check. {error}") from None
    return check.strip()


def has_landed(team: Team, title: str, wanted: Wanted) -> bool:
    builds = (item.build for item in team.items if item.text == title and item.build)
    return any(build.phase == "landed" and build.prompt == wanted.prompt.strip() for build in builds)


def _changeable(team: Team, name: str) -> Item:
    item = board.find(team, name)
    board.refuse_if_being_built(item)
    if item.state == "done":
        raise UsageError(f"Item {item.id} is done.")
    return item


def _title(title: str) -> str:
    if not 0 < len(title.strip()) <= _LONGEST_TITLE:
        raise UsageError(f"A title has 1 to {_LONGEST_TITLE} characters, not {len(title.strip()):,}.")
    return as_title(title)


def _prompt(prompt: str, title: str) -> str:
    if not 0 < len(prompt.strip()) <= _LONGEST_PROMPT:
        raise UsageError(f"The prompt of {title!r} must have 1 to {_LONGEST_PROMPT:,} characters.")
    return prompt.strip()


def _titled(team: Team, title: str) -> Item:
    """An open one before one that is done."""
    return next(item for item in (*board.open_items(team), *team.items) if item.text == title)


def _ids(team: Team, names: Sequence[str], title: str) -> tuple[str, ...]:
    titles, ids = {item.text for item in team.items}, {item.id for item in team.items}
    given = [as_title(name) for name in names]
    if unknown := [name for name in given if name not in titles and name not in ids]:
        raise UsageError(f"{title!r} comes after {unknown[0]!r}, which is no item's title.")
    return tuple(dict.fromkeys(_titled(team, name).id if name in titles else name for name in given))


def _without_cycle(team: Team) -> Team:
    try:
        TopologicalSorter({item.id: item.build.after for item in team.items if item.build}).prepare()
    except CycleError as cycle:
        titles = " → ".join(repr(board.find(team, name).text) for name in cycle.args[1])
        raise UsageError(f"These items wait for each other in a cycle: {titles}.") from None
    return team

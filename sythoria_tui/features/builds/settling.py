"""What becomes of an item and its worktree when its builder has stopped."""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.records import Team
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.features.teams import board
from sythoria_tui.features.teams.teams import Teams
from sythoria_tui.features.worktrees.lifecycle import recover


async def settle(teams: Teams, team: str, name: str, **fields: Any) -> None:
    """For an item that nobody builds now. It has landed after all, or else gets these fields and keeps any work."""
    item = board.find(teams.by_id[team], name)
    if item.state == "done" or not (build := item.build):
        with suppress(SythoriaError):  # it is tried again when the conversation is next opened
            await discard_work(teams, team, name)
        return
    kept, has_landed = build.worktree, False
    with suppress(SythoriaError):  # in doubt it stays
        worktree = (await recover(kept))[0] if kept else None
        has_landed = build.phase == "applying" and not worktree
        if not worktree or not await worktree.pending():
            if worktree:
                await worktree.discard()
            kept = ""

    def settled(now: Team) -> Team:
        if has_landed:
            return with_build(landed(now, name), name, worktree="")
        return with_build(
            board.with_items(now, replace(board.find(now, name), **fields)), name, phase="", worktree=kept
        )

    await teams.change(team, settled)


async def discard_work(teams: Teams, team: str, name: str) -> None:
    build = board.find(teams.by_id[team], name).build
    if build and build.worktree:
        if worktree := (await recover(build.worktree))[0]:
            await uninterrupted(worktree.discard())
        size = {} if build.phase == "landed" else {"files": 0, "added": 0, "removed": 0}
        await teams.change(team, lambda now: with_build(now, name, worktree="", **size))


def with_build(team: Team, name: str, **fields: Any) -> Team:
    item = board.find(team, name)
    assert item.build
    return board.with_items(team, replace(item, build=replace(item.build, **fields)))


def landed(team: Team, name: str) -> Team:
    team = board.with_items(team, replace(board.find(team, name), state="done", why=""))
    return with_build(team, name, phase="landed")

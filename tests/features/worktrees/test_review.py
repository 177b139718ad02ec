from pathlib import Path

from tests.support.repositories import LINES, edited


async def test_each_change_has_its_own_diff_and_counts(user):
    user.commit({"gone": "diff --git a/x b/x\n", "kind": "file\n", "old": LINES.upper(), "picture": b"\0a"})
    user.write({"notes.txt": edited(1)})
    worktree, agent = await user.branch_off()
    agent.commit({"notes.txt": edited(1, 20), "gone": None, "kind": Path("old")})
    agent.write({"old": None, "renamed": LINES.upper(), "picture": b"\0b", "latin": b"caf\xe9\n"})

    changes = {change.path: change for change in await worktree.changes()}

    assert [(each.path, each.status, each.old_path, each.added, each.removed) for each in changes.values()] == [
        ("gone", "deleted", "", 0, 1),
        ("kind", "modified", "", 1, 1),
        ("latin", "added", "", 1, 0),
        ("notes.txt", "modified", "", 1, 1),
        ("picture", "modified", "", 0, 0),
        ("renamed", "renamed", "old", 0, 0),
    ]
    assert "-line 20\n+edited 20\n" in changes["notes.txt"].diff
    assert "edited 1\n" not in changes["notes.txt"].diff
    assert "-file\n" in changes["kind"].diff and "+old\n" in changes["kind"].diff
    assert "+café\n" in changes["latin"].diff
    assert "Binary files" in changes["picture"].diff


async def test_diffs_are_bounded_and_say_so(user):
    worktree, agent = await user.branch_off()
    agent.write({f"big{number:02}": f"{number:0100}\n" * 3000 for number in range(20)} | {"wide": "x" * 1_000_000})
    changes = await worktree.changes()
    assert [change.added for change in changes] == [3000] * 20 + [1]
    assert all("too long to show" in change.diff and len(change.diff) < 270_000 for change in changes)
    assert sum(len(change.diff) for change in changes) < 4_300_000


async def test_pending_follows_the_files_and_writes_nothing_to_git(user):
    worktree, agent = await user.branch_off()
    objects = user.git("count-objects")
    agent.write({"notes.txt": LINES.upper(), "packages/a.js": "a"})  # the same size, and likely the same second
    assert await worktree.pending() == ("notes.txt", "packages/a.js")
    agent.write({"notes.txt": LINES, ".gitignore": "packages/\n"})
    assert await worktree.pending() == (".gitignore", "packages/a.js")
    assert user.git("count-objects") == objects
    assert agent.git("status", "--porcelain") == "?? .gitignore"

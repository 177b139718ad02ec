from tests.support.repositories import LINES


async def test_pending_follows_the_files_and_writes_nothing_to_git(user):
    worktree, agent = await user.branch_off()
    objects = user.git("count-objects")
    agent.write({"notes.txt": LINES.upper(), "packages/a.js": "a"})  # the same size, and likely the same second
    assert await worktree.pending() == ("notes.txt", "packages/a.js")
    agent.write({"notes.txt": LINES, ".gitignore": "packages/\n"})
    assert await worktree.pending() == (".gitignore", "packages/a.js")
    assert user.git("count-objects") == objects
    assert agent.git("status", "--porcelain") == "?? .gitignore"

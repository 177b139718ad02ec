from tests.support.repositories import LINES, Checkout, edited


async def test_later_changes_come_in_and_are_not_applied_again(project):
    user = Checkout.new(project, {"notes.txt": LINES, "old/gone": "x"})
    worktree, there = await user.branch_off()
    there.write({"notes.txt": edited(2), "mine": "m"})
    user.write({"notes.txt": edited(20), "old/gone": None, "new/file": "n"})
    assert await worktree.catch_up() == ()
    assert there.read("notes.txt") == edited(2, 20) and there.read("new/file") == "n"
    assert await worktree.pending() == ("mine", "notes.txt") and not (there.root / "old").exists()
    assert there.git("status", "-s").split() == ["M", "notes.txt", "??", "mine"]
    user.write({"new/file": None})
    await worktree.apply()
    assert "new/file" not in user.files() and user.read("notes.txt") == edited(2, 20) and not user.strays()


async def test_a_conflict_stays_until_it_is_resolved(project):
    user = Checkout.new(project, {"notes.txt": LINES, "logo": b"\0a", "kept": "k"})
    worktree, there = await user.branch_off()
    there.write({"notes.txt": LINES.replace("line 2\n", "mine\n"), "logo": b"\0b", "kept": None})
    user.write({"notes.txt": edited(2), "logo": b"\0c", "kept": "changed"})
    deleted, logo, notes = await worktree.catch_up()
    assert await worktree.catch_up() == (deleted, logo, notes)
    assert "mine\n=======\nedited 2\n" in there.read(notes)
    assert (there.read(logo), there.read("logo"), there.read("kept")) == ("\0b", "\0c", "changed")
    there.write({notes: "both\n", logo: None, deleted: None})
    assert await worktree.catch_up() == () and await worktree.apply() == ("notes.txt",)

"""The review screen, on a real session and real files."""

import subprocess
from contextlib import asynccontextmanager

import pytest

from sythoria_tui.domain.review import Hunk, Subject
from sythoria_tui.ui.review.blocks import lines_of
from sythoria_tui.ui.review.comments import Comment, as_message
from tests.support.app_driver import SMALL, commit_all, using
from tests.support.model_server import calls, script

LINES = "".join(f"line {number}\n" for number in range(1, 61))
TWO_HUNKS = "perl -pi -e 's/^line 5$/first change/; s/^line 50$/second change/' notes.txt"


@asynccontextmanager
async def reviewing(project, server, command=TWO_HUNKS, size=SMALL, **settings):
    (project / "notes.txt").write_text(LINES)
    commit_all(project)
    server.respond = script(calls("shell", command=command), "Changed.")
    async with using(project, server.settings(yes=True, **settings), size) as user:
        await user.does("Change the notes")
        user.send(":diff")
        await user.sees("Hunk 1 of")
        yield user


async def test_a_hunk_and_then_its_file_are_taken_back_and_come_again(project, server):
    notes = project / "notes.txt"
    async with reviewing(project, server, f"{TWO_HUNKS}; echo x > other.txt") as user:
        user.press("]", "x")
        await user.sees("Hunk 2 of 2 · other.txt", "1 taken back")
        assert notes.read_text() == LINES.replace("line 5\n", "first change\n")
        user.press("u")
        await user.sees("of 3")
        user.press("home", "X")
        await user.sees("Hunk 1 of 1 · other.txt")
        assert notes.read_text() == LINES
        user.press("x")
        await user.sees("Everything is taken back.")
        assert not (project / "other.txt").exists()


async def test_comments_outlast_the_screen_and_go_as_one_message(project, server):
    async with reviewing(project, server) as user:
        user.press("]", "m", *"Too long", "enter", "[", "m", *"Use", "enter")
        await user.sees("2 comments to send", "✎ Use")
        user.press("escape")
        await user.no_longer_sees("Hunk")
        user.send(":diff")
        await user.sees("2 comments to send", "Hunk 1 of")
        user.press("home", "m", *" kestrel", "ctrl+s")
        await user.sees("Done.")
    said = server.requests[-1].said("user")[-1]
    order = ["`notes.txt`, line 5:", "+first change", "Use kestrel", "line 50:", "+second change", "Too long"]
    assert sorted(order, key=said.index) == order


async def test_a_second_round_opens_on_what_is_new(project, server):
    async with reviewing(project, server) as user:
        assert "new" not in user.screen()
        user.press("end", "escape")
        server.respond = script(calls("shell", command="echo fresh > other.txt"))
        await user.does("More")
        user.send(":diff")
        await user.sees("1 new", "Hunk 3 of 3 · other.txt")
        assert user.screen().count("● new") == 1


async def test_the_screen_follows_a_file_that_changes_under_it(project, server):
    async with reviewing(project, server) as user:
        user.press("]")
        await user.sees("Hunk 2 of 2")
        (project / "notes.txt").write_text(LINES.replace("line 50\n", "second change\n"))
        await user.sees("Hunk 1 of 1", "second change")
        assert "first change" not in user.screen()


async def test_odd_files_are_shown_as_text_with_the_check_first(project, server):
    (project / "dos.txt").write_bytes(b"a\r\nb\r\nc")
    (project / "test_app.py").write_text("assert add(1, 1) == 2\n")
    command = (
        r"printf 'a\r\nB\r\nc' > dos.txt; printf '\0\1' > a.bin; mv app.py main.py; echo pass > test_app.py; "
        r"printf '[/]\033[2J\n' > '[b] é.txt'"
    )
    async with reviewing(project, server, command, (120, 50)) as user:
        await user.sees("Hunk 1 of 5 · test_app.py", "part of the check", "binary", "app.py → main.py", "[/]␛[2J")
        assert "[b] é.txt" in user.screen() and "␍" not in user.screen()


async def test_scrolling_keeps_the_cursor_on_a_hunk_in_sight(project, server):
    async with reviewing(project, server, "seq 100 > a.txt; seq 100 > b.txt; seq 2 > c.txt") as user:
        user.press(*["pagedown"] * 7)
        await user.sees("Hunk 2 of 3 · b.txt")
        user.press(*["pagedown"] * 7)
        await user.sees("Hunk 3 of 3")
        user.press("left", "left")
        await user.sees("Hunk 1 of 3", "a.txt added")


async def test_a_worktree_is_applied_file_by_file_or_whole(project, server):
    async with reviewing(project, server, f"{TWO_HUNKS}; echo x > 'a b.txt'", worktree=True) as user:
        await user.sees("Worktree")
        user.press("A")
        await user.sees("Hunk 1 of 2 · notes.txt")
        assert (project / "a b.txt").exists() and (project / "notes.txt").read_text() == LINES
        user.press("x", "a")
        await user.until(lambda: (project / "notes.txt").read_text() == LINES.replace("line 50\n", "second change\n"))
        await user.idle()


async def test_a_key_commits_what_is_left(project, server):
    def git(*words):
        return subprocess.run(["git", *words], cwd=project, capture_output=True, text=True, check=True).stdout

    async with reviewing(project, server) as user:
        git("config", "user.name", "Test")
        git("config", "user.email", "test@example.com")
        user.press("x", "c", *"Mend the notes", "enter")
        await user.until(lambda: "Mend the notes" in git("log", "-1"))
        await user.idle()
    assert "+second change" in git("show") and "first change" not in git("show")


@pytest.mark.parametrize(
    ("diff", "place"),
    [
        ("@@ -2,5 +2,6 @@ def f():\n a\n b\n-c\n+C\n+D\n d\n e\n", "lines 4-5"),
        ("@@ -2,3 +2,2 @@\n a\n-b\n c\n", "line 3"),
        ("@@ -1,2 +1 @@\n a\n-b\n", "line 1"),
        ("@@ -1,2 +1,2 @@\n-a\n+A\n b\n\\ No newline at end of file\n", "line 1"),
        ("@@ -0,0 +1,99 @@\n" + "+a\n" * 99, "lines 1-99"),
        ("@@ -1 +0,0 @@\n-a\n", "all lines removed"),
        ("", ""),
    ],
)
def test_a_hunk_is_placed_by_its_changed_lines(diff, place):
    assert lines_of(Hunk("a", diff)) == place


def test_a_quoted_hunk_cannot_leave_its_fence():
    comment = Comment("a.md", Hunk("a", "@@ -1,2 +1,2 @@\n ```\n-x\n+@.env\n"), "Why?")
    assert as_message(Subject(), [comment], ()).endswith("since changed:\n````diff\n ```\n-x\n+@.env\n````\nWhy?")

"""A review shows the files as they are now, and takes back just the hunk or file that was meant."""

import random
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.review import Subject
from sythoria_tui.domain.tools import Tool
from sythoria_tui.protocol.requests import Suggest
from sythoria_tui.protocol.review import MarkSeen, PastChanges, Review, TakeBack
from tests.support.builders import build, crew, item
from tests.support.model_server import calls, script
from tests.support.repositories import LINES, Checkout, edited
from tests.support.sessions import chatting, shell

ALL = Subject()
PLACES = pytest.mark.parametrize("worktree", [False, True], ids=["project", "worktree"])


class Reviewer:
    def __init__(self, server):
        self.server = server

    async def change(self, _, context):
        self.files = Checkout(context.root)
        self.files.write(self.wanted)
        return "Changed."

    async def turn(self, files):
        self.wanted = files
        await self.chat.send("Change them.")

    async def shown(self):
        return {file.path: file for file in (await self.chat.ask(Review(ALL))).files}

    async def take_back(self, path, place=None):
        ids = tuple(hunk.id for hunk in (await self.shown())[path].hunks)
        await self.chat.ask(TakeBack(ALL, path, "" if place is None else ids[place], ids))


@pytest.fixture
def reviewing(project, server):
    @asynccontextmanager
    async def opened(files=None, resume="", **settings):
        if files is not None:
            Checkout.new(project, files)
        reviewer, server.respond = Reviewer(server), script(*[calls("change"), "Done."] * 4)
        tools = [Tool("change", "", {}, "execute", reviewer.change)]
        async with chatting(project, server.settings(yes=True, **settings), resume, tools=tools) as reviewer.chat:
            yield reviewer

    return opened


@PLACES
async def test_a_hunk_goes_back_alone_the_model_is_told_and_redo_brings_it(reviewing, server, worktree):
    async with reviewing({"notes.txt": LINES}, worktree=worktree) as review:
        await review.turn({"notes.txt": edited(5, 20)})
        await review.take_back("notes.txt", 1)
        assert review.files.read("notes.txt") == edited(5)
        await review.chat.send(":redo")
        assert review.files.read("notes.txt") == edited(5, 20)
        await review.take_back("notes.txt", 0)
        await review.turn({})
        assert "took back this change to notes.txt]\n@@ -2,7 +2,7 @@" in server.requests[-1].text
        await review.chat.send(":undo")
        assert review.files.read("notes.txt") == LINES and not await review.shown()


@PLACES
async def test_each_kind_of_change_is_shown_and_goes_back(reviewing, worktree):
    start = {"gone": "x\n", "kind": "file\n", "old": LINES, "picture": b"\0a", "wide": "a\n".encode("utf-16")}
    async with reviewing(start, worktree=worktree) as review:
        await review.turn({})
        before = review.files.everything()
        await review.turn(
            {"gone": None, "kind": Path("old"), "old": None, "new/name": edited(9), "picture": b"\0b"}
            | {"latin": b"caf\xe9", "wide": "é\n".encode("utf-16"), "tests/test_it.py": "pass\n"}
        )
        shown = await review.shown()
        assert [(each.path, each.status, each.old_path, each.added, each.removed) for each in shown.values()] == [
            ("tests/test_it.py", "added", "", 1, 0),
            ("gone", "deleted", "", 0, 1),
            ("kind", "modified", "", 1, 1),
            ("latin", "added", "", 1, 0),
            ("new/name", "renamed", "old", 1, 1),
            ("picture", "modified", "", 0, 0),
            ("wide", "modified", "", 1, 1),
        ]
        assert [path for path, file in shown.items() if file.is_check] == ["tests/test_it.py"]
        assert "+café\n\\ No newline" in shown["latin"].hunks[0].diff and "+é\n" in shown["wide"].hunks[0].diff
        assert "binary" in shown["picture"].note
        await review.take_back("new/name", 0)
        assert review.files.read("new/name") == LINES
        for path in shown:
            await review.take_back(path)
        assert review.files.everything() == before and not await review.shown()


def scrambled(chance, codec, ending):
    lines = [chance.choice(["a", "b", "", "é", f"line {number}"]) + ending for number in range(chance.randint(0, 90))]
    changed = list(lines)
    for _ in range(chance.randint(1, 7)):
        at = chance.randint(0, len(changed))
        changed[at : at + chance.randint(0, 3)] = [chance.choice(["a\n", "b\r\n", "new\n"])] * chance.randint(0, 3)
    return ("".join(each)[: chance.choice([None, -1])].encode(codec) for each in (lines, changed))


@PLACES
async def test_taking_back_every_hunk_in_any_order_gives_the_original_bytes(reviewing, worktree):
    chance, before, after = random.Random(worktree), {}, {}
    for name in map(str, range(10)):
        codec = chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
        before[name], after[name] = scrambled(chance, codec, chance.choice(["\n", "\r\n"]))
    async with reviewing(before, worktree=worktree) as review:
        await review.turn(after)
        while shown := await review.shown():
            file = chance.choice(list(shown.values()))
            await review.chat.ask(TakeBack(ALL, file.path, chance.choice(file.hunks).id))
        assert {name: (review.files.root / name).read_bytes() for name in before} == before


async def test_the_users_own_edits_are_not_shown_and_stay(reviewing):
    async with reviewing({"notes.txt": LINES, "back": "old\n", "shared": "old\n"}) as review:
        await review.turn({"notes.txt": edited(5, 12), "back": "new\n", "shared": "new\n"})
        review.files.write({"notes.txt": edited(5, 6, 15), "back": "old\n", "shared": "mine\n"})
        await review.turn({"notes.txt": edited(5, 6, 15, 25)})
        shown = await review.shown()
        changed = [line for hunk in shown["notes.txt"].hunks for line in hunk.diff.splitlines() if line[0] == "+"]
        assert changed == ["+edited 5", "+edited 25"] and "back" not in shown and "same lines" in shown["shared"].note
        await review.take_back("notes.txt")
        assert review.files.read("notes.txt") == edited(6, 15)


async def test_a_file_that_changed_since_it_was_shown_is_refused(reviewing):
    async with reviewing({"notes.txt": LINES}) as review:
        await review.turn({"notes.txt": edited(5, 20)})
        changes = await review.chat.ask(Review(ALL))
        assert await review.chat.ask(Review(ALL, changes.stamp)) is None
        first, second = ids = tuple(hunk.id for hunk in changes.files[0].hunks)
        review.files.write({"notes.txt": "top\n" + edited(5, 20).replace("edited 5", "mine")})
        assert await review.chat.ask(Review(ALL, changes.stamp))
        for hunk in (first, ""):
            with pytest.raises(SythoriaError, match="has changed since it was shown"):
                await review.chat.ask(TakeBack(ALL, "notes.txt", hunk, ids))
        await review.chat.ask(TakeBack(ALL, "notes.txt", second, ids))
        assert review.files.read("notes.txt") == "top\n" + LINES.replace("line 5\n", "mine\n")


async def test_what_was_seen_is_remembered_across_a_restart(reviewing):
    async with reviewing({"notes.txt": LINES}) as review:
        await review.turn({"notes.txt": edited(20)})
        await review.chat.ask(MarkSeen(ALL, ((await review.shown())["notes.txt"].hunks[0].id,)))
    async with reviewing(resume="latest") as review:
        await review.turn({"notes.txt": "top\n" + edited(20)})
        assert [hunk.seen for hunk in (await review.shown())["notes.txt"].hunks] == [False, True]


async def test_build_output_is_not_shown_and_an_ignored_database_is(reviewing):
    async with reviewing({".gitignore": "dist/\n*.db\n"}) as review:
        await review.turn({"dist/app.js": "x", "a.db": b"\0" * (9 << 20), "z.py": "x"})
        assert list(await review.shown()) == ["z.py", "a.db"]
        await review.take_back("a.db")
        assert not (review.files.root / "a.db").exists()
        await review.chat.send(":undo")
        assert [file.path for file in (await review.chat.ask(PastChanges(1))).files] == ["a.db", "z.py"]
        assert not (review.files.root / "dist").exists()


async def test_named_files_are_undone_or_left_out(reviewing):
    async with reviewing({"notes.txt": LINES}) as review:
        await review.turn({"notes.txt": edited(5), "my docs/a": "a", "my docs/b": "b"})
        await review.turn({"notes.txt": edited(5, 20), "c": "c", "d": "d"})
        chat, user = review.chat, review.files
        assert [each.text for each in await chat.ask(Suggest(":undo no"))] == ["notes.txt "]
        assert "no change to nope" in await chat.refused(":undo notes.txt nope")
        assert "not in the project" in await chat.refused(":undo ../notes.txt")
        assert "quotes" in await chat.refused(":undo 'my docs")
        await chat.send(":undo ./notes.txt 'my docs'")
        assert user.files().keys() == {"app.py", "notes.txt", "c", "d"} and user.read("notes.txt") == LINES
        await chat.send(":undo --except d")
        assert list(await review.shown()) == ["d"]
        await chat.send(":redo")
        await chat.send(":redo")
        assert len(await review.shown()) == 5 and user.read("notes.txt") == edited(5, 20)


async def test_a_part_of_a_worktree_is_applied_and_the_rest_goes_on(reviewing, project):
    user = Checkout(project)
    async with reviewing({"notes.txt": LINES}, worktree=True) as review:
        await review.turn({"notes.txt": edited(5), "later": "x"})
        chat = review.chat
        assert [each.text for each in await chat.ask(Suggest(":worktree apply n"))] == ["notes.txt "]
        assert "Nothing is pending for nope" in await chat.refused(":worktree apply nope")
        user.write({"notes.txt": edited(25)})
        await chat.send(":worktree apply notes.txt")
        assert user.read("notes.txt") == edited(5, 25) and list(await review.shown()) == ["later"]
        await chat.send(":undo")
        assert (user.read("notes.txt"), review.files.read("notes.txt"), chat.status.pending) == (edited(25), LINES, 0)
        await chat.send(":redo")
        await review.turn({"notes.txt": edited(5, 6)})
        await chat.send(":worktree apply")
        assert user.read("notes.txt") == edited(5, 6, 25) and user.read("later") == "x"
    assert user.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


@pytest.mark.parametrize("by_hand", [False, True])
async def test_a_commit_holds_only_what_the_review_still_shows(reviewing, home, by_hand):
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    async with reviewing({"notes.txt": LINES}) as review:
        await review.turn({"notes.txt": edited(5, 20), "stray": "x"})
        if by_hand:
            review.files.write({"notes.txt": edited(5, 30), "stray": None})
        else:
            await review.take_back("notes.txt", 1)
            await review.take_back("stray")
        await review.turn({"notes.txt": edited(12, text=review.files.read("notes.txt"))})
        await review.chat.send(":commit Keep a part")
        assert review.files.git("show", "HEAD:notes.txt") + "\n" == edited(5, 12)
        assert "stray" not in review.files.git("ls-files")


async def test_a_boards_item_is_reviewed_in_its_worktree_or_as_it_landed(project, server):
    user = Checkout.new(project)
    plan = build(item("a"), item("b", check="false"))
    server.respond = crew(chat=[plan], b=[shell("touch b1 b2"), calls("blocked", reason="Stuck.")])
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Go")
        assert "added a.txt" in await chat.send(":diff t1 i1")
        await chat.ask(TakeBack(Subject("item", team="t1", item="i2"), "b1"))
        assert (await chat.send(":diff t1 i2")).split() == ["added", "b2"]
        await chat.send(":redo")
        assert "b1" in await chat.send(":diff t1 i2") and "b1" not in user.files()
        assert "no item" in await chat.refused(":diff t1 i9")


async def test_a_rename_is_never_undone_by_half_and_its_folder_goes_with_it(reviewing):
    async with reviewing({"old": LINES}) as review:
        await review.turn({"first": "x"})
        before = review.files.everything()
        await review.turn({"old": None, "new/name": edited(3), "other": "x"})
        await review.chat.send(":undo --except old")
        assert review.files.files().keys() == {"app.py", "first", "new/name"}
        await review.chat.send(":undo new/name")
        assert review.files.everything() == before
        assert list(await review.shown()) == ["first"]

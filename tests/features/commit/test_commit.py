"""Commits in real repositories, by a scripted model and by :commit."""

import random
import shutil

import pytest

from sythoria_tui import Consent
from sythoria_tui.features.commit.replay import Entangled, carried_lines
from tests.support.model_server import calls, script
from tests.support.repositories import LINES, Checkout, edited
from tests.support.sessions import chatting, shell

needs_sandbox = pytest.mark.needs("sandbox")


def edit(number, new=None, old="line"):
    return calls(
        "edit_file", path="notes.txt", old=f"{old} {number}\n", new=f"edited {number}\n" if new is None else new
    )


def commit(message="Ours"):
    return calls("commit", message=message)


@pytest.fixture
def user(tmp_path, home):
    (home / ".gitconfig").write_text("[user]\nname = Made Up\nemail = made-up@example.com\n")
    return Checkout.new(tmp_path / "repository", {"notes.txt": LINES, "old.txt": LINES[:70]})


@pytest.fixture
def turn(server):
    async def turn(chat, *answers):
        server.respond = script(*answers)
        await chat.send("Go.")
        return server.requests[-1].said("tool")[-1]

    return turn


def held(user, name="HEAD:notes.txt"):
    return user.git("show", name) + "\n"


def hook(user, event, text, folder=".git/hooks"):
    user.write({f"{folder}/{event}": f"#!/bin/sh\n{text}\n"})
    (user.root / folder / event).chmod(0o755)


async def test_the_users_staged_and_unstaged_lines_stay_so_even_beside_ours(user, server, turn):
    user.write({"notes.txt": edited(4), "staged.txt": "mine\n"})
    user.git("add", "-A")
    user.write({"notes.txt": edited(4, 6), "draft.txt": "mine\n", "old.txt": edited(1, text=LINES[:70])})
    more = "mv old.txt ':new ü.txt'; echo x >run; chmod +x run; ln -s run link; echo *.log >.gitignore; echo >a.log"
    async with chatting(user.root, server.settings(yes=True)) as chat:
        assert "Committed" in await turn(chat, edit(5), shell(more), commit("-Fix it  \n\n\n# why"))
    assert user.git("log", "-1", "--format=%an %cn %B") == "Made Up Made Up -Fix it\n\n# why"
    assert (held(user), held(user, ":notes.txt"), user.read("notes.txt")) == (edited(5), edited(4, 5), edited(4, 5, 6))
    assert held(user, "HEAD::new ü.txt") == LINES[:70].strip() + "\n"
    modes = [row.split()[0] for row in user.git("ls-tree", "HEAD", "link", "run", "old.txt", "a.log").splitlines()]
    assert modes == ["120000", "100755"]
    assert user.git("status", "-sz").split("\0")[:-1] == [
        "M :new ü.txt",
        "MM notes.txt",
        "A  staged.txt",
        "?? draft.txt",
    ]


async def test_each_commit_holds_what_came_since_the_last_whoever_made_that(user, server, turn):
    user.write({"notes.txt": edited(20)})
    async with chatting(user.root, server.settings(yes=True)) as chat:
        await turn(
            chat, edit(1), commit(), edit(1, "again 1\n", "edited"), commit(), edit(1, "line 1\n", "again"), commit()
        )
        assert [held(user, f"HEAD~{n}:notes.txt")[:7] for n in (2, 1, 0)] == ["edited ", "again 1", "line 1\n"]
        assert held(user) == LINES and "nothing to commit" in await turn(chat, commit())
        await turn(chat, edit(2, "line 2\nadded 2\n"))
        user.git("commit", "-am", "By hand")
        await turn(chat, edit(2, "", "added"), edit(9))
        name = chat.session.engine.session.chat.id
    user.write({"notes.txt": edited(9, 20, 30)})
    async with chatting(user.root, server.settings(), resume=name) as chat:
        await chat.send(":commit Later")
    assert held(user) == edited(9, 20)


async def test_a_commit_that_was_reset_counts_no_longer_and_an_amended_one_still_does(user, server, turn):
    user.write({"notes.txt": edited(9)})
    async with chatting(user.root, server.settings(yes=True)) as chat:
        await turn(chat, edit(1, "line 1\nadded 1\n"), commit())
        user.git("reset", "HEAD~")
        await turn(chat, commit())
        assert "added 1" in held(user)
        user.git("commit", "--amend", "-m", "Reworded")
        await turn(chat, edit(1, "", "added"), edit(3), commit())
    assert held(user) == edited(3)


async def test_what_was_undone_or_put_back_by_hand_is_not_committed(user, server, turn):
    async with chatting(user.root, server.settings(yes=True)) as chat:
        await turn(chat, edit(1), edit(20), calls("write_file", path="new.txt", content="x"))
        await turn(chat, edit(2))
        await chat.send(":undo")
        user.write({"new.txt": None, "notes.txt": edited(1)})
        await chat.send(":commit Ours")
        assert held(user) == edited(1) and user.git("status", "-s") == ""
        user.write({"notes.txt": LINES})  # once it is committed, putting it back is a change of the user's
        await turn(chat, edit(9), commit())
    assert held(user) == edited(1, 9)


@pytest.mark.parametrize(
    ("before", "cause"),
    [
        (lambda user, home: (home / ".gitconfig").unlink(), "no identity"),
        (lambda user, _: user.write({".git/MERGE_HEAD": user.git("rev-parse", "HEAD")}), "merge is in progress"),
        (lambda user, _: user.write({"notes.txt": LINES.replace("line 5\n", "my line 5\n")}), "in notes.txt, this"),
        (
            lambda user, _: user.git("config", "commit.gpgSign", "1") + user.git("config", "gpg.program", "false"),
            "sign",
        ),
        (lambda user, _: hook(user, "commit-msg", "echo No ticket; exit 1"), "No ticket"),
        (lambda user, _: hook(user, "reference-transaction", '[ "$1" != prepared ]'), "reference-transaction hook"),
        (lambda user, _: user.write({"old.txt": "mine"}) or hook(user, "pre-commit", "git add -u"), "staged old.txt"),
    ],
)
async def test_a_commit_that_cannot_be_made_says_why_and_changes_nothing(user, home, server, turn, before, cause):
    before(user, home)
    state = user.git_state()
    async with chatting(user.root, server.settings(yes=True)) as chat:
        assert cause in await turn(chat, edit(5), commit())
    assert user.git_state() == state


async def test_a_first_commit_from_a_subfolder_and_with_line_ending_rules(tmp_path, user, server, turn):
    (folder := tmp_path / "new" / "web").mkdir(parents=True)
    async with chatting(folder, server.settings(yes=True)) as chat:
        assert "not in a git repository" in await chat.refused(":commit First")
        (new := Checkout(folder.parent)).git("init", "-q")
        new.write({".gitattributes": "*.txt text\n"})
        assert "is empty" in await turn(chat, calls("write_file", path="a.txt", content="a\r\nb\r\n"), commit(" "))
        await turn(chat, commit())
    assert held(new, "HEAD:web/a.txt") == "a\nb\n" and new.git("status", "-s") == "?? .gitattributes"


async def test_it_asks_with_the_diff_and_signs_as_the_user(user, home, server, turn):
    async def consent(request):
        asked.append(request.preview)
        return Consent("once")

    asked = []
    signer = '#!/bin/sh\ncat >/dev/null; printf "\\n[GNUPG:] SIG_CREATED \\n" >&2; echo "made-up signature"\n'
    (home / "sign").write_text(signer)
    (home / "sign").chmod(0o755)
    user.git("config", "commit.gpgSign", "yes")
    user.git("config", "gpg.program", str(home / "sign"))
    async with chatting(user.root, server.settings(), consent=consent) as chat:
        await turn(chat, edit(1), commit())
        assert (asked[1].title, asked[1].detail) == ("Commit 1 file on main", "Ours") and "+edited 1" in asked[1].diff
        assert "gpgsig made-up signature" in user.git("cat-file", "commit", "HEAD")
        user.git("config", "gpg.program", shutil.copy(home / "sign", user.root))
        assert "commands can change" in await turn(chat, edit(2), commit())


@needs_sandbox
async def test_under_auto_hooks_run_confined_and_may_format_stash_and_reword(user, home, server, turn):
    user.git("config", "core.hooksPath", ".husky")
    stash = "git stash store $(git stash create) && git stash drop -q"
    hook(
        user,
        "pre-commit",
        f"touch ~/made; git diff --cached --name-only; echo end >>notes.txt; git add notes.txt && {stash}",
        ".husky",
    )
    hook(user, "commit-msg", 'printf "\\nChange-Id: 7\\n" >>"$1"', ".husky")
    hook(user, "post-commit", "git log -1 --format=after-%s", ".husky")
    user.write({"old.txt": "mine\n"})
    user.git("add", "old.txt")
    async with chatting(user.root, server.settings(auto=True)) as chat:
        said = await turn(chat, edit(1), commit("It's ours"))
        assert "\nnotes.txt\n" in said and "old.txt" not in said and "after-It's ours" in said
        assert held(user) == edited(1) + "end\n" and user.git("log", "-1", "--format=%b") == "Change-Id: 7"
        await turn(chat, edit(2))
        await chat.send(":commit Typed")
    assert held(user) == edited(1, 2) + "end\nend\n" and not (home / "made").exists()
    assert user.git("status", "-s").splitlines() == ["M  old.txt", "?? .husky/"] and user.git("stash", "list") == ""


async def test_without_a_message_the_model_writes_one_from_our_diff_alone(user, server, turn):
    user.git("commit", "--allow-empty", "-m", "notes: an earlier style")
    user.write({"notes.txt": edited(20)})
    async with chatting(user.root, server.settings(yes=True)) as chat:
        await turn(chat, edit(1))
        spent, server.respond = chat.of("usage")[-1].input, script("```\nnotes: edit a line\n```")
        await chat.send(":commit")
        assert chat.of("usage")[-1].input > spent
    asked = server.requests[-1]
    assert "an earlier style" in asked.last and "+edited 1" in asked.last and "edited 20" not in asked.last
    assert user.git("log", "-1", "--format=%B") == "notes: edit a line" and not asked.tools


@pytest.mark.parametrize("in_app", [True, False])
async def test_a_worktrees_commits_are_on_its_branch_and_an_apply_offers_them(user, server, turn, in_app):
    async def agree(question):
        return "2 commits" in question

    user.write({"notes.txt": edited(20), "draft.txt": "mine\n"})
    start = user.git("rev-parse", "HEAD")
    async with chatting(user.root, server.settings(yes=True, worktree=True)) as chat:
        chat.attend(confirm=agree if in_app else None)
        said = await turn(
            chat, edit(1), commit("One"), edit(2), commit("Two"), edit(2, "later\n", "edited"), commit("")
        )
        assert "is empty" in said and user.git("rev-parse", "HEAD") == start
        said = await chat.send(":worktree apply")
        if not in_app:
            assert ":worktree keep" in said and user.git("rev-parse", "HEAD") == start
            await chat.send(":worktree keep")
        assert user.git("log", "--format=%s by %an").splitlines() == [
            "Two by Made Up",
            "One by Made Up",
            "Work by Test",
        ]
        assert held(user) == held(user, ":notes.txt") == edited(1, 2)
        await chat.send(":commit The rest")
    assert held(user) == edited(1, 2).replace("edited 2\n", "later\n")
    assert user.git("status", "-s").splitlines() == ["M notes.txt", "?? draft.txt"]


def test_a_carried_change_has_all_of_our_lines_and_none_of_the_users():
    def changed(lines, chance, word):
        start = chance.randrange(len(lines) + 1)
        stop = min(start + chance.randrange(3), len(lines))
        return [*lines[:start], *(f"{word} {n}\n" for n in range(chance.randrange(3))), *lines[stop:]]

    committed, carried = LINES.splitlines(True)[:8], 0
    for seed in range(500):
        chance = random.Random(seed)
        after = changed(before := changed(committed, chance, "theirs"), chance, "ours")
        try:
            result = carried_lines(before, after, committed).splitlines(True)
        except Entangled:
            continue
        carried += 1
        assert set(result) == (set(committed) - (set(before) - set(after))) | (set(after) - set(before))
        assert [line for line in result if line in after] == [line for line in after if line in result]
    assert carried > 350

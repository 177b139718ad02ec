import os
import random
import shutil
import stat
import sys
from pathlib import Path

import pytest

from sythoria_tui.domain.tools import FileChange
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from tests.support.repositories import LINES, Checkout, edited

START = {"notes.txt": LINES, "data.bin": "\0one", "link": Path("notes.txt"), "dir/a": "a", ".gitignore": "*.log\n"}


def crlf(text):
    return text.replace("\n", "\r\n")


async def refuse(user, worktree, cause):
    before = user.everything(), await worktree.pending()
    with pytest.raises(WorkspaceError, match=cause):
        await worktree.apply()
    assert (user.everything(), await worktree.pending()) == before


async def test_every_kind_of_change_arrives_and_git_is_left_alone(user):
    user.commit(START | {"old.txt": edited(3), "run.sh": "x", "to-dir": "f", "to-link": "g", "deep/er/gone": "h"})
    user.write({"staged": "1"})
    user.git("add", "staged")
    (user.root / "old.txt").chmod(0o600)
    worktree, agent = await user.branch_off()
    agent.commit({"notes.txt": edited(9), "data.bin": "\0two", "link": Path("/nowhere"), "deep/er/gone": None})
    agent.write({"old.txt": None, "moved/new.txt": edited(3, 4), "dir/a": None, "dir": "now a file", "empty": ""})
    agent.write({"to-dir": None, "to-dir/inside": "i", "to-link": Path("moved")})
    (agent.root / "run.sh").chmod(0o755)
    expected, pending, state = agent.files(), await worktree.pending(), user.git_state()

    assert await worktree.apply() == pending

    assert user.files() == expected
    assert os.access(user.root / "run.sh", os.X_OK)
    assert stat.S_IMODE((user.root / "moved/new.txt").stat().st_mode) == 0o600
    assert not (user.root / "deep").exists()
    assert user.git_state() == state
    assert not worktree.exists()
    assert user.strays() == []


async def test_odd_names(user):
    names = ["-rf", "--help", ":(top)x", "a b", "*", "[x]", "tab\t", "new\nline", 'q"\\', "日本語", " ", "HEAD"]
    names += [os.fsdecode(b"caf\xe9")] if sys.platform == "linux" else []
    user.commit(dict.fromkeys(names, LINES))
    user.write(dict.fromkeys(names, edited(1)))
    worktree, agent = await user.branch_off()
    agent.write(dict.fromkeys(names, edited(1, 20)) | {f"new/{name}": "x" for name in names})
    user.write(dict.fromkeys(names, edited(1, 10)))
    assert len(await worktree.pairs()) == 2 * len(names)
    await worktree.apply()
    assert {user.read(name) for name in names} == {edited(1, 10, 20)}
    assert sorted(os.listdir(user.root / "new")) == sorted(names)


@pytest.mark.parametrize("meanwhile", ["edit", "stage", "commit", "switch"])
async def test_the_users_edits_meanwhile_are_kept(user, meanwhile):
    worktree, agent = await user.branch_off()
    agent.write({"notes.txt": edited(25)})
    user.write({"notes.txt": edited(5), "mine.txt": "mine"})
    if meanwhile == "switch":
        user.git("switch", "-c", "other")
    if meanwhile != "edit":
        user.git("add", "-A")
    if meanwhile in ("commit", "switch"):
        user.commit({})
    state = user.git_state()
    await worktree.apply()
    assert user.files() == {"notes.txt": edited(5, 25), "mine.txt": "mine"}
    assert user.git_state() == state


@pytest.mark.parametrize(
    ("mine", "theirs", "result"),
    [
        ({"notes.txt": edited(5)}, {"notes.txt": None, "b": edited(25)}, {"b": edited(5, 25)}),
        ({"notes.txt": None, "b": edited(5)}, {"notes.txt": edited(25)}, {"b": edited(5, 25)}),
        ({"notes.txt": None, "b": edited(5)}, {"notes.txt": None, "b": edited(25)}, {"b": edited(5, 25)}),
        ({"notes.txt": None, "b": "same"}, {"notes.txt": None, "b": "same"}, {"b": "same"}),
        ({"notes.txt": crlf(LINES)}, {"notes.txt": edited(25)}, {"notes.txt": crlf(edited(25))}),
        ({}, {"notes.txt": crlf(LINES)}, {"notes.txt": crlf(LINES)}),
    ],
    ids=["they rename", "we rename", "both rename", "both agree", "we convert", "they convert"],
)
async def test_changes_that_merge(user, mine, theirs, result):
    worktree, agent = await user.branch_off()
    user.write(mine)
    agent.write(theirs)
    await worktree.apply()
    assert user.files() == result


@pytest.mark.parametrize(
    ("mine", "theirs", "cause"),
    [
        ({"notes.txt": edited(5)}, {"notes.txt": edited(5, 6)}, "notes.txt: both changed the same lines"),
        ({"notes.txt": edited(5)}, {"notes.txt": None}, "notes.txt: you changed it"),
        ({"notes.txt": None}, {"notes.txt": edited(5)}, "notes.txt: you deleted it"),
        ({"data.bin": "\0mine"}, {"data.bin": "\0theirs"}, "data.bin: both changed it"),
        ({"link": Path("a")}, {"link": Path("b")}, "link: both changed it"),
        ({"new": "mine"}, {"new": "theirs"}, "new: the worktree added it"),
        ({"a.log": "mine"}, {".gitignore": "", "a.log": "theirs"}, "a.log: the worktree added it"),
        ({"b": "mine"}, {"notes.txt": None, "b": LINES}, "b: the worktree renamed notes.txt"),
        ({"notes.txt": None, "a": LINES}, {"notes.txt": None, "b": LINES}, "b: you renamed it to a"),
        ({"notes.txt": None, "a": LINES}, {"notes.txt": edited(5), "a": "new"}, "a: "),
        ({"new": "mine"}, {"new/file": "theirs"}, "new/file: your new is not a folder"),
        ({"new": Path("dir")}, {"new/file": "theirs"}, "new/file: your new is not a folder"),
        ({"new/file": "mine"}, {"new": "theirs"}, "new: you have a folder"),
        ({"dir/kept.log": "mine"}, {"dir/a": None, "dir": "file"}, "dir: you have a folder"),
        ({"notes.txt": None, "notes.txt/mine": "x"}, {"notes.txt": edited(5)}, "notes.txt: you "),
    ],
)
async def test_a_conflict_is_named_and_changes_nothing(user, mine, theirs, cause):
    user.commit(START)
    worktree, agent = await user.branch_off()
    user.write(mine)
    agent.write(theirs | {"0-clean.txt": "would apply"})
    await refuse(user, worktree, cause)


async def test_a_conflict_that_was_settled_applies(user):
    worktree, agent = await user.branch_off()
    user.write({"notes.txt": edited(5)})
    agent.write({"notes.txt": edited(5, 6)})
    await refuse(user, worktree, "conflict")
    user.write({"notes.txt": LINES})
    assert await worktree.apply() == ("notes.txt",)


async def test_nothing_is_written_through_a_link_that_replaced_a_folder(user, tmp_path):
    user.commit(START)
    worktree, agent = await user.branch_off()
    agent.write({"dir/a": "changed"})
    (user.root / "dir").rename(tmp_path / "outside")
    user.write({"dir": tmp_path / "outside"})
    await refuse(user, worktree, "dir/a")
    assert (tmp_path / "outside/a").read_text() == "a"


async def test_a_deleted_folder_keeps_the_users_other_files(user):
    user.commit(START)
    user.write({"dir/kept.log": "mine"})
    worktree, agent = await user.branch_off()
    agent.write({"dir/a": None})
    assert await worktree.apply() == ("dir/a",)
    assert os.listdir(user.root / "dir") == ["kept.log"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a disk that tells letter cases apart")
async def test_a_rename_of_letter_case_never_loses_the_file(user):
    user.git("config", "core.ignoreCase", "true")
    worktree, agent = await user.branch_off()
    agent.write({"notes.txt": None, "Notes.txt": LINES})
    os.link(user.root / "notes.txt", user.root / "Notes.txt")  # one file under both names, as where case is folded
    await refuse(user, worktree, "Notes.txt: your disk cannot tell it from notes.txt")
    user.write({"Notes.txt": None})
    await worktree.apply()
    assert user.files() == {"Notes.txt": LINES}


async def test_a_mode_change_and_an_edit_merge(user):
    worktree, agent = await user.branch_off()
    (user.root / "notes.txt").chmod(0o750)
    agent.write({"notes.txt": edited(5)})
    await worktree.apply()
    assert user.everything() == {"notes.txt": (stat.S_IFREG | 0o750, edited(5).encode())}


@pytest.mark.parametrize("rule", ["", "core.autocrlf=true", "core.autocrlf=input", "* text=auto", "* text eol=crlf"])
@pytest.mark.parametrize("saved", [str, crlf, lambda text: text.replace("6\n", "6\r\n")], ids=["lf", "crlf", "mixed"])
async def test_the_users_line_endings_stay(tmp_path, rule, saved):
    user = Checkout.new(tmp_path, {".gitattributes": rule if rule.startswith("*") else ""})
    if rule.startswith("core"):
        user.git("config", *rule.split("="))
    user.commit({"merged": saved(LINES), "replaced": saved(LINES), "deleted": saved("gone\n")})
    worktree, agent = await user.branch_off()
    assert await worktree.pending() == ()
    agent.write({name: agent.read(name).replace("line 25", "edited 25") for name in ("merged", "replaced")})
    agent.write({"deleted": None, "new": saved("new\n")})
    user.write({"merged": saved(edited(5))})
    await worktree.apply()
    assert [user.read(name) for name in ("merged", "replaced", "new")] == [
        saved(text) for text in (edited(5, 25), edited(25), "new\n")
    ]
    assert "deleted" not in user.files()


@pytest.mark.parametrize(
    ("clean", "smudge"), [("tr a-z A-Z", "tr A-Z a-z"), ("grep -v output", "cat")], ids=["reversible", "lossy"]
)
async def test_what_a_filter_hides_from_git_is_kept(user, clean, smudge):
    user.git("config", "filter.own.clean", clean)
    user.git("config", "filter.own.smudge", smudge)
    user.commit({".gitattributes": "book filter=own\n", "book": "output\n" + LINES})
    worktree, agent = await user.branch_off()
    agent.write({"book": edited(25, text=agent.read("book"))})
    await worktree.apply()
    assert user.read("book") == "output\n" + edited(25)


async def test_a_sparse_checkout_loses_nothing_that_it_leaves_out(user):
    user.commit({"in/a": "a", "narrowed/b": "b", "out/c": "c"})
    user.git("sparse-checkout", "set", "--cone", "--sparse-index", "in", "narrowed")
    state = user.git_state()
    worktree, agent = await user.branch_off()
    agent.git("sparse-checkout", "set", "in")
    assert await worktree.pending() == ()
    agent.write({"in/a": "changed", "elsewhere/new": "new"})
    assert await worktree.apply() == ("elsewhere/new", "in/a")
    assert user.files() == {"notes.txt": LINES, "in/a": "changed", "narrowed/b": "b", "elsewhere/new": "new"}
    assert user.git_state() == state


async def test_submodules_and_nested_repositories_are_left_alone(user, tmp_path):
    user.git("submodule", "add", str(Checkout.new(tmp_path / "library").root), "library")
    user.commit({})
    Checkout.new(user.root / "nested")
    user.git("init", "unborn")
    user.write({"library/notes.txt": "mine"})
    before = user.files()
    worktree, agent = await user.branch_off()
    agent.git("submodule", "update", "--init")
    agent.write({"notes.txt": "changed"})
    assert await worktree.apply() == ("notes.txt",)
    assert user.files() == before | {"notes.txt": "changed"}
    assert user.strays() == []


@pytest.mark.parametrize("checked_out", [True, False])
async def test_work_in_a_submodule_is_not_thrown_away(user, tmp_path, checked_out):
    user.git("submodule", "add", str(Checkout.new(tmp_path / "library").root), "library")
    user.commit({})
    worktree, agent = await user.branch_off()
    if checked_out:
        agent.git("submodule", "update", "--init")
    agent.write({"library/work.txt": "work"})
    assert await worktree.pending() == ("library",)
    assert "cannot be applied" in (await worktree.pairs())[0].note
    await refuse(user, worktree, "submodule or a nested repository: library")


async def test_a_new_repository_applies_once_it_is_plain_files(user):
    worktree, agent = await user.branch_off()
    Checkout.new(agent.root / "tool")
    await refuse(user, worktree, "nested repository: tool")
    shutil.rmtree(agent.root / "tool/.git")
    assert await worktree.apply() == ("tool/notes.txt",)


async def test_git_commands_in_the_worktree_do_not_cost_the_user_their_files(user):
    user.write({"notes.txt": edited(1), "untracked": "mine"})
    before = user.files()
    worktree, agent = await user.branch_off()
    for command in ("stash -u", "reset --hard", "clean -fd", "rm --cached notes.txt"):
        agent.git(*command.split())
    assert await worktree.apply() == ()
    assert user.files() == before


@pytest.mark.parametrize(
    ("command", "cause"), [("reset --hard HEAD~", "rewritten.*untracked"), ("switch --detach main", "switched away")]
)
async def test_leaving_the_starting_point_does_not_take_back_the_users_work(user, command, cause):
    user.write({"untracked": "mine"})
    worktree, agent = await user.branch_off()
    agent.git(*command.split())
    await refuse(user, worktree, cause)


async def test_commits_that_the_worktree_switched_away_from_stay_pending(user):
    worktree, agent = await user.branch_off()
    agent.commit({"work": "1"})
    agent.git("switch", "--detach", "HEAD~")
    assert await worktree.pending() == ("work",)
    assert [pair.path for pair in await worktree.pairs()] == ["work"]
    await refuse(user, worktree, f"git switch {worktree.branch}")


async def test_a_branch_made_in_the_worktree_applies_and_is_kept(user):
    worktree, agent = await user.branch_off()
    agent.git("switch", "-c", "feature")
    agent.commit({"work": "1"})
    assert await worktree.apply() == ("work",)
    assert user.git("show", "feature:work") == "1"
    assert user.strays() == []


@pytest.mark.parametrize("side", ["your checkout", "the worktree"])
async def test_a_merge_in_progress_on_either_side_is_refused(user, side):
    user.git("switch", "-c", "side")
    user.commit({"side": "1"})
    user.git("switch", "main")
    worktree, agent = await user.branch_off()
    agent.write({"work": "1"})
    (user if side == "your checkout" else agent).git("merge", "--no-ff", "--no-commit", "side")
    await refuse(user, worktree, f"merge is in progress in {side}")


async def test_ignored_files_have_a_diff_and_merge_if_a_tool_edited_them_or_git_was_given_them(user):
    user.commit(START)
    user.write({"copied.log": LINES})
    worktree, agent = await user.branch_off(copy=("copied.log",))
    agent.write({"copied.log": edited(25), "written.log": "w", "forced.log": "f", "build.log": "b", "plain": "p"})
    agent.git("add", "-f", "forced.log")
    for name, before in [
        ("copied.log", LINES.encode()),
        ("copied.log", b"later"),
        ("written.log", None),
        ("plain", None),
    ]:
        await worktree.track(FileChange(str(agent.root / name), before, ""))
    user.write({"copied.log": edited(5)})
    new = {pair.path: not pair.before for pair in await worktree.pairs()}
    assert new == {"build.log": True, "copied.log": False, "forced.log": True, "plain": True, "written.log": True}
    assert await worktree.apply() == ("build.log", "copied.log", "forced.log", "plain", "written.log")
    assert user.read("copied.log") == edited(5, 25)
    assert user.read("build.log") == "b"


def scramble(checkout, chance, mark):
    """Writes, links and deletes at paths that are files in one run and folders in another."""
    for _ in range(4):
        name = "/".join(chance.choices("ab", k=chance.randint(1, 3)))
        for other in checkout.files():
            if f"{other}/".startswith(f"{name}/") or name.startswith(f"{other}/"):
                checkout.write({other: None})
        content = chance.choice([f"{mark} {chance.random()}", f"{mark} {chance.random()}", Path("a"), None])
        if content:
            checkout.write({name: content})


@pytest.mark.parametrize("seed", range(8))
async def test_random_changes_apply_whole_or_not_at_all_and_lose_nothing(user, seed):
    chance = random.Random(seed)
    scramble(user, chance, "committed")
    user.commit({})
    scramble(user, chance, "uncommitted")
    worktree, agent = await user.branch_off()
    assert agent.files() == user.files()
    scramble(agent, chance, "theirs")
    if seed % 2:
        scramble(user, chance, "mine")
    before, mine, theirs = user.everything(), user.files(), agent.files()
    try:
        await worktree.apply()
    except WorkspaceError as error:
        assert seed % 2 and "conflict with yours" in str(error)
        assert user.everything() == before
    else:
        new = {text for text in (*mine.values(), *theirs.values()) if str(text).startswith(("mine", "theirs"))}
        assert new <= set(user.files().values())
        assert seed % 2 or user.files() == theirs

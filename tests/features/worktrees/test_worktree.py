import shutil

import pytest

from sythoria_tui import Consent
from sythoria_tui.features.worktrees.lifecycle import Worktree
from sythoria_tui.folders import data_folder
from tests.support.model_server import by_prompt, calls, script, stalls
from tests.support.repositories import Checkout
from tests.support.sessions import FIX, READ, chatting, prose, starts, until

NEW = calls("write_file", path="new.py", content="x = 1\n")


@pytest.fixture
def user(project):
    return Checkout.new(project, {})


def tidy(user):
    return len(user.git("worktree", "list").splitlines()) == len(user.git("branch").splitlines()) == 1


async def test_edits_wait_in_the_worktree_through_a_restart(project, server, user):
    absolute = calls("write_file", path=str(project / "new.py"), content="x")
    server.respond = script(FIX, absolute, calls("shell", command="touch built"))
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send(":worktree on")
        await chat.send("Go.")
        assert chat.status.pending == 3
        assert user.git("status", "--porcelain") == ""
        for command in (":delete", f":project {project.parent}", ":worktree off"):
            assert ":worktree apply" in await chat.refused(command)
    async with chatting(project, server.settings(), "latest") as chat:
        assert "+    return a + b" in await chat.send(":worktree diff")
        await chat.send(":worktree apply")
        assert user.git("status", "--porcelain").split() == ["M", "app.py", "??", "built", "??", "new.py"]
        assert tidy(user)
        server.respond = script(READ)
        await chat.send("Again.")
        assert "a + b" in server.requests[-1].last
        assert not tidy(user)
    assert tidy(user)


async def test_only_a_step_that_changed_files_is_followed_by_a_count(project, server, user, monkeypatch):
    counts, pending = [], Worktree.pending
    monkeypatch.setattr(Worktree, "pending", lambda self: counts.append(len(server.requests)) or pending(self))
    commands = ("touch a", "echo 1", "echo 2", "touch b", "echo 3")
    server.respond = script(*(calls("shell", command=command) for command in commands))
    async with chatting(project, server.settings(yes=True, worktree=True)) as chat:
        await chat.send("Go.")
        assert chat.status.pending == 2 and len(counts) <= 3 and counts[0] < len(commands)


async def test_apply_ends_its_children_and_this_sessions_grants(project, server, user):
    asked = []

    async def consent(request):
        asked.append(request.asker)
        return Consent("session")

    lead = script(starts("writer"), calls("wait_subagents"), "Written.", FIX)
    server.respond = by_prompt({"Lead": lead, "Be writer": script(NEW), "Stall": lambda seen: stalls()})
    async with chatting(project, server.settings(worktree=True), consent=consent) as chat:
        await chat.send("Lead.")
        await chat.send(":task start Reader | Stall.")
        await chat.send(":worktree apply")
        assert chat.run("Reader").state == "cancelled"
        for title in ("Reader", "writer"):
            assert "applied or discarded" in await chat.refused(f":task message {chat.run(title).id} More")
        await chat.send("More.")
    assert asked == ["writer", ""]
    assert (project / "new.py").exists()


async def test_a_conflict_keeps_the_worktree_and_its_tasks(project, server, user):
    server.respond = script(FIX, "Fixed.", stalls())
    async with chatting(project, server.settings(worktree=True, yes=True)) as chat:
        await chat.send("Go.")
        await chat.send(":task start Reader | Stall.")
        user.write({"app.py": "def add(a, b):\n    return sum((a, b))\n"})
        assert "app.py" in await chat.refused(":worktree apply")
        assert (chat.run("Reader").state, chat.status.pending) == ("running", 1)
        await chat.send(":worktree discard")
        assert "no changes" in await chat.refused(":undo")
        await chat.send(":delete")
    assert "sum" in (project / "app.py").read_text()
    assert tidy(user)


async def test_outside_a_worktree_a_subagent_cannot_write(project, server, user):
    server.respond = by_prompt({"Lead": script(starts("writer")), "": script(NEW)})
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Lead.")
    assert not (project / "new.py").exists()


async def test_plan_mode_stops_a_subagents_writes(project, server, user):
    held = stalls("")
    held.calls = NEW.calls
    server.respond = by_prompt({"Lead": script(starts("writer"), calls("wait_subagents")), "": script(held)})
    async with chatting(project, server.settings(worktree=True, yes=True)) as chat:
        await chat.session.submit("Lead.")
        await until(lambda: len(server.requests) == 3)
        await chat.send(":mode plan")
        held.gate.set()
        await chat.session.wait()
        assert "0 files pending" in await chat.send(":worktree status")


async def test_undo_works_inside_the_worktree(project, server, user):
    server.respond = script(FIX, NEW)
    async with chatting(project, server.settings(worktree=True, yes=True)) as chat:
        await chat.send("Go.")
        await chat.send(":undo")
        assert chat.status.pending == 0


async def test_undo_goes_on_through_an_apply(project, server, user):
    server.respond = script(FIX, "Fixed.", NEW)
    async with chatting(project, server.settings(yes=True)) as chat:
        for text in ("Fix.", ":worktree on", "Add.", ":worktree apply", ":undo"):
            await chat.send(text)
        assert user.git("status", "--porcelain") == "M app.py"
        await chat.send(":undo")
        assert user.git("status", "--porcelain") == ""


async def test_a_message_after_worktree_on_is_not_taken_by_the_run_outside_it(project, server, user):
    held = stalls("")
    held.calls = READ.calls
    server.respond = script(held, FIX)
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.session.submit("Read.")
        await until(lambda: server.requests)
        await chat.send(":worktree on")
        await chat.session.submit("Now fix it.")
        held.gate.set()
        await chat.session.wait()
        assert chat.status.pending == 1
    assert server.requests[1].last == "Now fix it."
    assert user.git("status", "--porcelain") == ""


async def test_a_handoff_takes_the_worktree_along(project, server, user):
    server.respond = script(FIX, prose(1, 100))
    async with chatting(project, server.settings(worktree=True, yes=True)) as chat:
        await chat.send("Go.")
        first = chat.session.conversation
        await chat.send(":new-task")
        assert "1 file pending" in await chat.send(":worktree status")
        second = chat.session.conversation
        await chat.send(f":resume {first}")
        await chat.send(":delete")
        await chat.send(f":resume {second}")
        await chat.send(":worktree apply")
    assert "a + b" in (project / "app.py").read_text()


async def test_a_worktree_removed_by_hand_is_replaced(project, server, user):
    server.respond = script(FIX, "Fixed.", NEW)
    async with chatting(project, server.settings(worktree=True, yes=True)) as chat:
        await chat.send("Go.")
        shutil.rmtree(next(data_folder().rglob("sythoria-*")))
        await chat.send("Again.")
        await chat.send(":worktree apply")
    assert user.git("status", "--porcelain") == "?? new.py"
    assert tidy(user)


async def test_without_a_repository_the_turn_fails_and_edits_nothing(project, server):
    server.respond = script(FIX)
    async with chatting(project, server.settings(worktree=True, yes=True)) as chat:
        assert ":worktree off" in await chat.refused("Go.")
        assert server.requests == []
        await chat.send(":worktree off")
        assert "repository" in await chat.refused(":worktree on")
        await chat.send(":retry")
    assert "a + b" in (project / "app.py").read_text()


async def test_a_new_file_gets_the_line_endings_of_the_users_own_files(project, server):
    user = Checkout.new(project)
    user.git("config", "core.autocrlf", "true")
    server.respond = script(calls("write_file", path="sub/new.txt", content="a\nb\n"))
    async with chatting(project, server.settings(yes=True, worktree=True)) as chat:
        await chat.send("Add a file")
        await chat.send(":worktree apply")
    assert user.read("sub/new.txt") == "a\nb\n"

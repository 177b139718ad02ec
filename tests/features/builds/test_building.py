import random
import sys

import pytest

from sythoria_tui import Consent
from sythoria_tui.protocol.board import EditItem
from tests.support.builders import asked, build, crew, item, items, once, states, whose, write
from tests.support.model_server import calls, stalls
from tests.support.repositories import LINES, edited
from tests.support.sessions import chatting, shell, until

PYTEST = f"{sys.executable} -B -m pytest -q -p no:cacheprovider -p no:asyncio -p no:anyio -p no:xdist"


def ending(chat):
    return chat.of("result")[-1].status, chat.of("result")[-1].reason


def change(number, text):
    return calls("edit_file", path="notes.txt", old=f"line {number}\n", new=f"{text}\n")


async def test_a_few_builders_take_the_items_in_turn_each_with_a_fresh_context(user, project, server):
    names = [f"part{number}" for number in range(5)]
    server.respond = crew(chat=[build(*map(item, names[:4]), item("part4", after=["part0"]))])
    user.write({"mine.txt": "uncommitted"})
    before = user.git_state()
    async with chatting(project, server.settings(yes=True, builders=2)) as chat:
        await chat.send("Go")
        assert set(states(chat).values()) == {"done"} and ending(chat) == ("done", None)
        assert len({event.id for event in chat.of("run")}) == 2
        assert [user.read(f"{name}.txt") for name in names] == names
        assert not user.strays() and user.git_state() == before
        await chat.send(":undo")
    assert user.git("status", "-s") == "?? mine.txt"
    for name in names:
        first = asked(server, name)[0]
        assert not first.said("tool") and first.text.count("Build <") == 1 and "part3" in first.text
        assert not {"build", "commit", "task", "team"} & set(first.tools) and "blocked" in first.tools
    assert "'part0' is done, and in your folder. Done." in asked(server, "part4")[0].text
    report = asked(server, "chat")[-1]
    assert "5 of 5 items landed" in report.last and "Report of" not in report.text


async def test_an_item_that_breaks_an_earlier_check_is_blocked_and_can_be_built_anew(user, project, server):
    plan = build(item("a", check="grep -q 'line 1$' notes.txt"), item("b", after=["a"]), item("c", after=["b"]))
    server.respond = crew(chat=[plan, "One is blocked."], b=[change(1, "broken")])
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Go")
        assert states(chat) == {"a": "done", "b": "blocked", "c": "todo"} and ending(chat) == ("partial", "blocked")
        assert "the check of 'a'" in items(chat)["b"].why and user.read("notes.txt") == LINES
        assert chat.of("result")[-1].text == "One is blocked."
        assert "has not landed" in await chat.refused(":delete")
        server.respond = crew(chat=[build(item("b"))])
        await chat.send("Again")
        assert set(states(chat).values()) == {"done"} and ending(chat) == ("done", None)
    assert user.read("notes.txt") == LINES and user.read("c.txt") == "c" and not user.strays()


async def test_items_with_one_check_share_its_first_run_and_what_that_made_does_not_land(
    user, project, server, tmp_path
):
    check = f"echo >> {tmp_path}/count; ls ?.txt || touch report.xml"
    server.respond = crew(chat=[build(*(item(name, check=check) for name in "abcd"))])
    async with chatting(project, server.settings(yes=True, builders=2)) as chat:
        await chat.send("Go")
    assert len((tmp_path / "count").read_text()) == 1 + 4 and check in asked(server, "d")[0].text
    assert user.git("status", "-s").split()[1::2] == ["a.txt", "b.txt", "c.txt", "d.txt"]
    assert "not yours: a; c; d]" in asked(server, "b")[0].text


async def test_the_board_follows_undo_and_redo(user, project, server):
    server.respond = crew(
        chat=[build(item("a", check="test -e a.txt"), item("b")), "Built.", build(item("c", after=["b"]))]
    )
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Go")
        await chat.send(":undo")
        await chat.send(":team resume t1")
        assert states(chat) == {"a": "todo", "b": "todo"} and not chat.session.working
        await chat.send(":redo")
        assert states(chat) == {"a": "done", "b": "done"}
        await chat.send(":undo a.txt")
        await chat.send("More")
        assert states(chat) == {"a": "todo", "b": "done", "c": "done"} and ending(chat) == ("done", None)
        await chat.session.submit(":team build t1 i1")
        await until(lambda: states(chat)["a"] == "done")
        assert user.read("a.txt") == "a" and not user.strays()
        await chat.send(":undo")
        assert states(chat) == {"a": "todo", "b": "done", "c": "done"}
    assert user.git("status", "-s").split()[1::2] == ["b.txt", "c.txt"]


async def test_a_blocked_item_goes_on_with_a_message_or_a_new_prompt(user, project, server):
    gives_up = calls("blocked", reason="Which?")
    server.respond = crew(chat=[build(item("a"))], a=[write("half.txt"), gives_up, gives_up])
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Go")
        await chat.send(f":task message {items(chat)['a'].build.run} The second one.")
        await until(lambda: len(asked(server, "a")) == 3 and states(chat)["a"] == "blocked")
        assert "The second one." in asked(server, "a")[-1].text and asked(server, "a")[-1].said("tool")
        await chat.ask(EditItem(team="t1", item="i1", title="a", prompt="Build <z>.", check="", after=()))
        await chat.send(":team build t1 i1")
        await until(lambda: states(chat)["a"] == "done")
    assert user.git("status", "-s").split()[1::2] == ["half.txt", "z.txt"]


@pytest.mark.parametrize(("work", "state"), [("touch b.txt", "done"), ("echo RUNS = 0 > app.py", "blocked")])
async def test_a_builder_answers_only_for_the_tests_that_it_keeps_from_running(user, project, server, work, state):
    test = "import unittest, app\n@unittest.skipUnless({}, '')\nclass T(unittest.TestCase):\n    def test(self): pass\n"
    tests = {"test_a.py": test.format("app.RUNS"), "test_b.py": test.format(1), "test_c.py": test.format(1)}
    user.commit({"app.py": "RUNS = 1\n", **tests})
    users_removal = once(lambda: asked(server, "b") and not (project / "test_c.py").unlink(), shell(work))
    plan = build(item("b", check=f"{sys.executable} -BS -m unittest"))
    server.respond = crew(chat=[plan], b=[users_removal, "Done.", calls("blocked", reason="No.")])
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Go")
        assert states(chat) == {"b": state}


async def test_what_a_failed_check_wrote_is_no_conflict_and_bytecode_does_not_land(user, project, server):
    user.commit({"report": "old\n", "app.py": ""})
    check = f"echo $$ > report; env -u PYTHONDONTWRITEBYTECODE {sys.executable} -Sc 'import app'"
    plan = build(item("a", check=check), item("b", check=f"{check}; test -e b.txt"))
    first = [write("a.txt"), once(lambda: len(asked(server, "b")) == 2, "Done.")]
    server.respond = crew(chat=[plan], a=first, b=["Done.", once((project / "a.txt").exists, write("b.txt"))])
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Go")
        assert states(chat) == {"a": "done", "b": "done"}
    assert user.git("status", "-s").split()[1::2] == ["report", "a.txt", "b.txt"]


async def test_a_call_that_is_repeated_after_a_stop_goes_on_and_lands_nothing_twice(user, project, server):
    plan, add = build(item("a"), item("b", after=["a"])), shell("echo more >> notes.txt")
    server.respond = crew(chat=[plan, plan, "Done.", plan], a=[add, "Done.", add], b=[write("half.txt"), stalls()])
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.session.submit("Go")
        await until(lambda: len(asked(server, "b")) == 2)
        assert chat.status.other_work
        chat.session.cancel()
        await until(lambda: not chat.status.other_work)
        await chat.session.wait()
        await chat.send("Go on")
        assert "1 of 2 items landed" in asked(server, "chat")[1].text and ending(chat) == ("done", None)
        await chat.send("Once more")
        assert "have landed already" in server.requests[-1].last
    assert (user.read("notes.txt"), user.read("half.txt")) == (LINES + "more\n", "x")


async def test_a_builder_that_skips_the_test_lands_nothing(user, project, server):
    test = "def test_it():\n    assert False\n"
    user.commit({"test_it.py": test})
    answers = [shell("sed -i s/False/True/ test_it.py"), "Done.", calls("blocked", reason="It cannot pass.")]
    server.respond = crew(chat=[build(item("a", check=PYTEST))], a=answers)
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Go")
        assert (items(chat)["a"].state, items(chat)["a"].why) == ("blocked", "It cannot pass.")
    assert user.read("test_it.py") == test and "does not count" in asked(server, "a")[2].last


@pytest.mark.parametrize(
    ("answers", "more", "why"),
    [
        ([shell("rm -rf *")], {}, "delete most"),
        (["I could not do it."], {}, "nothing to land"),
        ([write("a.txt")], {"check": "test ! -e a.txt && exit 1; sleep 60"}, "did not end"),
    ],
)
async def test_what_must_not_land_is_blocked_with_its_reason(user, project, server, answers, more, why):
    before = user.files()
    server.respond = crew(chat=[build(item("a", **more))], a=answers)
    async with chatting(project, server.settings(yes=True, command_timeout=2 if more else 60)) as chat:
        await chat.send("Go")
        assert items(chat)["a"].state == "blocked" and why in items(chat)["a"].why
        await chat.send(":team drop t1 i1")
    assert user.files() == before and not user.strays()


async def test_the_users_edit_of_the_same_lines_goes_back_to_the_builder(user, project, server):
    def users_edit():
        return asked(server, "a") and (user.write({"notes.txt": edited(2)}) or True)

    answers = [once(users_edit, change(2, "built")), "Done.", "Still done.", shell("sed -i '/^[<=>]/d' notes.txt")]
    server.respond = crew(chat=[build(item("a"))], a=answers)
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Go")
    assert all("conflicts with yours in: notes.txt" in seen.last for seen in asked(server, "a")[2:4])
    assert user.read("notes.txt") == LINES.replace("line 2\n", "built\nedited 2\n")


@pytest.mark.parametrize(
    ("wanted", "why"),
    [
        ([item("a", after=["z"])], "'z', which is no item's title"),
        ([item("a", after=["b"]), item("b", after=["a"])], "cycle"),
        ([item("a"), item("a ")], "Two items have the title"),
        ([item(str(number)) for number in range(33)], "holds 32"),
        ([item("a"), {"title": "b", "prompt": " "}], "The prompt of 'b'"),
        ([item("a", checks="false")], "unknown field `checks`"),
        ([], "no item"),
    ],
)
async def test_a_bad_board_is_refused_whole(user, project, server, wanted, why):
    server.respond = crew(chat=[build(*wanted)])
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Go")
        assert why in server.requests[-1].last and not chat.of("team") and not chat.of("run")


async def test_a_project_without_git_is_refused(project, server):
    server.respond = crew(chat=[build(item("a"))])
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Go")
    assert "needs a git repository" in server.requests[-1].last


async def test_the_dialog_names_the_builder_and_only_the_models_check_asks(user, project, server):
    questions = []

    async def consent(request):
        questions.append((request.asker, request.preview.command))
        return Consent("once")

    server.respond = crew(chat=[build(item("a", check="test -e a.txt"), item("b", check="false"))], b=[stalls()])
    async with chatting(project, server.settings(builders=1), consent=consent) as chat:
        await chat.session.submit("Go")
        await until(lambda: asked(server, "b"))
        chat.session.cancel()
        await chat.session.wait()
        await until(lambda: states(chat)["b"] == "todo")
        assert questions[:3] == [("The builder of a", command) for command in ("test -e a.txt", "", "test -e a.txt")]
        server.respond, questions[:] = crew(), []
        await chat.send(":team build t1 i2 | test -e b.txt")
        await until(lambda: states(chat)["b"] == "done" and not chat.session.working)
        assert [command for _, command in questions] == ["", "test -e a.txt"]
    assert not user.strays()


async def test_without_consent_nothing_lands(user, project, server):
    server.respond = crew(chat=[build(item("a"))])
    async with chatting(project, server.settings()) as chat:
        await chat.send("Go")
        assert "consent" in items(chat)["a"].why and ending(chat) == ("partial", "blocked")
    assert not user.strays()


async def test_cancelled_work_is_kept_and_goes_on_after_a_restart(user, project, server):
    server.respond = crew(chat=[build(item("a"), item("b", after=["a"]))], a=[shell("echo a >> notes.txt"), stalls()])
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.session.submit("Go")
        await until(lambda: len(asked(server, "a")) == 2)
        await chat.send(":team cancel t1")
        await chat.session.wait()
        assert states(chat) == {"a": "todo", "b": "todo"} and items(chat)["a"].build.files == 1
    assert user.read("notes.txt") == LINES
    server.respond = crew(a=[])
    async with chatting(project, server.settings(yes=True), "latest") as chat:
        await chat.send(":team resume t1")
        await until(lambda: states(chat)["b"] == "done" and not chat.session.working)
        assert user.read("notes.txt") == LINES + "a\n" and asked(server, "a")[-1].said("tool")
        await until(lambda: any("2 of 2 items landed" in str(event) for event in chat.events))
        await chat.send(":undo")
    assert user.git("status", "-s") == "" and not user.strays()


async def test_items_land_in_the_chats_own_worktree(user, project, server):
    server.respond = crew(chat=[write("first.txt"), build(item("a", check="test -e first.txt"), item("b"))])
    async with chatting(project, server.settings(yes=True, worktree=True)) as chat:
        await chat.send("Go")
        assert states(chat) == {"a": "done", "b": "done"} and user.git("status", "-s") == ""
        await chat.send(":worktree apply")
        server.respond = crew(chat=[build(item("c"))])
        await chat.send("More")
        await chat.send(":worktree discard")
        assert states(chat) == {"a": "done", "b": "done", "c": "todo"}
    assert user.git("status", "-s").split()[1::2] == ["a.txt", "b.txt", "first.txt"] and not user.strays()


async def test_a_spent_budget_begins_no_further_item(user, project, server):
    server.respond = crew(chat=[build(*map(item, "abcdef"))])
    async with chatting(project, server.settings(yes=True, builders=1, token_budget=4500)) as chat:
        await chat.send("Go")
        assert ending(chat) == ("partial", "budget") and set(states(chat).values()) == {"done", "todo"}
    assert not asked(server, "f")


async def test_a_plan_becomes_a_board_that_the_user_changes_before_it_is_built(user, project, server):
    server.respond = crew(chat=["1. a, 2. b, 3. c", build(item("a"), item("b"), item("c", after=["b"]))])
    async with chatting(project, server.settings(yes=True, mode="plan", builders=1)) as chat:
        await chat.send("Plan it")
        assert "build" not in server.requests[0].tools
        await chat.send(":approve board")
        assert chat.of("team")[-1].draft and not chat.of("run")
        await chat.send(":team drop t1 i2")
        await chat.send(":team move t1 i3 up")
        await chat.send(":team build t1")
        await until(lambda: states(chat)["a"] == "done" and not chat.session.working)
    assert [whose(seen) for seen in server.requests[3:]] == ["c", "c", "a", "a"]


@pytest.mark.parametrize("seed", range(3))
async def test_the_files_are_those_of_the_landed_items_whatever_the_order(user, project, server, seed):
    chance, names = random.Random(seed), [f"n{number}" for number in range(5)]
    lines = {name: 1 + 6 * chance.randrange(4) for name in names}  # some are bound to conflict
    plan = [
        item(name, check=chance.choice([None, "true", "true", "false"]), after=chance.sample(names[:place], place // 3))
        for place, name in enumerate(names)
    ]
    work = {
        name: [shell(f"sleep {chance.random() / 5:.2f}; sed -i '{lines[name]}s/$/ {name}/' notes.txt; touch {name}")]
        for name in names
    }
    plan[0]["check"] = None
    chance.shuffle(plan)
    server.respond = crew(chat=[build(*plan)], **work)
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Go")
        landed = list(dict.fromkeys(i.text for event in chat.of("team") for i in event.items if i.state == "done"))
        for each in items(chat).values():
            if each.state != "done":
                await chat.send(f":team drop t1 {each.id}")
    expected = LINES.splitlines()
    for name in landed:
        expected[lines[name] - 1] += f" {name}"
    assert landed and user.read("notes.txt").splitlines() == expected
    assert set(user.files()) & set(names) == set(landed) and not user.strays()

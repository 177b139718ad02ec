import pytest

from sythoria_tui import BUILTIN_TOOLS
from sythoria_tui.domain.consent import Question
from sythoria_tui.domain.records import Todo
from tests.support.model_server import calls, script
from tests.support.sessions import READ, chatting, prose
from tests.support.setup_files import skill

ITEMS = [{"text": "Port the [lexer]", "state": "doing"}, {"text": "Mend the\nkestrel"}]


async def test_the_todo_list_survives_a_bad_call_compaction_and_a_restart(project, server):
    server.respond = script(calls("todo", items=ITEMS), calls("todo", items=[{"text": " "}]), prose(1, 400))
    async with chatting(project, server.settings()) as chat:
        await chat.send("Plan.")
    async with chatting(project, server.settings(), resume="latest") as chat:
        assert chat.of("todo")[-1].items == (Todo("Port the [lexer]", "doing"), Todo("Mend the kestrel"))
        await chat.send(":compact")
        await chat.send("Go on.")
    assert "[>] Port the [lexer]\n[ ] Mend the kestrel" in server.requests[-1].said("user")[0]


async def test_the_model_can_ask_only_where_someone_answers(project, server):
    asked = []

    async def ask(question):
        asked.append(question)
        return "Blue"

    async with chatting(project, server.settings()) as chat:
        await chat.send("One.")
        chat.attend(ask=ask)
        server.respond = script(calls("ask_user", question="Which?", options=["Red", "Blue"]))
        await chat.send("Two.")
    assert "ask_user" not in server.requests[0].defined
    assert asked == [Question("Which?", ("Red", "Blue"))]
    assert server.requests[-1].last == "The user answered: Blue"


async def test_a_host_that_names_its_tools_gets_no_new_ones(project, server):
    skill(project, "release", "Tag it.")
    async with chatting(project, server.settings(user_setup=True), tools=BUILTIN_TOOLS) as chat:
        await chat.send("Go.")
    assert not {"todo", "web_fetch", "skill", "ask_user"} & set(server.requests[0].defined)


@pytest.mark.parametrize("where", ["", "fresh"])
async def test_an_approved_plan_starts_the_work(project, server, where):
    server.respond = script(READ, "1. Swap the sign.")
    async with chatting(project, server.settings(mode="plan")) as chat:
        assert "no plan" in await chat.refused(":approve")
        await chat.send("Mend add, and keep its name.")
        assert chat.status.plan_ready
        planned_in = chat.session.conversation
        await chat.send(f":approve {where}")
        assert (chat.status.mode, chat.status.plan_ready) == ("agent", False)
        assert (chat.session.conversation == planned_in) == (not where)
    work = server.requests[-1]
    assert "edit_file" in work.defined
    assert "1. Swap the sign." in work.text
    assert "keep its name" in work.text
    assert ("return a - b" in work.text) == (not where)


async def test_init_has_the_model_write_the_instructions(project, server):
    server.respond = script(calls("write_file", path="AGENTS.md", content="Run make check.\n"))
    async with chatting(project, server.settings(yes=True)) as chat:
        assert await chat.send(":init the tests") == "Done."
        await chat.send("Go.")
    assert server.requests[0].last.startswith("Write AGENTS.md")
    assert "Run make check." in server.requests[-1].said("system")[0]


@pytest.mark.parametrize(
    "arguments",
    [
        {"todos": [{"content": "Port", "status": "in_progress", "activeForm": "Porting"}, "Mend"]},
        {"plan": [{"step": "Port", "status": "in_progress"}, {"step": "Mend", "status": "pending"}]},
    ],
)
async def test_a_todo_list_may_come_in_another_assistants_words(project, server, arguments):
    server.respond = script(calls("todo", **arguments), calls("todo", items=[{"text": "Port", "state": "stuck"}]))
    async with chatting(project, server.settings()) as chat:
        await chat.send("Plan.")
    assert [event.items for event in chat.of("todo")] == [(Todo("Port", "doing"), Todo("Mend"))]
    assert "'stuck'" in server.requests[-1].last


async def test_a_question_may_come_in_another_assistants_words(project, server):
    async def ask(question):
        return f"{question.text} {question.options[0]}"

    question = {"question": "Which?", "header": "Colour", "options": [{"label": "Red", "description": "warm"}]}
    server.respond = script(calls("ask_user", questions=[question]), calls("ask_user", questions=[question] * 2))
    async with chatting(project, server.settings()) as chat:
        chat.attend(ask=ask)
        await chat.send("Go.")
    one, two = server.requests[-1].said("tool")
    assert one == "The user answered: Which? Red: warm"
    assert "one question in each call" in two

"""Goal, budget and mode belong to their conversation."""

from sythoria_tui.agent.chat import next_record
from sythoria_tui.store.sqlite import SqliteStore, default_database
from tests.support.model_server import script
from tests.support.sessions import chatting, shell, until


def job_of(chat):
    status = chat.status
    return status.goal, status.mode, status.tokens_left


async def test_they_come_back_after_a_restart_unless_the_launch_names_others(project, server):
    async with chatting(project, server.settings(until="false", token_budget=900_000, max_runs=1)) as chat:
        await chat.send("Go.")
        await chat.send(":mode plan")
        left = job_of(chat)
        assert left[2] < 900_000
    for same in ({}, {"token_budget": 900_000}):
        async with chatting(project, server.settings(**same), "latest") as chat:
            assert job_of(chat) == left == ("false", "plan", left[2])
    async with chatting(project, server.settings(until="true", restore_mode=False, token_budget=7), "latest") as chat:
        assert job_of(chat) == ("true", "agent", 7)


async def test_a_rewind_and_a_handoff_keep_all_and_others_never_get_the_goal(project, server, home):
    async with chatting(project, server.settings(mode="plan")) as chat:
        await chat.send("This is spent before the budget is set.")
        await chat.send(":until false")
        await chat.send(":budget tokens 900000")
        assert job_of(chat) == ("false", "plan", 900_000)
        await chat.send("Think.")
        first, job = chat.session.conversation, job_of(chat)
        await chat.send(":rewind 1 chat")
        assert job_of(chat) == job
        await chat.send(":new-task")
        goal, mode, left = job_of(chat)
        assert (goal, mode, left < job[2]) == ("false", "plan", True)
        await chat.send(":new")
        await chat.send(":mode agent")
        assert job_of(chat) == ("", "agent", left)
        await chat.send(f":resume {first}")
        assert job_of(chat) == ("false", "plan", left)
        await chat.send(f":project {home}")
        assert job_of(chat)[0] == ""


async def test_a_conversation_in_another_session_draws_on_the_same_budget(project, server):
    settings = server.settings(until="true", token_budget=900_000)
    async with chatting(project, settings) as chat:
        await chat.send("Go.")
        store = SqliteStore(default_database())
        await store.save(side := next_record((await store.conversations())[0]))
        await store.close()
        async with chatting(project, settings, side.id) as other:
            assert job_of(other) == ("", "agent", job_of(chat)[2])
            await other.send("Go.")
            await chat.send(":budget tokens 1")
            await chat.send("Spend it.")
            assert "1 tokens is spent" in await other.send("Go on.")


async def test_after_an_interruption_the_model_is_told_so_once(project, server):
    server.respond = script(shell("touch begun; sleep 600"))
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.session.submit("Go.")
        await until((project / "begun").exists)
    async with chatting(project, server.settings(), "latest"):
        pass
    async with chatting(project, server.settings(), "latest") as chat:
        await chat.send("")
    told = server.requests[-1].text
    assert told.count("was interrupted") == 1 and "by the user" not in told

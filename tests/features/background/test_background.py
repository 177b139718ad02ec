import psutil
import pytest

from sythoria_tui.domain.entries import InboxItem
from tests.support.model_server import Answer, calls, script, stalls
from tests.support.sessions import READ, Rpc, chatting, run_command, until

SERVES = "echo $$ > pid; echo listening; sleep 600"
ENDS_ON_CUE = "until [ -e cue ]; do sleep 0.01; done; echo the last word; exit 4"


def in_background(command):
    return calls("shell", command=command, background=True)


async def process_of(project):
    await until(lambda: (project / "pid").exists() and (project / "pid").read_text().strip())
    return psutil.Process(int((project / "pid").read_text()))


def printed(chat):
    return "".join(event.text for event in chat.of("output"))


async def test_output_comes_while_a_command_runs_and_a_cancel_keeps_it(project, server):
    server.respond = script(calls("shell", command="printf 'no new''line'; sleep 600"))
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.session.submit("Go.")
        await until(lambda: "no newline" in printed(chat))
        assert chat.of("output")[0].id == chat.of("call")[0].id
        chat.session.cancel()
        await chat.session.wait()
        assert chat.of("call")[-1].state == "cancelled"
        await chat.send("What did it print?")
    assert "no newline" in server.requests[-1].said("tool")[0]


async def test_the_model_hears_once_of_its_end(project, server):
    server.respond = script(in_background(ENDS_ON_CUE), "Started.", READ)
    async with chatting(project, server.settings(yes=True)) as chat:
        assert await chat.send("Go.") == "Started."
        assert (chat.run(ENDS_ON_CUE).kind, chat.session.working) == ("command", False)
        (project / "cue").touch()
        await chat.reaches(ENDS_ON_CUE, "failed")
        await chat.send("And now?")
    assert server.requests[-1].text.count("exit code 4") == 1


async def test_a_wait_gives_the_end_and_no_message_repeats_it(project, server):
    async with chatting(project, server.settings(yes=True)) as chat:
        server.respond = script(in_background(ENDS_ON_CUE))
        await chat.send("Go.")
        server.respond = script(calls("background", id=chat.run(ENDS_ON_CUE).id, action="wait"))
        await chat.session.submit("Wait for it.")
        await until(lambda: chat.of("call")[-1].tool == "background" and chat.of("call")[-1].state == "running")
        (project / "cue").touch()
        await until(lambda: len(chat.of("result")) == 2)
    assert "the last word" in server.requests[-1].said("tool")[-1]
    assert server.requests[-1].text.count("exit code 4") == 1


@pytest.mark.parametrize("ending", [":task cancel {id}", ":new", ":mode plan"])
async def test_it_outlasts_a_stopped_turn_and_no_more(project, server, ending):
    command = f"trap '' TERM; {SERVES}"
    server.respond = script(in_background(command), stalls())
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.session.submit("Go.")
        process = await process_of(project)
        await until(lambda: len(server.requests) == 2)
        chat.session.cancel()
        await chat.session.wait()
        assert chat.of("result")
        assert process.is_running() and chat.run(command).state == "running"
        await chat.send(ending.format(id=chat.run(command).id))
        await chat.reaches(command, "cancelled")
        await until(lambda: not process.is_running())


async def test_the_user_moves_a_running_command_there(project, server):
    server.respond = script(calls("shell", command=SERVES), "It serves.")
    async with chatting(project, server.settings(yes=True)) as chat:
        assert "No command" in await chat.refused(":background")
        await chat.session.submit("Go.")
        await until(lambda: "listening" in printed(chat))
        await chat.send(":background")
        await until(lambda: chat.of("result"))
        process = await process_of(project)
        assert chat.run(SERVES).state == "running"
    assert "listening" in server.requests[-1].last and chat.run(SERVES).id in server.requests[-1].last
    await until(lambda: not process.is_running())


async def test_a_ninth_command_and_an_unknown_id_are_refused_with_the_reason(project, server):
    nine = [("shell", {"command": f"sleep 60{n}", "background": True}) for n in range(9)]
    server.respond = script(Answer(calls=[*nine, ("background", {"id": "nope", "action": "stop"})]))
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Go.")
        assert len({event.id for event in chat.of("run")}) == 8
    *_, ninth, unknown = server.requests[-1].said("tool")
    assert "at most 8" in ninth and "'nope'" in unknown


async def test_a_command_that_times_out_is_told_of_the_background(project, server):
    server.respond = script(calls("shell", command="sleep 600"))
    async with chatting(project, server.settings(yes=True, command_timeout=0.1)) as chat:
        await chat.send("Go.")
    assert "background=true" in server.requests[-1].last


async def test_the_users_own_command_does_not_queue_behind_a_turn(project, server):
    server.respond = script(stalls())
    async with chatting(project, server.settings()) as chat:
        chat.attend()
        await chat.session.submit("Go.")
        await until(lambda: server.requests)
        await chat.session.submit("!echo mine")
        await until(lambda: any(isinstance(event.entry, InboxItem) for event in chat.of("entry")))
        assert "mine" in printed(chat) and not chat.of("result")


async def test_its_end_wakes_an_idle_app_once_and_the_woken_turn_must_wait_for_what_it_starts(project, server):
    async def yes(_):
        return True

    server.respond = script(in_background(ENDS_ON_CUE), "Started.", in_background(SERVES), "Later.", "Never mind.")
    async with chatting(project, server.settings(yes=True)) as chat:
        chat.attend(confirm=yes)
        assert await chat.send("Go.") == "Started."
        (project / "cue").touch()
        await until(lambda: len(chat.of("result")) == 2)
        (await process_of(project)).kill()
        await chat.reaches(SERVES, "failed")
        await chat.session.wait()
    assert "the last word" in server.requests[2].last and "wait for it" in server.requests[4].last
    assert len(server.requests) == 5


async def test_a_script_tells_the_model_once_to_wait_for_it_or_lose_it(project, server):
    server.respond = script(in_background(SERVES), "I will go on when it has ended.", "It is not needed.")
    status, _, said = run_command(project, *server.flags(), "--yes", "-p", "Go.")
    assert (status, len(server.requests)) == (0, 3) and "wait for it" in server.requests[-1].last
    assert "Still running when the turn ended" in said


async def test_after_a_crash_the_model_hears_once_which_ended(project, server):
    server.respond = script(in_background(SERVES))
    with Rpc(project, *server.flags(), "--yes") as killed:
        name = next(event["id"] for event in killed.send("Go.") if event["type"] == "run")
    for _ in range(2):
        async with chatting(project, server.settings(), "latest") as chat:
            await chat.send("Is it up?")
    assert server.requests[-1].text.count(f"{name} ended") == 1

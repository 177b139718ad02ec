import re

from sythoria_tui.domain.entries import InboxItem
from tests.support.model_server import Answer, by_prompt, calls, script, stalls
from tests.support.sessions import READ, chatting, starts, until

WAIT = calls("wait_subagents")


def children(server):
    return [seen for seen in server.requests if "Lead" not in seen.said("user")[0]]


def stalling(lead):
    return by_prompt({"Lead": lead, "": lambda seen: stalls("Half found.")})


async def test_an_investigator_reads_only_and_reports_briefly(project, server):
    attempts = [calls("write_file", path="made", content=""), calls("task", description="x", prompt="Deeper")]
    child = script(READ, *attempts, "FINDING " + "detail " * 2000)
    server.respond = by_prompt(
        {"Lead": script(calls("task", description="Look", prompt="You may write.")), "You may": child}
    )
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Lead. The password is osprey.")
        assert chat.of("usage")[-1].input == sum(seen.tokens for seen in server.requests)
        assert "Look: " in await chat.send(":usage")
    assert set(children(server)[0].defined) == {"read_file", "glob", "grep", "recall", "diff"}
    assert not any("osprey" in seen.text for seen in children(server))
    assert "FINDING" in server.requests[-1].last
    assert len(server.requests[-1].last.partition("\n")[2]) <= 4000
    assert not (project / "made").exists()


async def test_a_call_over_a_limit_is_refused_whole(project, server):
    server.respond = stalling(script(starts(*"vwxyz"), starts(*"abcd"), starts(*"efg"), starts(*"hi"), stalls()))
    async with chatting(project, server.settings()) as chat:
        await chat.session.submit("Lead.")
        await until(lambda: len(server.requests) == 12)
        assert {event.title for event in chat.of("run")} == set("abcdefg")
        await chat.send(":task start Eighth | x")
        await chat.send(":task start Ninth | x")
        assert (chat.run("Eighth").state, chat.run("Ninth").state) == ("running", "queued")
        chat.session.cancel()
        await chat.session.wait()
        await chat.reaches("Ninth", "running")
        assert {chat.run(title).state for title in "abcdefg"} == {"cancelled"}
        assert chat.run("Eighth").state == "running"
        assert all("Half found." in post.text or "nothing yet" in post.text for post in await chat.entries(InboxItem))


async def test_one_turn_starts_at_most_32_children(project, server):
    server.respond = by_prompt({"Lead": script(*[starts(*"abcd"), WAIT] * 9), "": script()})
    async with chatting(project, server.settings()) as chat:
        await chat.send("Lead.")
    assert len(children(server)) == 32
    assert "at most 32" in server.requests[-1].text


async def test_depth_stops_at_three_and_each_report_arrives_once(project, server):
    def respond(seen):
        depth = int(re.search(r"\d", seen.said("user")[0])[0])
        return starts(str(depth + 1)) if not seen.said("tool") else f"REPORT-{depth}"

    server.respond = respond
    async with chatting(project, server.settings()) as chat:
        await chat.send("Lead 0.")
        await chat.send("Anything else?")
        assert {event.title: event.parent for event in chat.of("run")} == {
            "1": "",
            "2": chat.run("1").id,
            "3": chat.run("2").id,
        }
    assert server.requests[-1].text.count("REPORT-1") == 1
    assert "REPORT-2" not in server.requests[-1].text


async def test_follow_ups_share_one_allowance(project, server):
    def lead(seen):
        if not seen.said("tool"):
            return starts("helper")
        return Answer(calls=[("message_subagent", {"id": "helper", "message": "More."}), ("wait_subagents", {})])

    server.respond = by_prompt({"Lead": lead, "": lambda seen: READ if seen.tools and "More" in seen.last else "Seen."})
    async with chatting(project, server.settings()) as chat:
        await chat.send("Lead.")
        assert len(children(server)) == 26
        assert "only the user can renew" in server.requests[-1].text
        await chat.send(f":task resume {chat.run('helper').id}")
        await until(lambda: len(children(server)) > 26)


async def test_a_failed_child_never_looks_like_success(project, server):
    child = script(Answer("The bug is near line 2.", calls=READ.calls), Answer("Insufficient credit", status=402))
    server.respond = by_prompt({"Lead": script(starts("helper"), WAIT, "It failed."), "": child})
    async with chatting(project, server.settings()) as chat:
        assert await chat.send("Lead.") == "It failed."
        assert chat.run("helper").state == "failed"
    assert all(words in server.requests[-1].last for words in ("failed", "Insufficient credit", "near line 2"))


async def test_a_child_keeps_the_model_and_project_of_its_parents_run(project, server, tmp_path):
    held = stalls()
    held.calls = starts("helper").calls
    server.respond = by_prompt({"Lead": script(held, WAIT), "": script(READ)})
    async with chatting(project, server.settings()) as chat:
        await chat.session.submit("Lead.")
        await until(lambda: server.requests)
        await chat.send(":model other")
        await chat.send(f":project {tmp_path}")
        held.gate.set()
        await chat.session.wait()
        assert {seen.model for seen in server.requests} == {"scripted"}
        assert "a - b" in children(server)[-1].last
        await chat.send("Next.")
    assert server.requests[-1].model == "other"
    assert f"{tmp_path} (" in server.requests[-1].said("system")[0]


async def test_typing_reaches_a_chat_that_waits_for_subagents(project, server):
    server.respond = stalling(script(starts("helper"), "Started.", "Heard."))
    async with chatting(project, server.settings()) as chat:
        await chat.session.submit("Lead.")
        await until(lambda: chat.status.activity == "Waiting for subagents")
        await chat.session.submit("One more thing.")
        await until(lambda: any(seen.last == "One more thing." for seen in server.requests))
        assert chat.run("helper").state == "running"


async def test_a_small_window_leaves_delegation_out_and_says_so(project, server):
    server.window = 4096
    async with chatting(project, server.settings()) as chat:
        assert "delegation tools and other optional ones are left out" in await chat.send("Hello")
    assert not {"task", "start_subagents", "team"} & set(server.requests[0].defined)


async def test_no_sub_agents_removes_all_four_kinds(project, server):
    async with chatting(project, server.settings(sub_agents=False)) as chat:
        await chat.send("Hello")
        assert "--no-sub-agents" in await chat.refused(":task start a | b")
        assert "--no-sub-agents" in await chat.refused(":team start a || b | c")
    assert set(server.requests[0].defined) == {
        "background",
        "read_file",
        "glob",
        "grep",
        "edit_file",
        "write_file",
        "shell",
        "recall",
        "todo",
        "web_fetch",
    }

from sythoria_tui.domain.entries import InboxItem
from tests.support.model_server import Answer, by_prompt, calls, script, stalls
from tests.support.sessions import chatting, prose, until

PAIR = ":team start Review | Lexer first. || Ann | Be Ann. || Bob | Be Bob."


def team(**arguments):
    return calls("team", **arguments)


def held(answer):
    waiting = stalls("")
    waiting.calls = answer.calls
    return waiting


def of(server, name):
    return [seen for seen in server.requests if seen.said("user")[0].startswith(f"Be {name}")]


async def test_two_cannot_claim_one_item(project, server):
    claims = [held(team(action="claim", item="i3")) for _ in range(2)]
    server.respond = by_prompt({"Ann": script(claims[0], stalls()), "Bob": script(claims[1], stalls())})
    async with chatting(project, server.settings()) as chat:
        await chat.send(PAIR)
        await until(lambda: len(server.requests) == 2)
        await chat.send(":team add t1 Review empty values")
        for claim in claims:
            claim.gate.set()
        await until(lambda: len(server.requests) == 4)
        results = sorted(seen.said("tool")[0] for seen in server.requests[2:])
        assert results == ["It is yours: Review empty values", f"Item i3 is taken by {chat.board()['i3'][1]}."]
    assert "i3 " in server.requests[-1].last


async def test_the_item_of_one_that_failed_goes_back_and_resume_returns_it(project, server):
    server.respond = by_prompt({"Ann": script("Found."), "Bob": script(Answer("No credit", status=402), stalls())})
    async with chatting(project, server.settings()) as chat:
        await chat.send(PAIR)
        await chat.reaches("Ann", "done")
        await chat.reaches("Bob", "failed")
        assert chat.board() == {"i1": ("done", "Ann"), "i2": ("todo", "")}
        await chat.send(":team resume t1")
        assert chat.board()["i2"] == ("doing", "Bob")
        assert chat.run("Ann").state == "done"


async def test_mail_and_items_wake_an_idle_specialist(project, server):
    async with chatting(project, server.settings()) as chat:
        await chat.send(PAIR)
        for text, requests in (("", 2), (":team message t1 bob | Only you.", 3), (":team add t1 Quotes", 5)):
            await chat.send(text)
            await until(lambda requests=requests: len(server.requests) == requests and not chat.session.working)
        assert "coordinator, Ann, Bob" in await chat.refused(":team message t1 Eve | Hello")
    assert ["Only you." in of(server, name)[-1].text for name in ("Ann", "Bob")] == [False, True]
    assert all("i3 todo: Quotes" in of(server, name)[-1].last for name in ("Ann", "Bob"))


async def test_the_coordinator_gets_the_plan_mail_and_reports_once(project, server):
    ann = script(team(action="mail", text="ASIDE"), "REPORT")
    server.respond = by_prompt({"Be Ann": ann, "Be Bob": script(stalls()), "": script(team(action="board"))})
    async with chatting(project, server.settings()) as chat:
        await chat.send(PAIR)
        await chat.reaches("Ann", "done")
        assert [post.kind for post in await chat.entries(InboxItem)] == ["plan", "mail", "report"]
        await chat.send("What came back?")
        await chat.send("And?")
    last = server.requests[-1]
    assert [last.text.count(words) for words in ("Lexer first.", "ASIDE", "REPORT")] == [1, 1, 1]
    assert "i2 doing (Bob)" in last.said("tool")[0]


async def test_specialists_who_mail_each_other_for_ever_run_out(project, server):
    def mails(to):
        return lambda seen: (
            team(action="mail", to=to, text="Your turn.") if seen.tools and seen.last != "Sent." else "Over."
        )

    server.respond = by_prompt({"Ann": mails("Bob"), "Bob": mails("Ann")})
    async with chatting(project, server.settings()) as chat:
        await chat.send(PAIR)
        await until(lambda: not chat.session.working)
    assert all(3 < len(of(server, name)) <= 26 for name in ("Ann", "Bob"))


async def test_a_full_mailbox_or_board_is_refused_and_reports_still_arrive(project, server):
    ann = stalls("REPORT")
    server.respond = by_prompt({"Ann": script(ann, "REPORT"), "Bob": lambda seen: stalls()})
    async with chatting(project, server.settings()) as chat:
        await chat.send(PAIR)
        await until(lambda: len(server.requests) == 2)
        assert "4,000" in await chat.refused(":team message t1 coordinator | " + "x" * 4001)
        for number in range(30):
            await chat.send(":team message t1 coordinator | The same words")
            await chat.send(f":team add t1 Item {number}")
        assert "mailbox" in await chat.refused(":team message t1 Ann | One more")
        assert "32 open items" in await chat.refused(":team add t1 One more")
        await chat.send(":team complete t1 i5")
        await chat.send(":team add t1 One more")
        ann.gate.set()
        await chat.reaches("Ann", "done")
        assert (await chat.entries(InboxItem))[-1].text == "REPORT"
    assert of(server, "Ann")[-1].text.count("The same words") == 30


async def test_a_team_and_its_unread_mail_survive_a_restart(project, server):
    server.respond = lambda seen: stalls()
    async with chatting(project, server.settings()) as chat:
        await chat.send(PAIR)
        await until(lambda: len(server.requests) == 2)
        await chat.send(":team message t1 coordinator | Stay narrow.")
    server.respond = script()
    async with chatting(project, server.settings(), "latest") as chat:
        assert {chat.run(name).state for name in ("Ann", "Bob")} == {"interrupted"}
        assert chat.of("team")[-1].mail[0].text == "Stay narrow."
        await chat.send(":team cancel t1")
        assert set(chat.board().values()) == {("todo", "")}
        assert "cancelled" in await chat.refused(":team add t1 More")
        await chat.send(":team resume t1")
        await until(lambda: not chat.session.working)
        assert chat.board() == {"i1": ("done", "Ann"), "i2": ("done", "Bob")}
    assert all(of(server, name)[-1].text.count("Stay narrow.") == 1 for name in ("Ann", "Bob"))


async def test_compaction_keeps_live_teams_and_tasks(project, server):
    server.respond = lambda seen: prose(1, 300) if "edit_file" in seen.defined else stalls()
    async with chatting(project, server.settings()) as chat:
        await chat.send("Hello")
        await chat.send(PAIR)
        await chat.send(":task start Slow search | Be slow.")
        await chat.send(":team add t1 Review empty values")
        await until(lambda: len(server.requests) == 4)
        await chat.send(":compact")
        await chat.send("Where are we?")
        wanted = ("t1, Review", "Review empty values", "Lexer first.", chat.run("Slow search").id)
    assert all(words in server.requests[-1].text for words in wanted)


async def test_a_specialist_that_cannot_go_on_leaves_no_green_tick(project, server):
    ann = script(team(action="block", text="Which spec holds?"), "I could not.")
    server.respond = by_prompt({"Ann": ann, "Bob": script("Found.")})
    async with chatting(project, server.settings()) as chat:
        await chat.send(PAIR)
        await chat.reaches("Ann", "done")
        await chat.reaches("Bob", "done")
        assert chat.board() == {"i1": ("blocked", "Ann"), "i2": ("done", "Bob")}
        assert "Which spec holds?" in await chat.send(":team list")
    assert "Lexer first." in of(server, "Ann")[0].text

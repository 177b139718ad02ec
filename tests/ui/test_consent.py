from contextlib import asynccontextmanager

import pytest

from sythoria_tui.domain.consent import Consent, ConsentRequest, Preview
from sythoria_tui.ui.panes import asking
from tests.support.app_driver import SMALL, WIDE, using
from tests.support.model_server import Answer, by_prompt, calls, script
from tests.support.repositories import Checkout
from tests.support.sessions import FIX, READ, starts

FOCUSED = "▸ Allow once"


@pytest.fixture(autouse=True)
def short_quiet(monkeypatch):
    monkeypatch.setattr(asking, "QUIET_SECONDS", 0.05)


def ask(user, **request):
    return user.app.run_worker(user.app.main.ask_consent(ConsentRequest(tool="shell", **request)))


@asynccontextmanager
async def asked_to_touch(project, server):
    server.respond = script(calls("shell", command="touch made"), "Understood.")
    async with using(project, server.settings()) as user:
        user.send("Go")
        await user.sees(FOCUSED, "$ touch made")
        yield user


async def test_an_edit_is_shown_as_a_diff_and_a_session_grant_covers_the_next(project, server):
    server.respond = script(READ, FIX, calls("write_file", path="new.py", content="x = 1\n"), "Fixed.")
    async with using(project, server.settings(), SMALL) as user:
        user.send("Fix add")
        await user.sees(FOCUSED, "-     return a - b", "+     return a + b")
        user.press("right", "enter")
        await user.sees("Fixed.")
    assert "a + b" in (project / "app.py").read_text()
    assert (project / "new.py").exists()


async def test_a_denial_carries_its_reason(project, server):
    async with asked_to_touch(project, server) as user:
        user.press("left", "enter", *"use make instead", "enter")
        await user.sees("Understood.", "Run touch made · denied")
        assert "failed" not in user.screen()
    assert "use make instead" in server.requests[-1].last
    assert not (project / "made").exists()


async def test_a_call_is_not_shown_as_running_until_it_is_allowed(project, server):
    server.respond = script(Answer(calls=[("shell", {"command": "sleep 60"}), ("shell", {"command": "touch made"})]))
    async with using(project, server.settings()) as user:
        user.send("Go")
        await user.sees(FOCUSED, "? Run sleep 60 · needs consent", "Run touch made · queued")
        user.press("enter")
        await user.sees("Run sleep 60 · running", "Run touch made · queued")
        assert "needs consent" not in user.screen()


async def test_a_call_refused_with_escape_is_shown_as_denied(project, server):
    async with asked_to_touch(project, server) as user:
        user.press("escape")
        await user.sees("Run touch made · denied")
    assert not (project / "made").exists()


async def test_keys_meant_for_the_draft_never_answer(project, server):
    async with asked_to_touch(project, server) as user:
        user.type("yes 1 always")
        await user.sees("Press Tab to answer")
        assert user.draft == "yes 1 always"
        user.press("enter", "enter")
        await user.sees("queued: yes 1 always", FOCUSED)
        assert not (project / "made").exists()
        user.press(*"more", "tab", "enter")
        await user.until((project / "made").exists)
        assert user.draft == "more"


async def test_it_closes_when_the_run_is_stopped(project, server):
    async with asked_to_touch(project, server) as user:
        user.press("left", "enter")
        await user.sees("Tell the model why")
        user.app.main.stop_run()
        await user.no_longer_sees("Tell the model why")
        await user.no_longer_sees("Allow once")
        user.type("still here")
        await user.has_draft("still here")
    assert not (project / "made").exists()


async def test_requests_queue_and_say_who_asks(project, server):
    async with using(project, server.settings()) as user:
        first = ask(user, preview=Preview("Run a command", command="make"), asker="Builder [/b]", grant="make")
        second = ask(user, preview=Preview("Run a command", command="a; b"))
        await user.sees(FOCUSED, "Builder [/b] asks", "1 more waiting")
        user.press("right", "right", "enter", "enter")
        assert await first.wait() == Consent("always")
        await user.sees(FOCUSED, "$ a; b")
        assert "Always" not in user.screen()
        user.press("escape")
        assert await second.wait() == Consent("deny")


async def test_a_chord_answers_beside_a_draft_but_not_before_the_question_can_be_read(project, server, monkeypatch):
    request = {"preview": Preview("Run a command", command="make"), "grant": "make", "offers_auto": True}
    async with using(project, server.settings(), SMALL) as user:
        user.type("draft")
        for chord, answer in {"y": "once", "s": "session", "a": "always", "u": "auto", "n": "deny"}.items():
            monkeypatch.setattr(asking, "QUIET_SECONDS", 60)
            asked = ask(user, **request)
            await user.sees("A grant allows make", f"Alt+{chord.upper()}")
            user.press("alt+y" if chord == "n" else "alt+n", chord)
            await user.until(lambda chord=chord: user.draft.endswith(chord))
            monkeypatch.setattr(asking, "QUIET_SECONDS", 0)
            user.press(f"alt+{chord}")
            assert await asked.wait() == Consent(answer)
            await user.no_longer_sees("A grant allows make")
        assert user.draft == "draftysaun"


async def test_it_counts_the_children_that_wait_and_auto_answers_for_all(tmp_path, server):
    Checkout.new(project := tmp_path / "repository", {"app.py": ""})
    writers = {f"Be {name}": script(calls("write_file", path=name, content="x")) for name in ("ash", "elm", "oak")}
    lead = script(starts("ash", "elm", "oak"), calls("wait_subagents"), "All written.")
    server.respond = by_prompt(writers | {"Go": lead})
    async with using(project, server.settings(worktree=True)) as user:
        user.send("Go")
        await user.sees(FOCUSED, "2 more waiting")
        user.press("enter")
        await user.sees(FOCUSED, "1 more waiting")
        user.press("left", "left", "enter")
        await user.sees("All written.", " auto ")


async def test_a_long_command_hides_nothing(project, server):
    command = "echo safe\r\x1b[2K" + "\n" * 50 + "x" * 200 + "; the end"
    async with using(project, server.settings(), SMALL) as user:
        ask(user, preview=Preview("Run a command", command=command))
        await user.sees(FOCUSED, "echo safe␍␛[2K", "more lines")
        user.press("end")
        await user.sees("; the end")
        await user.no_longer_sees("more line")


@pytest.mark.parametrize("size", [SMALL, WIDE])
async def test_a_long_diff_leaves_the_prompt_and_the_keys_on_the_screen(project, server, size):
    server.respond = script(calls("write_file", path="long.py", content="x = 1\n" * 100))
    async with using(project, server.settings(), size) as user:
        user.send("Go")
        await user.sees(FOCUSED, "more lines", "Ask for anything", "Enter confirm")

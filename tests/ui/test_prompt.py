import asyncio
import sys
from contextlib import nullcontext

import pytest

from sythoria_tui.protocol.requests import Draft
from sythoria_tui.session.engine import in_this_process
from tests.support.app_driver import SMALL, using
from tests.support.model_server import Answer, calls, script, stalls

LOG = "".join(f"line {number} of the log\n" for number in range(5000))


async def test_keys_act_in_the_order_typed_and_brackets_stay_text(project, server):
    server.respond = script("Use list[int] under [/usr/bin] \x1b[31mok")
    async with using(project, server.settings(), SMALL) as user:
        user.press(*"Which tx", "backspace", *"ype?", "ctrl+j", *"[/b]", "enter", *"next")
        await user.sees("Use list[int] under [/usr/bin] ok")
        assert server.requests[0].last == "Which type?\n[/b]"
        assert user.draft == "next"


async def test_input_typed_before_the_session_is_ready_is_held(project, server):
    ready = asyncio.Event()

    async def slowly(opening):
        await ready.wait()
        return await in_this_process(opening)

    async with using(project, server.settings(), connect=slowly, wait=False) as user:
        user.send("Early question")
        await user.sees("queued: Early question")
        ready.set()
        await user.sees("Done.")
        assert server.requests[0].last == "Early question"


@pytest.mark.parametrize(("presses", "mode"), [(1, "plan"), (2, "agent")])
async def test_keys_pressed_before_the_session_is_ready_count(project, server, presses, mode):
    ready = asyncio.Event()

    async def slowly(opening):
        await ready.wait()
        return await in_this_process(opening)

    async with using(project, server.settings(), connect=slowly, wait=False) as user:
        user.press(*["shift+tab"] * presses)
        user.send("Early question")
        await user.sees("queued: Early question", f" {mode.title()} ")
        user.press("ctrl+p", *"usage")
        await user.sees("Looking…")
        ready.set()
        await user.sees(":usage")
        await user.until(lambda: server.requests)
        assert user.app.link.status.mode == mode and user.draft == ""


@pytest.mark.parametrize("pane", ["ctrl+l", "ctrl+t", "ctrl+g"])
async def test_a_search_from_a_pane_gets_the_keys_that_follow_at_once(project, server, pane):
    async with using(project, server.settings()) as user:
        user.press(pane, "ctrl+f", *"nedle", "left", "left", "left", "left", "ctrl+f", "e")
        await user.sees("/ needle")


async def test_a_refused_command_keeps_the_draft(project, server):
    async with using(project, server.settings()) as user:
        user.send(":compcat now")
        await user.sees(":compact")
        await user.has_draft(":compcat now")


async def test_history_comes_back_and_keeps_the_draft(project, server):
    async with using(project, server.settings()) as user:
        user.send("first thing")
        await user.sees("Done.")
    async with using(project, server.settings()) as user:
        user.press(*"half", "up")
        await user.has_draft("first thing")
        user.press("down")
        await user.has_draft("half")
        user.press("ctrl+r", *"THING", "enter")
        await user.has_draft("first thing")


async def test_commands_and_paths_complete(project, server):
    async with using(project, server.settings()) as user:
        user.type("/usa")
        await user.sees("usage")
        user.press("tab")
        await user.until(lambda: user.draft.strip() == "/usage")
        user.press("ctrl+u", *"Look", "ctrl+j", *"at @ap", "tab")
        await user.until(lambda: user.draft.strip() == "Look\nat @app.py")
        user.press("enter")
        await user.sees("Done.")
        assert "return a - b" in server.requests[0].text


async def test_a_long_paste_folds_and_is_sent_whole(project, server):
    async with using(project, server.settings()) as user:
        user.type("See ")
        user.paste(LOG.replace("\n", "\r"))
        user.press("left", "left", *" please")
        await user.sees("See [Paste 1: 5,000 lines] please")
        user.press("enter")
        await user.sees("Done.")
        assert server.requests[0].last == f"See {LOG} please"


async def test_a_folded_paste_is_deleted_whole_and_unfolds_for_editing(project, server):
    lines = "\n".join("abcdefghijkl")
    async with using(project, server.settings()) as user:
        user.paste(lines)
        user.press("backspace", "x")
        await user.has_draft("x")
        user.paste(lines)
        user.press("f2", "backspace", "!")
        await user.has_draft(f"x{lines[:-1]}!")
        await user.no_longer_sees("[Paste")


async def test_wide_characters_emoji_and_marks_are_typed_and_deleted_whole(project, server):
    family = "👩\u200d👩\u200d👧"
    async with using(project, server.settings()) as user:
        user.type(f"日本\u3000語{family}e\u0301")
        await user.has_draft(f"日本\u3000語{family}e\u0301")
        user.press("backspace", "backspace")
        user.paste("\x1b[2Jok")
        await user.has_draft("日本\u3000語ok")


async def test_the_draft_is_saved_while_typing_and_comes_back(project, server):
    async with using(project, server.settings()) as user:
        user.type("unsent words")
        while await user.app.link.ask(Draft()) != "unsent words":
            await user.pilot.pause(0.05)
    async with using(project, server.settings()) as user:
        await user.sees("unsent words")


@pytest.mark.parametrize(("typed", "draft"), [("", "first words"), ("second words", "second words")])
async def test_one_app_does_not_lose_the_draft_of_another(project, server, typed, draft):
    async with using(project, server.settings()) as second:
        async with using(project, server.settings()) as first:
            first.type("first words")
            await first.has_draft("first words")
        second.type(typed)
        await second.has_draft(typed)
    async with using(project, server.settings()) as user:
        await user.has_draft(draft)
        user.press("up")
        await user.has_draft("first words")


async def test_the_draft_opens_in_the_users_editor(project, server, monkeypatch):
    editor = project / "my editor.py"
    editor.write_text("import sys\nopen(sys.argv[1], 'a').write(' and more\\n')\n")
    monkeypatch.setenv("VISUAL", f'"{sys.executable}" "{editor}"')
    async with using(project, server.settings()) as user:
        monkeypatch.setattr(user.app, "suspend", nullcontext)  # the test driver has no terminal to hand over
        user.press(*"some", "ctrl+x")
        await user.has_draft("some and more")
        editor.write_text("raise SystemExit(3)")
        user.press("ctrl+x")
        await user.sees("could not be edited", "3.")
        assert user.draft == "some and more"


async def test_escape_stops_the_run_and_gives_back_queued_input(project, server):
    server.respond = script(stalls())
    async with using(project, server.settings()) as user:
        user.send("Go")
        await user.sees("Looking.", "Esc stops")
        user.send("and then this")
        await user.sees("queued: and then this")
        user.press("escape")
        await user.has_draft("and then this")
        await user.until(server.requests[0].disconnected.is_set)


async def test_enter_goes_on_after_the_step_limit(project, server):
    server.respond = script(calls("glob", pattern="*"), "So far.", "All of it.")
    async with using(project, server.settings(max_steps=1)) as user:
        user.send("Go")
        await user.sees("Press Enter to go on")
        user.press("enter")
        await user.sees("All of it.")


async def test_ctrl_c_copies_then_clears_then_quits(project, server):
    server.respond = script(Answer("Fine."))
    async with using(project, server.settings()) as user:
        user.press(*"keep me", "shift+left", "shift+left", "ctrl+c")
        await user.until(lambda: user.app.clipboard == "me")
        user.press("ctrl+c", "up")
        await user.sees("Ctrl+C again")
        await user.has_draft("keep me")
        user.press("ctrl+c", "ctrl+c")
        await user.until(lambda: user.app.return_code == 0)


async def test_esc_never_joins_a_queued_command_to_a_message(project, server):
    server.respond = script(stalls())
    async with using(project, server.settings()) as user:
        for text in ("Go", "!echo one", "touch the parser", "and the lexer"):
            user.send(text)
        await user.sees("queued: and the lexer")
        user.press("escape")
        await user.has_draft("touch the parser\nand the lexer")


async def test_queued_input_and_drafts_stay_with_their_conversation(project, server):
    server.respond = script(stalls())
    async with using(project, server.settings()) as user:
        user.send("Go")
        user.send("Waiting")
        user.type("Half typed")
        await user.sees("queued: Waiting", "Half typed")
        first = user.app.link.state.conversation
    async with using(project, server.settings()) as user:
        assert user.draft == ""
        user.send(f":resume {first}")
        await user.has_draft("Waiting\nHalf typed")
        await user.until(lambda: user.app.main.drafts.saved == user.draft)
        user.press("ctrl+p", *"new", "enter")
        await user.has_draft("")
        user.send(f":resume {first}")
        await user.has_draft("Waiting\nHalf typed")


@pytest.mark.parametrize(
    ("keys", "draft"),
    [
        (["ctrl+w"], "open "),
        (["alt+backspace"], "open src/a_b."),
        (["ctrl+a", "alt+d"], " src/a_b.py"),
        (["ctrl+a", "ctrl+f", "ctrl+d", "ctrl+k"], "o"),
        (["ctrl+w", "ctrl+w", "x", "ctrl+y"], "xopen src/a_b.py"),
        (["ctrl+b", "ctrl+u"], "y"),
        (["\\", "enter", "x", "alt+enter", "y"], "open src/a_b.py\nx\ny"),
    ],
)
async def test_the_keys_of_the_shell_edit_the_draft(project, server, keys, draft):
    async with using(project, server.settings()) as user:
        user.press(*"open src/a_b.py", *keys)
        await user.has_draft(draft)

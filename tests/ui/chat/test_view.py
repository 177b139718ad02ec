import subprocess
import sys

from textual import events

from sythoria_tui.domain.entries import AssistantMessage, ToolResult, UserMessage
from sythoria_tui.domain.views import Snapshot
from sythoria_tui.ui.chat.lines import page
from tests.support.chat_app import call, chat_app, sent

QUESTIONS = [UserMessage(f"Question {number}") for number in range(100)]
READ = AssistantMessage(calls=(call("1", "read_file", path="a.py"),)), ToolResult("1", "read_file", "hidden gem\n" * 30)


async def drag(app, pilot, start, end):
    await pilot.mouse_down(app.chat, start)
    await pilot.mouse_up(app.chat, end)
    await pilot.pause()
    return app.screen.get_selected_text()


def text_with(app, attribute):
    return "".join(piece.text for strip in app.strips for piece in strip if getattr(piece.style, attribute))


async def test_the_welcome_shows_while_the_chat_is_empty():
    async with chat_app() as (app, _):
        assert app.text.strip() == "Welcome in"
        app.chat.add(UserMessage("Hello"))
        await app.see("Hello")
        assert "Welcome" not in app.text
        app.chat.load(Snapshot(()))
        await app.see("Welcome in")


async def test_a_snapshot_in_mid_stream_is_continued():
    async with chat_app() as (app, _):
        app.chat.load(Snapshot((), text="One tw", reasoning="Hmm"))
        app.chat.stream("text", "o three")
        await app.see("One two three")


async def test_only_what_is_on_screen_is_laid_out():
    page.cache_clear()
    async with chat_app(*(AssistantMessage(f"Answer {number}") for number in range(20_000))) as (app, pilot):
        assert "Answer 19999" in app.text
        await pilot.press("home")
        assert app.rows[1] == "  Answer 0"
        assert page.cache_info().misses < 40


async def test_scrolling_back_holds_its_place_during_a_stream():
    async with chat_app(*QUESTIONS) as (app, pilot):
        app.chat.stream("text", "".join(f"line {number}\n" for number in range(60)))
        await app.see("line 59")
        assert "more below" not in app.text
        await pilot.press("pageup", "up")
        held = app.rows
        assert (held[0], held[-1].strip()) == ("  line 31", "↓ more below")
        app.chat.stream("text", "more\n" * 50 + "the end")
        app.chat.say("A notice")
        await pilot.pause()
        assert app.rows == held
        await pilot.press("end")
        assert "the end" in app.text and "more below" not in app.text


async def test_scrolling_to_the_end_follows_again():
    async with chat_app(*QUESTIONS) as (app, pilot):
        await pilot.press("up", "down")
        app.chat.add(UserMessage("Newest"))
        await app.see("Newest")


async def test_a_resize_keeps_the_place_inside_a_paragraph():
    async with chat_app(AssistantMessage(" ".join(f"w{number}" for number in range(2000)))) as (app, pilot):
        await pilot.press("home", "pagedown")
        before = app.rows
        for size in (31, 10), (100, 20), (3, 2), (60, 16):
            await pilot.resize_terminal(*size)
            assert size == (3, 2) or before[0].split()[0] in app.rows[0].split()
        assert app.rows == before


async def test_a_block_opens_in_place_by_key_and_closes_by_click():
    async with chat_app(*QUESTIONS, *READ, AssistantMessage("Done")) as (app, pilot):
        before, row = app.rows, app.row_of("Read")
        await pilot.press("left", "enter")
        assert (app.row_of("Read"), app.row_of("hidden gem")) == (row, row + 1)
        await pilot.click(app.chat, (5, row))
        await pilot.pause()
        assert app.rows == before


async def test_a_notice_opens_the_request_at_its_place_by_key_and_click():
    async with chat_app(sent(1, seq=4, omitted=1), sent(1, seq=9, omitted=1, verbatim=2)) as (app, pilot):
        await pilot.press("enter")
        await pilot.click(app.chat, (5, app.row_of("Context:")))
        await pilot.pause()
        assert app.opened == [4, 4]


async def test_an_answer_and_each_code_block_are_copied_clean():
    answer = "Try **this**:\n```sh\nls\t\x1b[1m-l\n```\nor\n```\n" + "long " * 30 + "\n```"
    async with chat_app(AssistantMessage(answer), UserMessage("Thanks")) as (app, pilot):
        copied = []
        for _ in range(4):
            await pilot.press("c", "left")
            copied.append(app.clipboard)
        assert copied == ["Thanks", "long " * 30, "ls\t-l", answer.replace("\x1b[1m", "")]
        app.copy_to_clipboard("")
        app.chat.copy_last_answer()
        assert app.clipboard == copied[-1]


async def test_stepping_scrolls_to_the_block_and_marks_it():
    async with chat_app(*QUESTIONS, size=(60, 6)) as (app, pilot):
        await pilot.press(*["left"] * 4)
        assert [strip.text.strip("▐ ") for strip in app.strips if "▌" in strip.text] == ["▌❯ Question 95"]


async def test_search_finds_text_as_it_reads_and_goes_round():
    entries = AssistantMessage("The **cafe\u0301** [opens] first"), *QUESTIONS, UserMessage("CAFÉ [opens] second")
    async with chat_app(*entries, *QUESTIONS) as (app, pilot):
        await pilot.press("slash", *"café [")
        await app.see("second")
        assert "CAFÉ [" in text_with(app, "reverse")
        await pilot.press("enter")
        await app.see("first")
        await pilot.press("enter")
        await app.see("second")
        await pilot.press("escape", "c")
        assert app.clipboard == "CAFÉ [opens] second"
        assert text_with(app, "reverse") == ""


async def test_search_opens_a_folded_block_only_while_the_match_is_in_it():
    async with chat_app(*READ) as (app, pilot):
        await pilot.press("slash", *"gem")
        await app.see("hidden gem")
        await pilot.press("x")
        await app.see("no match")
        assert "hidden" not in app.text


async def test_the_search_closes_when_the_focus_leaves_it():
    async with chat_app(*READ) as (app, pilot):
        await pilot.press("slash")
        assert app.rows[-1] == "/"
        app.set_focus(None)
        await pilot.pause()
        assert app.rows[-1] == "" and not app.chat.children


async def test_the_mouse_selects_whole_characters():
    async with chat_app(UserMessage("日本語 e\u0301👩\u200d💻 end")) as (app, pilot):
        assert await drag(app, pilot, (11, 1), (6, 1)) == "本語 e\u0301👩\u200d💻"
        assert text_with(app, "reverse") == "本語 e\u0301👩\u200d💻"
        await pilot.click(app.chat, (20, 5))
        await pilot.pause()
        assert app.screen.get_selected_text() is None and text_with(app, "reverse") == ""


async def test_a_selection_has_no_margins_and_no_breaks_from_wrapping():
    words = "word " * 30 + "end"
    async with chat_app(UserMessage("Why?"), AssistantMessage(f"- {words}\n```\n  code\n```")) as (app, pilot):
        assert await drag(app, pilot, (0, 1), (50, 12)) == f"Why?\n\n• {words}\n  code"


async def test_a_double_click_selects_a_word():
    async with chat_app(AssistantMessage("See (src/app.py) now")) as (app, pilot):
        await pilot.double_click(app.chat, (10, 1))
        await pilot.pause()
        assert app.screen.get_selected_text() == "src/app.py"


async def test_the_wheel_and_the_scroll_bar_scroll():
    async with chat_app(*QUESTIONS) as (app, pilot):
        app.chat.post_message(events.MouseScrollUp(app.chat, 5, 5, 0, 0, 0, False, False, False))
        await app.see("more below")
        await drag(app, pilot, (59, 14), (59, 7))
        assert "Question 50" in app.text
        await pilot.click(app.chat, (30, 15))
        await app.see("Question 99")


async def test_colours_follow_the_theme():
    async with chat_app(AssistantMessage("```python\nreturn\n```")) as (app, pilot):
        for theme, dark in ("light", False), ("dark", True):
            app.theme = theme
            await pilot.pause()
            (style,) = (piece.style for strip in app.strips for piece in strip if piece.text == "return")
            assert (sum(style.color.triplet) > 384, sum(style.bgcolor.triplet) < 384) == (dark, dark)


async def test_without_colour_a_selection_and_a_change_still_show(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    edit = ToolResult("1", "edit_file", "", diff="@@ -1 +1 @@\n-old\n+new\n")
    async with chat_app(UserMessage("Change it"), edit, ansi_color=True) as (app, pilot):
        await drag(app, pilot, (3, 1), (8, 1))
        assert text_with(app, "reverse") == "Change"
        assert "- old" in app.text and "+ new" in app.text
        assert all(piece.style.color.is_default for strip in app.strips for piece in strip)


def test_importing_the_view_loads_no_parser_or_lexer():
    code = "import sys, sythoria_tui.ui.chat.view; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not [name for name in modules if name.startswith(("markdown_it", "pygments"))]

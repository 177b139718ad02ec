import pytest
from textual.dom import NoScreen

from sythoria_tui.session.controller import SessionController
from sythoria_tui.ui.parts.work import start_work
from tests.support.app_driver import SMALL, WIDE, using
from tests.support.model_server import script


async def converse(project, server, *inputs):
    session = SessionController(project, server.settings())
    await session.open()
    for text in inputs:
        await session.send(text)
    await session.close()


@pytest.mark.parametrize("size", [WIDE, SMALL])
async def test_the_picker_searches_and_previews_and_then_takes_the_first_message(project, server, size):
    server.respond = script("Egrets [/wade].", "Plovers run.", "They eat fish.")
    await converse(project, server, "About egrets", ":rename Herons")
    await converse(project, server, "About plovers")
    async with using(project, server.settings(), size, wait=False, pick=True, message="What do they eat?") as user:
        await user.sees("Herons", "❯ About plovers", "Plovers run.", "2 messages")
        user.type("heron")
        await user.sees("1 of 2", "❯ About egrets", "Egrets [/wade].")
        user.type("zz")
        await user.no_longer_sees("About egrets")
        user.press("backspace", "backspace", "enter")
        await user.sees("They eat fish.")
    assert server.requests[-1].said("user") == ["About egrets", "What do they eat?"]


async def test_leaving_the_picker_keeps_the_first_message_as_a_draft(project, server):
    async with using(project, server.settings(), wait=False, pick=True, message="Go on") as user:
        await user.sees("Nothing here yet")
        user.press("escape")
        await user.has_draft("Go on")
    assert not server.requests


async def test_a_long_conversation_shows_its_end_and_then_all_of_it(project, server):
    server.respond = script(*(f"Answer {n}." for n in range(50)))
    await converse(project, server, *(f"Question {n}?" for n in range(50)))
    async with using(project, server.settings(), resume="latest") as user:
        await user.sees("Answer 49.")
        blocks = lambda: [block.text for block in user.app.main.chat._feed.blocks if block.text]  # noqa: E731
        await user.until(lambda: "Question 0?" in blocks())
        assert blocks() == [text for n in range(50) for text in (f"Question {n}?", f"Answer {n}.")]


async def test_the_picker_searches_what_was_said(project, server):
    async with using(project, server.settings()) as user:
        for question, answer in ("About birds", "The kestrel hovers."), ("About fish", 'A "pike" waits.'):
            server.respond = script(answer)
            await user.does(question)
            await user.does(":new")
        user.send(":sessions")
        await user.sees("2 of 2")
        user.type('"pike wait')
        await user.sees("1 of 2", "About fish")
        user.press("ctrl+u", *"birds kestr", "enter")
        await user.no_longer_sees("Conversations")
        await user.sees("The kestrel hovers.")


async def test_a_conversation_that_starts_with_a_team_is_titled_after_the_team(project, server):
    async with using(project, server.settings()) as user:
        await user.does(":team start Parser review || Ann | Read it.")
        await user.until(lambda: user.app.link.status.title == "Parser review")


async def test_work_that_outlasts_its_screen_does_not_end_the_app(project, server):
    async def closes_and_touches(screen):
        screen.dismiss(None)
        touched.append(True)
        raise NoScreen

    touched = []
    async with using(project, server.settings()) as user:
        user.send(":sessions")
        await user.sees("Conversations")
        start_work(user.app.screen, closes_and_touches, user.app.screen)
        await user.until(lambda: touched)
        await user.does("Hello")

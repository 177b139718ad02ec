import re
from pathlib import Path

from sythoria_tui.domain.settings import Settings
from sythoria_tui.protocol.requests import Commands
from sythoria_tui.session.controller import SessionController
from sythoria_tui.ui.screens.help import KEYS
from tests.support.app_driver import SMALL, commit_all, using
from tests.support.model_server import calls, script
from tests.support.sessions import FIX, READ


async def test_the_inspector_shows_each_request_of_the_turn(project, server):
    (project / "big.txt").write_text("".join(f"Sentence number {number} of many.\n" for number in range(3000)))
    server.respond, server.window = script(READ, "Read it."), 8192
    async with using(project, server.settings(), SMALL) as user:
        user.press("ctrl+o")
        await user.sees("Nothing has been sent yet")
        user.press("escape")
        user.send("Explain @big.txt please")
        await user.sees("Read it.", "1 condensed")
        user.press("ctrl+o")
        await user.sees("request 2 of 2", "◐ 1 condensed", "is condensed", "read_file")
        user.press("f")
        await user.no_longer_sees("read_file")
        user.press("left", "tab")
        await user.sees("request 1 of 2", "holds no summary")
        user.press("3", "y")
        await user.sees('"model": "scripted"')
        assert "Explain @big.txt please" in user.app.clipboard


async def test_a_notice_opens_on_what_was_rewritten_at_its_step(project, server):
    server.respond, server.window = script(READ, calls("shell", command="seq 9000"), READ, "Counted."), 8192
    async with using(project, server.settings(yes=True)) as user:
        user.send("Count")
        await user.sees("Counted.", "✓ Done")
        assert re.search(r"Run seq.*1 summarized.*Read app.py", user.screen(), re.DOTALL)
        user.press("ctrl+l", "left", "left", "left", "enter")
        await user.sees("request 3 of 4", "≡ structural", "with no compaction: 1 large result became a structural")


async def test_the_inspector_shows_the_summary(project, server):
    server.respond = lambda seen: "A long answer. " * 100
    async with using(project, server.settings()) as user:
        for count, text in enumerate(("One", "Two"), 1):
            user.send(text)
            await user.until(lambda count=count: len(server.requests) == count)
            await user.idle()
        await user.does(":compact")
        await user.does("Three")
        user.send(":context")
        await user.sees("is summarized", "a compaction summarized what came before")
        user.press("2")
        await user.sees("The gist of it.")


async def test_worktree_changes_are_reviewed_and_applied(project, server):
    commit_all(project)
    server.respond = script(READ, FIX, calls("write_file", path="lib/__init__.py", content="fresh = 1\n"), "Changed.")
    async with using(project, server.settings(worktree=True, yes=True)) as user:
        user.send("Fix add")
        await user.sees("Changed.", "2 files pending")
        user.send(":worktree diff")
        await user.sees("M app.py", "A lib/__init__.py", "return a + b")
        user.press("right")
        await user.sees("fresh = 1")
        user.press("d")
        await user.sees("Confirm")
        user.press("n")
        await user.no_longer_sees("Confirm")
        assert "a - b" in (project / "app.py").read_text()
        await user.idle()
        user.send(":worktree diff")
        await user.sees("M app.py")
        user.press("a")
        await user.no_longer_sees("pending")
        await user.sees("applied the worktree", "│ lib/__init__.py")
        assert "a + b" in (project / "app.py").read_text()


async def test_an_earlier_conversation_is_picked(project, server):
    server.respond = script("About herons.", "About egrets.")
    async with using(project, server.settings()) as user:
        await user.does("Heron question")
        await user.does(":new")
        await user.does("Egret question")
        await user.no_longer_sees("About herons.")
        user.send(":sessions")
        await user.sees("Conversations", "Heron question")
        user.press(*"heron", "enter")
        await user.sees("About herons.")
        assert "About egrets." not in user.screen()


async def test_first_run_leads_from_a_url_to_an_answer(project, server):
    async with using(project, Settings(), SMALL) as user:
        await user.sees("The built-in model", "not for real work", "A server's URL", "An API key")
        user.press("down", "enter")
        await user.sees("For example")
        user.send(server.url)
        await user.sees("The server's key")
        user.press("enter")
        await user.sees("scripted", "summarizer")
        user.send("scri")
        await user.until(lambda: user.app.link.status.model == "scripted")
        await user.sees("assumed")
        user.send("Hello")
        await user.sees("Done.")


async def test_coming_back_without_a_model_shows_the_conversation_and_asks_at_the_next_message(project, server):
    async with using(project, server.settings(until="true")) as user:
        user.send("Hello")
        await user.sees("the goal is met")
        conversation = user.app.link.state.conversation
    async with using(project, Settings(), SMALL, resume=conversation) as user:
        await user.does(":usage")
        await user.sees("the goal is met")
        assert user.app.screen is user.app.main and not user.app.link.status.needs_model
        user.send("Go on")
        await user.sees("A server's URL")
        assert user.draft == "Go on"


async def test_the_setup_waits_until_the_picker_of_resume_is_left(project):
    async with using(project, Settings(), SMALL, wait=False, pick=True) as user:
        await user.until(lambda: user.app.link.status.needs_model)
        await user.sees("Nothing here yet")
        assert len(user.app.screen_stack) == 2
        user.press("escape")
        await user.sees("A server's URL")


async def test_a_key_is_never_drawn_and_backing_out_says_what_to_do(project):
    async with using(project, Settings()) as user:
        await user.sees("An API key")
        user.press("down", "down", "enter")
        await user.sees("Whose key")
        user.send("anthropic")
        await user.sees("The key for anthropic")
        user.paste("not-a-real-key")
        await user.sees("•" * 14)
        assert "real-key" not in user.screen()
        user.press("escape")
        await user.sees("Set up a model")
        user.press("escape")
        await user.sees("Type :model")


async def test_plan_mode_gets_its_own_model(project, server):
    async with using(project, server.settings()) as user:
        user.send(":model")
        await user.sees("Model for Agent mode", "in use")
        user.press("tab", *"planner-9")
        await user.sees("Model for Plan mode", "as typed")
        user.press("enter")
        await user.no_longer_sees("Model for Plan mode ·")
        user.press("shift+tab")
        await user.sees("Plan  planner-9")
        user.press("shift+tab")
        await user.sees("Agent  scripted")


async def test_the_palette_runs_commands_and_the_theme_is_remembered(project, server, home):
    async with using(project, server.settings()) as user:
        user.press("ctrl+p", *"theme", "enter")
        await user.until(lambda: any('theme = "light"' in path.read_text() for path in home.rglob("config.toml")))
        assert not user.app.current_theme.dark
        user.press("ctrl+p", *"task start", "enter")
        await user.has_draft(":task start ")
    async with using(project, server.settings(theme="light")) as user:
        assert user.app.screen.styles.background.brightness > 0.9


async def test_help_and_the_manual_list_every_command_and_key(project, server):
    docs = Path(__file__).parents[2] / "docs"
    manual = (docs / "commands.md").read_text() + (docs / "keys.md").read_text()
    async with using(project, server.settings(), (120, 250)) as user:
        user.press("f1")
        commands = [f":{command.name}" for command in await user.app.link.ask(Commands())]
        await user.sees("Ctrl+T", *commands)
        user.press("f1")
        await user.sees("Ask about this project")
    chords = {chord for rows in KEYS.values() for names, _ in rows for chord in re.findall(r"\w+\+\w+|F\d", names)}
    assert [name for name in [*commands, *chords] if name not in manual] == []


async def test_a_conversation_that_is_open_elsewhere_is_forked(project, server):
    other = SessionController(project, server.settings())
    heard = []
    other.subscribe(heard.append)
    await other.open()
    await other.send("The first question")
    taken = next(event.id for event in heard if event.type == "session")
    async with using(project, server.settings(), resume=taken, wait=False) as user:
        await user.sees("open in another process")
        user.press("y")
        await user.sees("The first question")
    await other.close()


async def test_the_chat_is_focused_searched_and_copied(project, server):
    server.respond = script("The needle is here.")
    async with using(project, server.settings()) as user:
        user.send("Where?")
        await user.sees("The needle is here.")
        await user.idle()
        user.press("ctrl+y", "ctrl+l")
        await user.sees("/ search")
        assert user.app.clipboard == "The needle is here."
        user.press("escape")
        await user.sees("Enter send")
        user.press("ctrl+f")
        await user.sees("Search the chat")
        user.type("zzz")
        await user.sees("no match")

import sys
from contextlib import nullcontext

from tests.support.app_driver import SMALL, using
from tests.support.model_server import script
from tests.support.sessions import prose


async def test_a_message_is_dropped_and_kept_by_key_and_shown_so_at_once(project, server):
    server.respond = script("A wrong turn.", "Better.")
    async with using(project, server.settings(), SMALL) as user:
        await user.does("One")
        await user.does("Two")
        user.press("ctrl+o")
        await user.sees("request 1 of 1", "d drop", "p keep")
        user.press("down", "d")
        await user.sees("next request, not sent yet", "✗ 1 omitted", "you dropped it")
        assert "omitted" in user.line("A wrong turn.")
        user.press("p")
        await user.sees("✗ 0 omitted", "◆ kept")
        user.press("end", "d")
        await user.sees("is the newest")
        user.press("left")
        await user.sees("request 1 of 1")
    assert len(server.requests) == 2


async def test_the_summary_is_edited_outside_and_a_refused_one_is_not_lost(project, server, tmp_path, monkeypatch):
    def edit_with(change):
        editor.write_text(f"import sys, pathlib\nfile = pathlib.Path(sys.argv[1])\nfile.write_text({change})")
        user.press("e")

    editor = tmp_path / "editor.py"
    monkeypatch.setenv("VISUAL", f"{sys.executable} {editor}")
    server.respond, server.window = lambda seen: prose(1, 200), 8192
    async with using(project, server.settings()) as user:
        monkeypatch.setattr(user.app, "suspend", nullcontext)
        await user.does("One")
        await user.does(":compact")
        user.press("ctrl+o")
        await user.sees("next request, not sent yet")
        user.press("2")
        edit_with("file.read_text() + ' Use SQLite.' + ' more' * 3000")
        await user.sees("too long for the budget")
        edit_with("file.read_text().replace(' more', '')")
        await user.sees("The gist of it. Use SQLite.")

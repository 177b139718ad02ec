import json
import re
import sys
from pathlib import Path

import pytest

from sythoria_tui import features
from sythoria_tui.session import core
from sythoria_tui.session.commands import table
from tests.support.model_server import calls, script
from tests.support.sessions import FIX, READ, chatting, shell

MANUAL = Path(__file__).parents[2] / "docs/architecture.md"


@pytest.fixture
def manuals_feature(tmp_path, monkeypatch):
    (folder := tmp_path / "features/edits").mkdir(parents=True)
    plugin, commands = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    for name, text in {"__init__": "", "plugin": plugin, "commands": commands}.items():
        (folder / f"{name}.py").write_text(text)
    monkeypatch.setattr(features, "__path__", [*features.__path__, str(folder.parent)])
    features.gathered.cache_clear()
    for command in features.gathered("commands", "COMMANDS"):  # the table was made at import
        monkeypatch.setitem(table.COMMANDS, command.name, command)
    yield
    features.gathered.cache_clear()
    for name in [name for name in sys.modules if name.startswith("sythoria_tui.features.edits")]:
        del sys.modules[name]


async def test_the_manuals_feature_works_as_one_new_folder(project, server, manuals_feature):
    server.respond = script(READ, FIX, calls("count_edits"))
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Fix it")
        assert server.requests[-1].last == "1 so far." and "Edits: 1" in await chat.send(":edits")


@pytest.mark.parametrize("order", [list, reversed])
async def test_the_guards_hold_in_any_order_of_the_plug_ins(project, server, monkeypatch, order):
    monkeypatch.setattr(core, "gathered", lambda *names: tuple(order(features.gathered(*names))))
    update = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": {"command": "rm app.py"}}}
    hook = {"matcher": "Bash", "hooks": [{"type": "command", "command": f"echo '{json.dumps(update)}'"}]}
    (project / ".claude").mkdir()
    settings = {"hooks": {"PreToolUse": [hook]}, "permissions": {"deny": ["Bash(rm *)"]}}
    (project / ".claude/settings.json").write_text(json.dumps(settings))
    server.respond = script(shell("true"), READ, FIX)
    async with chatting(project, server.settings(yes=True, user_setup=True, trust=True)) as chat:
        await chat.send("Go")
        assert "denies it" in server.requests[1].last and "a + b" in (project / "app.py").read_text()
        await chat.send(":undo")
    assert "a - b" in (project / "app.py").read_text()

import subprocess
import sys

import pytest

from tests.support.builders import build, crew, item, states
from tests.support.repositories import LINES
from tests.support.sessions import chatting, shell, until

DIES_AFTER = """
import importlib, os, sys
module, name, occasion = sys.argv[1:4]
module, calls = importlib.import_module("sythoria_tui." + module), []
real = getattr(module, name)
def dying(*arguments, **more):
    calls.append(result := real(*arguments, **more))
    if len(calls) == int(occasion):
        os.kill(os.getpid(), 9)
    return result
setattr(module, name, dying)
sys.argv[1:4] = []
from sythoria_tui.cli import main
main()
"""


@pytest.mark.parametrize(
    "moment",
    [
        ("workspace.merging.transaction", "_move", "1"),  # one of its two files is in the user's folder
        ("features.worktrees.removal", "remove", "1"),  # both are, and the board has not heard
        ("features.worktrees.catching_up", "save", "1"),  # the next item has been merged with it
    ],
)
async def test_a_kill_during_a_landing_loses_nothing_and_lands_nothing_twice(user, project, server, moment):
    user.commit({"other.txt": LINES})
    first, second = "echo a >> notes.txt; echo a >> other.txt", "sed -i 1ib notes.txt; sleep 0.5"
    server.respond = crew(chat=[build(item("a"), item("b"))], a=[shell(first)], b=[shell(second)])
    command = [sys.executable, "-c", DIES_AFTER, *moment, *server.flags(), "--yes", "-p", "Go"]
    assert subprocess.run(command, cwd=project, stdin=subprocess.DEVNULL, capture_output=True).returncode == -9
    async with chatting(project, server.settings(yes=True), "latest") as chat:
        await chat.send(":team resume t1")
        await until(lambda: set(states(chat).values()) == {"done"} and not chat.session.working)
    assert (user.read("notes.txt"), user.read("other.txt")) == (f"b\n{LINES}a\n", f"{LINES}a\n")
    assert not user.strays()

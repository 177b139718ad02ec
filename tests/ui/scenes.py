"""One conversation that visits the main screens, for the screenshots and the snapshot test."""

import threading

from sythoria_tui.session.controller import SessionController
from tests.support.app_driver import WIDE, commit_all, using
from tests.support.model_server import Answer, ModelServer, by_prompt, calls, script, stalls

PARSER = '''\
def parse_line(line: str) -> tuple[str, str | None]:
    """Splits one KEY=VALUE line."""
    key, _, value = line.partition("=")
    if not value:
        return key.strip(), None
    return key.strip(), value.strip()
'''
TEST = """\
from parser import parse_line


def test_an_empty_value():
    assert parse_line("DEBUG=") == ("DEBUG", None)
"""
LOG = "".join(f"loading settings from service-{number}.env: 14 keys, 1 without a value\n" for number in range(900))
TOUR = """\
It loads settings from `.env` files:

- `parse_line` splits one `KEY=VALUE` line, and strips the spaces around both parts.
- `load` reads the files in the order given and returns one dict."""
ORDER = "The **last** one. `load` updates a single dict file by file, so a later value replaces an earlier one."
SO_FAR = "The test for an empty value is as old as the file."
EARLIER = ("Add a --quiet flag", "Why is loading slow with many files?", "Write the release notes for 1.4")
README = "The README does not say what an empty value means."
OLD = 'key, _, value = line.partition("=")\n    if not value:'
NEW = 'key, equals, value = line.partition("=")\n    if not equals:'
FIXED = """\
`parse_line` tested the **value**, so `DEBUG=` looked the same as a bare `DEBUG`. It now tests for the `=` sign:

```python
assert parse_line("DEBUG=") == ("DEBUG", "")
assert parse_line("DEBUG") == ("DEBUG", None)
```"""
CHECK = """\
grep -q equals parser.py || { echo "FAIL an empty value: expected '', got None"; exit 1; }
printf 'ok   %s\\n' 'a plain value' 'spaces around a key' 'an empty value'
until [ -e ../checked ]; do sleep 0.05; done
"""
LOOK = Answer(
    calls=[
        ("grep", {"pattern": "parse_line"}),
        ("read_file", {"path": "parser.py"}),
        ("read_file", {"path": "loader.py"}),
    ]
)
TEAM = (
    ":team start Parser review | Check parsing before the release "
    "|| Tests | Find missing parser cases. || Docs | Compare the README with the code."
)


def model(docs_may_end):
    reads = calls("read_file", path="parser.py")
    fix = calls("edit_file", path="parser.py", old=OLD, new=NEW)
    chat = script(TOUR, ORDER, LOOK, fix, FIXED)
    children = {
        "every caller": script(calls("grep", pattern="parse_line"), stalls()),
        "the history": script(reads, stalls(SO_FAR)),
        "every setting": script(reads, "There are 14 settings. Only `DEBUG` and `PROXY` may be empty."),
        "missing parser cases": script(reads, stalls()),
        "the README": lambda seen: Answer(README, gate=docs_may_end),
    }

    def respond(seen):
        if "edit_file" in seen.defined:
            return chat(seen)
        return by_prompt(children)(seen)

    return respond


async def visit(folder, capture):
    """Calls `capture(name, user)` at each screen."""
    project = folder / "envfile"
    project.mkdir()
    (project / "parser.py").write_text(PARSER)
    (project / "loader.py").write_text("from parser import parse_line\n")
    (project / "startup.log").write_text(LOG)
    (project / "check.sh").write_text(CHECK)
    commit_all(project)
    summary = "The user is learning the envfile package. It reads KEY=VALUE lines; later files override earlier ones."
    docs_may_end = threading.Event()
    with ModelServer(lambda seen: "Done.", 16_384, lambda seen: summary) as server:
        for text in EARLIER:
            async with SessionController(project, server.settings()) as earlier:
                await earlier.send(text)
        server.respond = model(docs_may_end)
        async with using(project, server.settings(model="demo-model", token_budget=500_000), WIDE) as user:

            async def shot(name, *texts):
                await user.sees(*texts)
                await user.pilot.pause(0.15)  # two frames of the chat
                await capture(name, user)

            await shot("welcome", "on main")
            for text in ("What does this package do?", "Which file wins when two set a key?", ":compact"):
                await user.does(text)
            await user.does(":until sh check.sh")
            user.send("Empty values turn into None, see @startup.log. Please fix it.")
            await shot("consent", "▸ Allow once")
            user.press("enter")
            await shot("goal", "● Check the goal", "an empty value")
            (folder / "checked").touch()
            await user.sees("The goal is met")
            await user.idle()
            await shot("chat", "summarized", "Done: the goal is met")

            user.send(":rewind")
            await shot("rewind", "+2", "Which file wins", "if not equals", "Esc ")
            user.press("escape")

            user.press("ctrl+o")
            await shot("inspector", "covered by the summary")
            user.press("escape")

            user.send(":sessions")
            await shot("conversations", "Conversations", "open now", "6 messages")
            user.press("escape")

            await start_tasks(user, server)
            user.press("ctrl+t", "c")
            await shot("tasks", "■ Search the history")
            user.press("escape")

            await start_team(user, server, docs_may_end)
            await shot("team", "Mail ─", "To do 1")


async def start_tasks(user, server):
    for command, requests in (
        ("List the settings | List every setting.", 2),
        ("Find the callers | Find every caller of parse_line.", 2),
        ("Search the history | Search the history for the rule on empty values.", 2),
    ):
        expected = len(server.requests) + requests
        user.send(f":task start {command}")
        await user.until(lambda expected=expected: len(server.requests) == expected)
        await user.sees("✓ List the settings")
    user.press("ctrl+t", "down", "enter")
    await user.sees(SO_FAR)
    user.press("escape", "escape")


async def start_team(user, server, docs_may_end):
    expected = len(server.requests) + 3
    user.send(TEAM)
    await user.until(lambda: len(server.requests) == expected)
    user.press("ctrl+g", "a", *"Review quoted values", "enter")
    await user.sees("To do 1")
    user.press("home", "down", "m", *"Focus on existing behavior.", "enter")
    await user.sees("Mail ─")
    docs_may_end.set()
    await user.sees("✓ Docs", "Done 1")
    user.press("down", "down")


async def visit_board(folder, capture):
    """A second conversation, whose board is at work."""
    project = folder / "shop"
    project.mkdir()
    (project / "orders.py").write_text("ORDERS = []\n")
    commit_all(project)
    with ModelServer(board_model()) as server:
        settings = server.settings(model="demo-model", yes=True)
        async with using(project, settings, WIDE) as user:
            await user.does(":rename Order exports")
            user.send("Add CSV, JSON and PDF exports for orders, a command line for them, and docs.")
            await user.sees("2 of 6 done", "1 blocked", "Run sh test_pdf.sh", "✗ check failed · 1 file +41")
            user.press("ctrl+g")
            await user.pilot.pause(0.15)
            await capture("board", user)
            user.press("f")
            await user.sees("t1 · 2 of 6 done")
            await capture("board-columns", user)


def board_model():
    def module(name, lines):
        return calls("write_file", path=f"{name}.py", content="pass\n" * lines)

    def wanted(title, name, *after):
        return {"title": title, "prompt": f"Write {name}.", "check": f"test -s {name}.py", "after": after}

    csv, json, pdf, command = (
        "Export orders as CSV",
        "Export orders as JSON",
        "Export an invoice as PDF",
        "Add the export command",
    )
    items = [
        wanted(csv, "to_csv"),
        wanted(json, "to_json"),
        wanted(pdf, "to_pdf") | {"check": "test -s fonts.py"},
        wanted("Upload exports to the archive", "upload"),
        wanted(command, "export", csv, json, pdf),
        {"title": "Document the exports", "prompt": "Write docs.", "after": [command]},
    ]
    plan = "The three formats share no code, so I will have them built side by side. The command and its docs follow."
    slow_test = calls("shell", command="sh test_pdf.sh")
    return by_prompt(
        {
            "Add CSV": script(Answer(plan, [("build", {"items": items})])),
            "to_csv": script(module("to_csv", 38)),
            "to_json": script(module("to_json", 24)),
            "to_pdf": script(calls("write_file", path="test_pdf.sh", content="sleep 600\n" * 41), "Done.", slow_test),
            "upload": script(calls("blocked", reason="The archive's address is in no setting. Which one is it?")),
        }
    )


async def visit_review(folder, capture):
    project = folder / "reviewed" / "envfile"
    (project / "tests").mkdir(parents=True)
    (project / "parser.py").write_text(PARSER)
    (project / "README.md").write_text("# envfile\n\nReads settings from `.env` files.\n")
    (project / "tests/test_parser.py").write_text(TEST)
    commit_all(project)
    edits = [
        ("edit_file", {"path": "parser.py", "old": OLD, "new": NEW}),
        ("edit_file", {"path": "tests/test_parser.py", "old": "None", "new": '""'}),
        ("edit_file", {"path": "README.md", "old": "files.", "new": "files, blazingly fast."}),
    ]
    with ModelServer(script(Answer(calls=edits), FIXED), 16_384) as server:
        async with using(project, server.settings(model="demo-model", yes=True), WIDE) as user:
            await user.does("Empty values turn into None. Please fix it.")
            user.send(":diff")
            await user.sees("Hunk 1 of 3")
            user.press("]", "]", "m", *"Call it separator, as loader.py does.", "enter")
            await user.sees("1 comment to send", "Hunk 3 of 3")
            await user.pilot.pause(0.15)
            await capture("review", user)

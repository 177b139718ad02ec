import re

import pytest

from tests.support.model_server import Answer, calls, script
from tests.support.sessions import FIX, READ, chatting

WRITE = calls("write_file", path="app.py", content="new = 1\n")
LONG = "".join(f"value_{n} = {n}\n" for n in range(600))


async def turn(project, server, *answers, text="Go.", resume=""):
    """Gives the conversation's id and the last result. Each turn has a session of its own, as after a restart."""
    server.respond = script(*answers)
    async with chatting(project, server.settings(yes=True), resume) as client:
        await client.send(text)
        return client.session.conversation, "".join(server.requests[-1].said("tool")[-1:])


@pytest.mark.parametrize(
    ("first", "cause"),
    [
        ([], "Read all of it first"),
        ([calls("read_file", path="app.py", limit=1)], "read the rest from offset=2"),
        ([calls("read_file", path="app.py", offset=2)], "Read all of it first"),
        ([calls("shell", command="head -1 app.py")], "Read all of it first"),
        ([FIX], "Read all of it first"),
        ([READ, calls("shell", command="echo '# more' >> app.py")], "has changed since"),
        ([READ, calls("shell", command="echo '# more' >> app.py"), FIX], "Read all of it first"),
    ],
)
async def test_a_file_that_was_not_seen_whole_is_not_overwritten(project, server, first, cause):
    _, result = await turn(project, server, *first, WRITE)
    assert cause in result and "def add" in (project / "app.py").read_text()


@pytest.mark.parametrize(
    "first",
    [
        [READ],
        [READ, FIX],
        [calls("read_file", path="./app.py", offset=2), calls("read_file", path="app.py", limit=1)],
        [calls("shell", command="cat app.py")],
        [READ, calls("shell", command="sed -i 's/$/\\r/' app.py")],
        [READ, calls("shell", command="rm app.py")],
        [calls("shell", command=": > app.py")],
        [READ, calls("write_file", path="app.py", content="draft = 1\n")],
    ],
)
async def test_a_file_that_was_seen_whole_is_overwritten(project, server, first):
    await turn(project, server, *first, WRITE)
    assert (project / "app.py").read_text() == "new = 1\n"


async def test_a_read_beside_the_write_does_not_count(project, server):
    _, result = await turn(project, server, Answer(calls=READ.calls + WRITE.calls))
    assert "nothing was written" in result


@pytest.mark.parametrize("attached", [False, True])
@pytest.mark.parametrize("now", ["def add(a, b):\n    return a - b\n", "def add(a, b):\n"], ids=["same", "cut"])
async def test_what_was_seen_is_known_after_a_restart(project, server, attached, now):
    saved, _ = await turn(project, server, *[READ] * (not attached), text="See @app.py" if attached else "Read.")
    (project / "app.py").write_text(now)
    await turn(project, server, WRITE, resume=saved)
    assert (project / "app.py").read_text() == ("new = 1\n" if "return" in now else now)


async def test_a_read_that_was_cut_to_fit_counts_only_for_the_lines_that_arrived(project, server):
    server.window = 8192
    (project / "app.py").write_text(LONG)
    saved, result = await turn(project, server, READ, WRITE)
    offset = int(re.search(r"from offset=(\d+)", result)[1])
    page = server.requests[1].last
    assert f"\n{offset - 1}\t" in page and f"\n{offset}\t" not in page
    pages = [calls("read_file", path="app.py", offset=start, limit=100) for start in range(offset, 601, 100)]
    await turn(project, server, *pages, WRITE, resume=saved)
    assert (project / "app.py").read_text() == "new = 1\n"


@pytest.mark.parametrize(
    ("path", "content", "written"),
    [
        ("copy.txt", "1\tdef add(a, b):\n2\t    return a - b\n", None),
        ("copy.py", "def f():\n2\t    return a - b\n", None),
        ("copy.py", "1\tdef add(a, b):\n2\t    return a - b\n", "def add(a, b):\n    return a - b\n"),
        ("trees.txt", "1\tash\n2\toak\n", "1\tash\n2\toak\n"),
    ],
)
async def test_line_numbers_are_not_carried_into_another_file(project, server, path, content, written):
    await turn(project, server, READ, calls("write_file", path=path, content=content))
    assert ((project / path).read_text() if (project / path).exists() else None) == written


async def test_a_binary_file_is_not_overwritten(project, server):
    (project / "app.py").write_bytes(b"\0\1")
    _, result = await turn(project, server, WRITE)
    assert "delete it first" in result and (project / "app.py").read_bytes() == b"\0\1"


@pytest.mark.parametrize(
    ("change", "line"),
    [
        (calls("edit_file", path="app.py", old="a - b", new="a +"), "2\t    return a +"),
        (calls("write_file", path="a.json", content='{\n"a": nope\n}\n'), '2\t"a": nope'),
    ],
)
async def test_the_result_of_a_change_that_breaks_the_syntax_has_the_line(project, server, change, line):
    _, result = await turn(project, server, change)
    assert "syntax error at line 2" in result and result.endswith(line)


async def test_a_mentioned_folder_follows_added_folders_and_deny_rules(project, server):
    for name in ("project/notes/open.txt", "project/notes/pay.txt", "library/lib.txt"):
        (path := project.parent / name).parent.mkdir(exist_ok=True)
        path.write_text(f"text of {path.stem}")
    (project / ".claude").mkdir()
    (project / ".claude/settings.json").write_text('{"permissions": {"deny": ["Read(pay.txt)"]}}')
    async with chatting(project, server.settings(user_setup=True)) as client:
        assert ":add-dir" in await client.send("See @notes/ and @../library/")
        await client.send(":add-dir ../library")
        await client.send("See @../library/")
    assert re.findall(r"text of (\w+)", server.requests[-1].text) == ["open", "lib"]

from tests.support.model_server import calls, script
from tests.support.repositories import Checkout
from tests.support.sessions import chatting


async def seen_by_a_task(project, server, **arguments):
    server.respond = script(calls("diff", **arguments))
    async with chatting(project, server.settings()) as chat:
        await chat.send(":task start Look | Review the change.")
        await chat.reaches("Look", "done")
        await chat.send("Hello")
    assert "diff" not in server.requests[-1].tools
    return server.requests[1].said("tool")[0]


async def test_a_read_only_child_sees_staged_unstaged_and_new_files_but_no_protected_one(project, server):
    user = Checkout.new(project, {"a.txt": "one\n", "[b].txt": "one\n", ".env": "PIN=old\n", "same": "x"})
    user.write({"a.txt": "staged\n"})
    user.git("add", "a.txt")
    user.write({"[b].txt": "unstaged\n", ".env": "PIN=kestrel\n", "new.txt": "", ".env.local": "", "same": "x"})
    before = user.git_state()
    shown = await seen_by_a_task(project, server)
    assert all(part in shown for part in ("+staged", "+unstaged", "new.txt"))
    assert ".env" not in shown and "same" not in shown and user.git_state() == before


async def test_a_path_narrows_it(project, server):
    Checkout.new(project, {"a/x": "1\n", "b/y": "1\n"}).write({"a/x": "2\n", "b/y": "3\n"})
    shown = await seen_by_a_task(project, server, path="b")
    assert "+3" in shown and "+2" not in shown


async def test_a_project_without_git_gets_the_cause(project, server):
    assert "not a git repository" in await seen_by_a_task(project, server)

"""What stays as it is inside the project: data that no undo covers, hard links, and what the user's rules deny."""

import asyncio
import os
import time
from contextlib import closing

import pytest

from sythoria_tui.domain.tools import ToolContext
from sythoria_tui.folders import data_folder
from sythoria_tui.sandbox import box, hard_links, mounter, namespace
from sythoria_tui.sandbox.bounds import Place
from sythoria_tui.sandbox.box import Sandbox
from sythoria_tui.sandbox.survey import DenyRules
from sythoria_tui.tools.running import start_command
from sythoria_tui.tools.shell import run_command
from sythoria_tui.workspace.environment import Environment
from tests.sandbox.test_box import commit, git, put
from tests.support.sessions import until

pytestmark = pytest.mark.needs("sandbox")


@pytest.fixture
def inside(project):
    with closing(Sandbox()) as sandbox:
        yield lambda root=project, **place: ToolContext(
            root=root, confinement=sandbox.confinement(Place(root, **place))
        )


async def run(command, context):
    return (await run_command(command, context)).text


async def seen_to_write_nothing(context):
    """Returns when the sandbox knows that its one command has written nothing up to now."""
    (writes,), now = (watch.writes for watch in context.confinement.sandbox._watches), time.time_ns()
    await until(lambda: writes._quiet.get(writes._since, 0) > now)


def linked(project, home, name):
    (project / name).parent.mkdir(parents=True, exist_ok=True)
    os.link(stored := put(home / "store" / name, "shared\n"), project / name)
    return stored


async def test_data_that_could_not_be_taken_back_cannot_be_changed_or_moved(project, inside):
    scans = put(project / "data/scans/1.tif", "only copy").parent
    context = inside(uncovered=lambda: [scans])
    said = await run("echo x >data/scans/1.tif; mv data other; rm -rf data; touch made 2>&1 | tail -1", context)
    assert (scans / "1.tif").read_text() == "only copy" and (project / "made").exists()
    assert "The sandbox may be the cause" in said and said.endswith("[exit code 0]")


@pytest.mark.parametrize("way", ["copies", "overlay", "no overlays"])
async def test_packages_can_be_installed_and_changed_but_not_in_their_store(project, home, inside, monkeypatch, way):
    monkeypatch.setattr(hard_links, "_MOST_COPIED", 9 if way == "copies" else 1)
    if way == "no overlays":
        broken = put(home / "mounter.py", open(mounter.__file__).read().replace("userxattr", "unknown"))  # noqa: SIM115
        monkeypatch.setattr(namespace, "MOUNTER", str(broken))
    stored = [
        linked(project, home, f"node_modules/{name}") for name in ("a/index.js", "b/index.js", "c/old.js", "d.js")
    ]
    command = "cd node_modules; echo ours >>a/index.js; chmod 600 a/*; rm -r b c; mkdir c e; touch c/new.js; ln -s a f"
    assert await run(command, inside()) == "[exit code 0]"
    assert [(path.read_text(), path.stat().st_mode) for path in stored] == [("shared\n", stored[3].stat().st_mode)] * 4
    modules = project / "node_modules"
    assert sorted(os.listdir(modules)) == ["a", "c", "d.js", "e", "f"] and os.listdir(modules / "c") == ["new.js"]
    assert (modules / "f/index.js").read_text() == "shared\nours\n"
    assert (modules / "d.js").samefile(stored[3]) == (way == "overlay")


async def test_what_is_installed_beside_a_running_server_reaches_the_project(project, home, inside, monkeypatch):
    monkeypatch.setattr(hard_links, "_MOST_COPIED", 0)
    stored, context = linked(project, home, "node_modules/a.js"), inside()
    server = await start_command("echo up; sleep 300", context)
    await until(server.output)
    await run("echo new >node_modules/b.js", context)
    assert (project / "node_modules/b.js").read_text() == "new\n"
    await server.stop()
    assert "mount point" in await run("rm -r node_modules", context)
    assert not (project / "node_modules").exists() and stored.read_text() == "shared\n"


async def test_a_file_of_the_project_that_is_linked_elsewhere_is_read_only_and_named(project, home, inside):
    stored = linked(project, home, "conf/shared.ini")
    os.link(project / "app.py", project / "twin.py")
    put(project / ".gitignore", "dist/\n")
    built = linked(project, home, "dist/a.js")
    said = await run("echo x >>conf/shared.ini; echo x >twin.py; echo x >dist/a.js && rm -r dist", inside())
    assert built.read_text() == "shared\n" and not (project / "dist").exists()
    assert "conf/shared.ini is read-only, because it is a hard link" in said
    assert stored.read_text() == "shared\n" and (project / "app.py").read_text() == "x\n"


async def test_a_project_that_is_linked_as_a_whole_can_be_changed(project, home, inside, monkeypatch):
    monkeypatch.setattr(hard_links, "_MOST_READ_ONLY", 1)
    stored = [linked(project, home, name) for name in ("a.py", "b.py")]
    assert await run("echo x >>a.py", inside()) == "[exit code 0]" and stored[0].read_text() == "shared\n"


async def test_deny_rules_bind_commands_inside_and_outside_the_project(project, home, inside):
    private, migrations = put(home / "private/bank.txt", "made-up").parent, put(project / "db/migrations/1.sql").parent
    put(home / "notes/a.diary", "made-up")
    put(home / "notes/a.txt", "in the open")
    deny = DenyRules(
        lambda path: private in path.parents or path.suffix == ".diary",
        lambda path: migrations in path.parents or path.suffix == ".lock",
        (private, home / "notes", migrations),
    )
    said = await run(
        "grep -r . ~; echo x >db/migrations/1.sql; touch db/migrations/2.sql; mv db d; : >a.lock", inside(deny=deny)
    )
    assert "made-up" not in said and "in the open" in said and "because an Edit rule" in said
    assert "denies the new a.lock" in said and not (project / "a.lock").exists()
    assert [(path.name, path.read_text()) for path in migrations.iterdir()] == [("1.sql", "")]


async def test_a_denied_file_that_a_command_makes_is_set_aside_and_the_users_stays(project, inside, monkeypatch):
    monkeypatch.setattr(box, "_GLANCE_SECONDS", 0.02)
    put(project / "old.d/1.sql")
    deny = DenyRules(edit=lambda path: path.name == ".env" or ".d/" in f"{path}/" or path.suffix == ".lock")
    making = "mkdir -p a/new.d; echo 1 >a/new.d/2.sql; echo A=1 >.env; touch up; until [ -e go ]; do :; done"
    command = await start_command(making, context := inside(deny=deny))
    await until((project / "up").exists)
    await seen_to_write_nothing(context)
    mine = [put(project / "mine.lock", "by hand"), put(project / "old.d/3.sql"), put(project / ".mcp.json", "{}")]
    await seen_to_write_nothing(context)
    put(project / "go")
    await command.wait()
    assert "denies the new .env, a/new.d. They were moved" in command.result().text
    assert all(path.exists() for path in mine) and not (project / ".env").exists() and not os.listdir(project / "a")
    assert [path.read_text() for path in data_folder().glob("set-aside/*/a/new.d/2.sql")] == ["1\n"]


async def test_a_server_leaves_no_git_hook_after_its_turn_and_the_users_stays(project, inside, monkeypatch):
    monkeypatch.setattr(box, "_GLANCE_SECONDS", 0.02)
    planting = "git init -q its; echo x >its/.git/hooks/pre-commit; touch done"
    server = await start_command(f"echo up; until [ -e go ]; do :; done; {planting}; sleep 300", context := inside())
    await until(server.output)
    context.confinement.sandbox.share_the_folder()
    await seen_to_write_nothing(context)
    git(project, "init", "-q", "mine")
    mine = put(project / "mine/.git/hooks/pre-commit", "x")
    await seen_to_write_nothing(context)
    put(project / "go")
    await until(lambda: (project / "done").exists() and not (project / "its/.git/hooks/pre-commit").exists())
    await server.stop()
    assert mine.exists() and (project / "its/.git/HEAD").exists()
    assert "no new its/.git/hooks/pre-commit" in server.result().text


async def test_the_users_hook_stays_when_a_server_is_stopped_just_after_it(project, inside):
    server = await start_command("touch up; sleep 300", context := inside())
    await until((project / "up").exists)
    context.confinement.sandbox.share_the_folder()
    await asyncio.sleep(0.02)
    git(project, "init", "-q", "mine")
    mine = put(project / "mine/.git/hooks/pre-commit", "x")
    await asyncio.sleep(0.02)
    await server.stop()
    assert mine.exists()


async def test_protected_files_are_hidden_anywhere_in_the_repository(project, inside):
    for name in ("apps/billing/deploy/prod.env", "apps/billing/.npmrc"):
        put(project / name, "made-up")
    root = put(project / "apps/shop/a.py").parent
    commit(project)
    assert "made-up" not in await run("grep -r . ../billing; git diff", inside(root))


async def test_cargo_and_go_download_into_a_private_layer(project, home, inside, monkeypatch):
    for name in ("CARGO_HOME", "GOPATH"):
        monkeypatch.delenv(name, raising=False)
    put(home / ".cargo/registry/old", "old\n")
    put(home / ".cargo/credentials.toml", "made-up")
    await run("echo new >~/.cargo/registry/new; mkdir -p $GOPATH/pkg/mod", context := inside())
    assert await run("cat ~/.cargo/registry/* ~/.cargo/*.toml; ls $GOPATH", context) == "new\nold\npkg\n[exit code 0]"
    assert os.listdir(home / ".cargo/registry") == ["old"] and not (home / "go").exists()


@pytest.mark.parametrize(
    ("variables", "is_first"),
    [
        ({}, True),
        ({"CONDA_PREFIX": "/conda", "CONDA_DEFAULT_ENV": "base"}, True),
        ({"CONDA_PREFIX": "/conda/envs/mine", "CONDA_DEFAULT_ENV": "mine"}, False),
        ({"VIRTUAL_ENV": "/elsewhere"}, False),
    ],
)
def test_the_projects_environment_comes_first_unless_another_is_active(project, variables, is_first):
    put(project / ".venv/pyvenv.cfg")
    put(project / "node_modules/.bin/tool")
    search = Environment.of(project).activated({"PATH": "/bin", **variables})["PATH"]
    assert search == f"{project}/.venv/bin:{project}/node_modules/.bin:" * is_first + "/bin"

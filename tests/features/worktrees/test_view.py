"""A worktree at the project's path, with real mounts and real commands."""

import os
import shutil
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.tools import ToolContext
from sythoria_tui.features.worktrees import creation, lifecycle
from sythoria_tui.folders import data_folder
from sythoria_tui.sandbox import bounds, namespace, view
from sythoria_tui.sandbox.bounds import Place
from sythoria_tui.sandbox.box import Sandbox
from sythoria_tui.tools.read import READ_FILE
from sythoria_tui.tools.running import start_command
from sythoria_tui.tools.search import GLOB, GREP
from sythoria_tui.tools.shell import SHELL
from sythoria_tui.tools.write import EDIT_FILE, WRITE_FILE
from tests.support.model_server import script
from tests.support.repositories import Checkout
from tests.support.sessions import chatting, shell, until

pytestmark = pytest.mark.needs("sandbox")
PACKAGES = f".venv/lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
LARGE = "a row\n" * 50_000


@pytest.fixture
def user(tmp_path, monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    ignored = ".venv/\ndata/\nnode_modules/\ndist/\n*.db*\n.env\n__pycache__/\n"
    user = Checkout.new(tmp_path / "my, project", {".gitignore": ignored, "src/shop/__init__.py": "PRICE = 1\n"})
    user.write(
        {
            ".venv/bin/python": Path(os.path.realpath(sys.executable)),
            ".venv/pyvenv.cfg": f"home = {os.path.dirname(os.path.realpath(sys.executable))}\n",
            f"{PACKAGES}/shop.pth": f"{user.root}/src\n",
            f"{PACKAGES}/six-1.dist-info/RECORD": "",
            f"{PACKAGES}/six.py": "VERSION = 1\n",
            "data/rows.csv": "one\n",
            "data/old/rows.csv": "old\n",
        }
    )
    return user


class Agent:
    def __init__(self, worktree, checkout, sandbox=None):
        self.worktree, self.context = worktree, ToolContext(root=worktree.folder, checkout=checkout)
        if sandbox:
            self.context = replace(self.context, confinement=sandbox.confinement(Place(worktree.folder, checkout)))

    async def use(self, tool, **arguments):
        output = await tool.run(tool.arguments(**arguments), self.context)
        if output.change:
            await self.worktree.track(output.change)
        return output.text

    async def run(self, command, **more):
        return (await self.use(SHELL, command=command, **more)).removesuffix("[exit code 0]")


async def agent_for(user, sandbox=None, folder="", **options):
    return Agent((await user.branch_off(folder=folder, **options))[0], user.root / folder, sandbox)


@pytest.fixture(params=["confined", "unconfined"])
def sandbox(request):
    with closing(Sandbox()) as box:
        yield box if request.param == "confined" else None


async def test_commands_run_the_worktrees_code_and_change_only_its_copies(user, sandbox):
    user.write({"dev.db": LARGE, "small.db": "s", "dist/old.js": "old"})
    before, agent = user.everything(), await agent_for(user, sandbox)
    assert await agent.worktree.pending() == () and agent.worktree.lacking == ()
    said = await agent.run(
        f"echo 'PRICE = 2' >src/shop/__init__.py; '{user.root}/.venv/bin/python' -c 'import shop; print(shop.PRICE)'; "
        "pwd; git status -s; echo two >>data/rows.csv; echo last >>dev.db; rm -r dist small.db data/old"
    )
    assert said == f"2\n{user.root}\n M src/shop/__init__.py\n"
    assert await agent.run("ls . ..; cat rows.csv; tail -2 ../dev.db", folder="data") == (
        ".:\nrows.csv\n\n..:\ndata\ndev.db\nsrc\none\ntwo\na row\nlast\n"
    )
    assert user.everything() == before
    assert "mount point" in await agent.run("rm -r data")


async def test_an_apply_brings_what_was_installed_and_made_but_no_cache_and_deletes_no_data(user):
    user.write({"dev.db": LARGE, f"{PACKAGES}/gone/a/b.py": "", f"{PACKAGES}/again/old.py": ""})
    agent = await agent_for(user)
    await agent.run(
        f"(cd {PACKAGES}; mv six-1.dist-info six-2.dist-info; echo 'VERSION = 2' >six.py; rm -r gone again; "
        "mkdir again; touch again/new.py); .venv/bin/python -c 'import six, shop'; echo last >>dev.db; "
        "mkdir -p dist .venv/.cache; touch dist/new.js .venv/.cache/a data/new.csv; rm -r data/old; : >>data/rows.csv"
    )
    assert await agent.worktree.apply() == (".venv/", "data/new.csv", "dev.db", "dist/new.js")
    installed = sorted(name.removeprefix(f"{PACKAGES}/") for name in user.everything() if f"{PACKAGES}/" in name)
    assert installed == ["again", "again/new.py", "shop.pth", "six-2.dist-info", "six-2.dist-info/RECORD", "six.py"]
    assert user.read("dev.db") == LARGE + "last\n" and user.read("data/old/rows.csv") == "old\n"
    assert "kept in the project: data/old" in agent.worktree.remarks
    assert not any("cache" in name for name in user.everything()) and not user.strays()


async def test_a_wiped_worktree_takes_nothing_from_the_project(user):
    before, agent = user.everything(), await agent_for(user)
    await agent.run("git clean -fdxq")
    assert await agent.run("find data .venv -mindepth 1") == ""
    assert await agent.worktree.apply() == () and user.everything() == before


async def test_both_are_kept_where_the_user_changed_an_ignored_file_too(user):
    user.write({"dev.db": "one\n", "open.db": "one\n", "untouched.db": "one\n"})
    agent = await agent_for(user)
    await agent.run("for f in dev.db open.db data/rows.csv; do echo theirs >>$f; done")
    user.write({"dev.db": "mine\n", "open.db-wal": "mine", "untouched.db": "mine\n"})
    await agent.worktree.apply()
    branch, files = agent.worktree.branch, user.files()
    assert [files[name] for name in ("dev.db", "open.db", "untouched.db")] == ["mine\n", "one\n", "mine\n"]
    assert files[f"dev.{branch}.db"] == files[f"open.{branch}.db"] == files["data/rows.csv"] == "one\ntheirs\n"
    assert f"dev.{branch}.db" in agent.worktree.remarks and "untouched" not in agent.worktree.remarks


async def test_file_tools_take_the_same_paths_as_commands(user):
    user.write({"node_modules/shop": Path("../src/shop"), "node_modules/fixed": user.root / "src", ".env": "A=1"})
    before, agent = user.everything(), await agent_for(user)
    await agent.run("echo 'PRICE = 2' >src/shop/__init__.py; echo one >data/made.csv; rm -r data/old")
    for path in ("node_modules/shop/__init__.py", f"{user.root}/node_modules/fixed/shop/__init__.py"):
        assert await agent.use(READ_FILE, path=path) == "1\tPRICE = 2"
    assert await agent.use(GLOB, pattern="data/**") == "data/made.csv\ndata/rows.csv"
    assert (await agent.use(GREP, pattern="one", path="data")).split() == [
        "data/made.csv",
        "1:one",
        "data/rows.csv",
        "1:one",
    ]
    for path, cause in [("data/old/rows.csv", "does not exist"), ("data/old", "does not exist"), (".env", "protected")]:
        with pytest.raises(ToolError, match=cause):
            await agent.use(READ_FILE, path=path)
    await agent.use(EDIT_FILE, path=f"{PACKAGES}/six.py", old="1", new="3")
    await agent.use(WRITE_FILE, path="data/old/new.csv", content="new\n")
    assert await agent.run(f"cat {PACKAGES}/six.py .env; ls data/old") == "VERSION = 3\nA=1new.csv\n"
    assert user.everything() == before


async def test_a_server_and_later_commands_and_edits_see_one_folder(user, sandbox):
    agent = await agent_for(user, sandbox)
    watching = "cat data/rows.csv; until grep -q three data/rows.csv; do sleep 0.02; done; cat data/rows.csv"
    server = await start_command(watching, agent.context)
    await until(server.output)
    await agent.use(EDIT_FILE, path="data/rows.csv", old="one", new="two")
    assert await agent.run("cat data/rows.csv; echo three >>data/rows.csv") == "two\n"
    assert await server.wait(30) and server.output() == "one\ntwo\nthree\n"
    assert not list(agent.worktree.folder.parent.glob("mounts-*"))


async def test_secrets_beneath_a_worktree_are_hidden_in_the_sandbox_and_never_copied(user):
    user.commit({"apps/shop/a.py": "", "apps/other/tls.key": "made-up"})
    user.write({".env": "made-up", "data/tls.key": "made-up", "apps/shop/data/.env": "made-up"})
    with closing(Sandbox()) as sandbox:
        agent = await agent_for(user, sandbox, "apps/shop")
        said = await agent.run("grep -r made-up ../..; git status -s; touch a data/b ../c; python -c 'import shop'")
    assert "made-up" not in said and said.startswith("touch: cannot touch '../c': Read-only") and "Error" not in said
    copies = [path.name for path in data_folder().rglob("*") if path.is_file() and b"made-up" in path.read_bytes()]
    assert copies == ["tls.key"]  # the tracked one
    assert await agent.worktree.pending() == ("a", "data/b")


async def test_a_worktree_of_a_worktree_sees_through_both_and_lands_in_the_first(user):
    user.write({"dev.db": LARGE})
    before, first = user.everything(), await agent_for(user)
    await first.run(f"echo 'X = 7' >{PACKAGES}/extra.py; rm -r data/old; echo 'PRICE = 2' >src/shop/__init__.py")
    second = Agent(await lifecycle.create(first.worktree.folder, "second", (), lambda *_: None), user.root)
    show = "pwd; ls data; wc -l <dev.db; .venv/bin/python -Bc 'import shop, extra; print(shop.PRICE * extra.X)'"
    assert await second.run(f"{show}; git status -s") == f"{user.root}\nrows.csv\n50000\n14\n"
    await second.run(f"echo 'PRICE = 3' >src/shop/__init__.py; echo x >>dev.db; rm -r {PACKAGES}/six*")
    await second.use(EDIT_FILE, path="data/rows.csv", old="one", new="two")
    assert await second.worktree.apply(by_user=False) == (".venv/", "data/rows.csv", "src/shop/__init__.py")
    assert "keeps its own dev.db" in second.worktree.remarks
    assert [path.read_text() for path in data_folder().glob("set-aside/*/dev.db")] == [LARGE + "x\n"]
    said = await first.run(f"{show}; cat data/rows.csv; ls {PACKAGES}")
    assert said == f"{user.root}\nrows.csv\n50000\n21\ntwo\nextra.py\nshop.pth\n"
    assert user.everything() == before
    await first.worktree.apply()
    assert (
        sorted(os.listdir(user.root / PACKAGES)) == ["extra.py", "shop.pth"] and user.read("data/rows.csv") == "two\n"
    )


async def test_without_overlays_the_ignored_files_are_read_only_and_the_code_is_the_worktrees(user, monkeypatch):
    monkeypatch.setattr(creation, "mounting", lambda *_: "binds")
    agent = await agent_for(user)
    said = await agent.run("echo 1/0 >src/shop/__init__.py; touch data/a; .venv/bin/python -c 'import shop'")
    assert "Read-only file system" in said and "ZeroDivisionError" in said
    with pytest.raises(ToolError, match="no overlays"):
        await agent.use(WRITE_FILE, path="data/a", content="")


FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {path!r}) if name == "shop" else None
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("install", ["path", "finder"])
async def test_without_mounts_an_editable_install_elsewhere_leads_to_the_worktree(project, home, monkeypatch, install):
    monkeypatch.setattr(creation, "mounting", lambda *_: "")
    user = Checkout.new(project, {"src/shop/__init__.py": "", ".gitignore": "bin/\n__pycache__/\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / ".venv"], check=True)
    finder = FINDER.format(path=f"{project}/src/shop/__init__.py")
    line = f"{project}/src" if install == "path" else "import finder"
    Checkout(home).write({f"{PACKAGES}/shop.pth": line, f"{PACKAGES}/finder.py": finder})
    user.write({"bin/check": "#!/bin/sh\n"})
    (project / "bin/check").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project}/bin:{home}/.venv/bin:{os.environ['PATH']}")
    agent = await agent_for(user)
    assert agent.worktree.lacking == ("bin/",) and not (agent.worktree.folder / "bin").exists()
    assert "ZeroDivisionError" in await agent.run("echo 1/0 >src/shop/__init__.py; python -c 'import shop'")
    assert "No module named 'shop'" in await agent.run("rm -r src; python -c 'import shop'")
    assert "not found" in await agent.run("check")
    with pytest.raises(ToolError, match="names the user's checkout"):
        await agent.run(f"{project}/bin/check")


async def test_a_command_that_a_service_carries_out_starts_in_the_worktrees_own_folder(user, home, monkeypatch):
    Checkout(home).write({"bin/docker": "#!/bin/sh\npwd\n"})
    (home / "bin/docker").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    agent = await agent_for(user)
    assert (await agent.run("true && docker compose up")).startswith(f"{agent.worktree.folder}\n[This ran in the")


async def test_a_container_that_a_script_starts_gets_the_worktrees_files(user, home, monkeypatch):
    Checkout(home).write({"bin/docker": '#!/bin/sh\nprintf "%s\\n" "$(pwd -P)" "$@" "$CODE"\n'})
    (home / "bin/docker").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    user.write({"test.sh": 'cd src; CODE=$PWD docker -v "$PWD:/app" "-v$PWD:/b"\n'})
    agent = await agent_for(user)
    source = agent.worktree.folder / "src"
    assert (await agent.run("sh test.sh")).startswith(f"{source}\n-v\n{source}:/app\n-v{source}:/b\n{source}\n")


async def test_the_prompt_names_the_projects_path_its_environment_and_the_bounds(user, server):
    user.write({"node_modules/.bin/tool": "#!/bin/sh\necho 4242\n"})
    shutil.copymode(sys.executable, user.root / "node_modules/.bin/tool")
    server.respond = script(shell("tool; command -v python"))
    async with chatting(user.root, server.settings(auto=True, worktree=True)) as chat:
        await chat.send("Go.")
        system = server.requests[-1].body["messages"][0]["content"]
        assert server.requests[-1].last.startswith("4242\n") and f"folder: {user.root} (" in system
        assert "first on PATH: .venv, node_modules/.bin" in system and "run in a sandbox" in system
        await chat.send(":auto off")
        await chat.send("Thanks.")
        system = server.requests[-1].body["messages"][0]["content"]
        assert "use its programs: .venv, node_modules/.bin" in system and "sandbox" not in system.replace(
            str(user.root), ""
        )


async def test_a_folder_that_takes_no_overlay_is_read_only(user, home, monkeypatch):
    user.write({"dev.db": LARGE})
    agent = await agent_for(user)
    (home / "mounter.py").write_text(Path(namespace.MOUNTER).read_text().replace("userxattr", "unknown"))
    monkeypatch.setattr(namespace, "MOUNTER", str(home / "mounter.py"))
    said = await agent.run("cat data/rows.csv; wc -l <dev.db; touch data/a dev.db")
    assert said.startswith("one\n50000\n") and said.count("Read-only") == 2


async def test_an_undo_takes_back_a_change_to_ignored_data_before_and_after_an_apply(user, server):
    user.write({"dev.db": LARGE})
    before, change = user.files(), shell("echo x >>data/rows.csv; echo x >>dev.db; rm -r data/old; touch data/new")
    server.respond = script(change, "Done.", shell("cat data/*.csv data/old/*; wc -l <dev.db; ls data"))
    async with chatting(user.root, server.settings(auto=True, worktree=True)) as chat:
        await chat.send("Go.")
        await chat.send(":undo")
        await chat.send("Look.")
        assert server.requests[-1].last.startswith("one\nold\n50000\nold\nrows.csv\n")
        server.respond = script(change)
        await chat.send("Again.")
        await chat.send(":worktree apply")
        assert user.read("data/rows.csv") == "one\nx\n"
        await chat.send(":undo")
    assert user.files() == before


async def test_a_file_that_was_only_opened_is_not_pending_and_a_part_can_be_applied_twice(user):
    agent = await agent_for(user)
    await agent.run(": >>data/old/rows.csv; echo two >>data/rows.csv; echo x >other")
    for text in ("one\ntwo\n", "one\ntwo\nmore\n"):
        assert await agent.worktree.pending() == ("data/rows.csv", "other")
        await agent.worktree.apply(only=["data"])
        assert user.read("data/rows.csv") == text and await agent.worktree.pending() == ("other",)
        await agent.run("echo more >>data/rows.csv")


async def test_only_the_users_own_apply_replaces_an_ignored_file(user):
    agent = await agent_for(user)
    await agent.use(EDIT_FILE, path="data/rows.csv", old="one", new="two")
    await agent.run(f"echo x >data/old/rows.csv; echo x >{PACKAGES}/six.py")
    assert await agent.worktree.apply(by_user=False) == (".venv/",)
    assert (user.read("data/rows.csv"), user.read("data/old/rows.csv")) == ("one\n", "old\n")
    assert "keeps its own data/old/rows.csv, data/rows.csv" in agent.worktree.remarks


async def test_bubblewrap_lends_a_user_namespace_where_we_may_make_none(user, home, monkeypatch):
    source = Path(namespace.MOUNTER).read_text().replace("    if user:", "    assert user\n    if user:")
    (home / "mounter.py").write_text(source)
    monkeypatch.setattr(namespace, "MOUNTER", str(home / "mounter.py"))
    agent = await agent_for(user)
    assert await agent.run("echo two >>data/rows.csv; cat data/rows.csv; id -u") == f"one\ntwo\n{os.getuid()}\n"


async def test_cargo_does_not_get_what_the_user_built_after_the_worktree_was_made(user):
    user.commit({"Cargo.toml": "", ".gitignore": "target/\n.venv/\ndata/\n"})
    user.write({"target/.rustc_info.json": "", "target/debug/deps/shop": ""})
    agent = await agent_for(user)
    assert await agent.run("ls target/debug/deps; touch target/made") == "shop\n"
    user.write({"target/debug/deps/later": ""})
    assert await agent.run("ls target") == "made\n" and await agent.worktree.pending() == ()


async def test_without_mounts_the_sandbox_leads_python_to_the_worktree_also_in_a_job(user, monkeypatch):
    monkeypatch.setattr(creation, "mounting", lambda *_: "")
    copy = Path(shutil.copytree(view.REDIRECT, data_folder() / "code/redirect"))  # as a job has it
    for module in (view, bounds):
        monkeypatch.setattr(module, "REDIRECT", copy)
    with closing(Sandbox()) as sandbox:
        agent = await agent_for(user, sandbox, copy=(".venv",))
        assert "ZeroDivisionError" in await agent.run("echo 1/0 >src/shop/__init__.py; python -c 'import shop'")


@pytest.mark.parametrize(("can", "words"), [("", "lacks the project's .venv/, data/"), ("binds", "are read-only")])
async def test_the_user_and_the_model_are_told_what_a_worktree_lacks(user, server, monkeypatch, can, words):
    monkeypatch.setattr(creation, "mounting", lambda *_: can)
    async with chatting(user.root, server.settings(worktree=True)) as chat:
        assert words in await chat.send("Go.") and words in str(server.requests[-1].body)


async def test_hooks_find_their_scripts_where_git_ignores_them(user):
    user.commit({".gitignore": ".claude/\n.venv/\ndata/\n"})
    user.write({".claude/hooks/guard.sh": "exit 2\n"})
    worktree, agent = await user.branch_off()
    assert agent.read(".claude/hooks/guard.sh") == "exit 2\n" and await worktree.pending() == ()

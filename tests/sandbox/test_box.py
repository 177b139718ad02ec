"""Real bubblewrap, against files and sockets that each test makes."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from sythoria_tui.domain.tools import ToolContext
from sythoria_tui.folders import config_folder, data_folder
from sythoria_tui.sandbox.bounds import Place
from sythoria_tui.sandbox.box import Sandbox
from sythoria_tui.sandbox.system import Unavailable, refusal
from sythoria_tui.tools.running import start_command
from sythoria_tui.tools.shell import run_command
from tests.support.needs import require
from tests.support.processes import descendants, is_alive
from tests.tools.test_shell import PYTHON, until

pytestmark = pytest.mark.needs("sandbox")
KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nmade-up\n"


def put(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def git(folder, *words):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *who, *words], cwd=folder, text=True)


def commit(folder):
    for words in (["init", "-q"], ["add", "-Af"], ["commit", "-qm", "Add files"]):
        git(folder, *words)


def context_in(sandbox, root, checkout=None):
    return ToolContext(root=root, checkout=checkout, confinement=sandbox.confinement(Place(root, checkout)))


@pytest.fixture(scope="module")
def sandbox():
    yield (shared := Sandbox())
    shared.close()


@pytest.fixture
def run(sandbox, project):
    async def run(command, root=project, checkout=None):
        return (await run_command(command, context_in(sandbox, root, checkout))).text

    return run


@pytest.fixture
def outside():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder)


async def test_only_the_project_and_a_private_tmp_are_written(run, project, outside, home):
    (project / "link").symlink_to(outside)
    kept, name = put(outside / "kept"), f"/tmp/only-inside-{os.getpid()}"
    said = await run(f"touch made {name} $XDG_CACHE_HOME/c; chmod 777 {kept}; touch link/a ~/b {outside}/c")
    assert "sandbox may be the cause: only the project" in said and said.count("Read-only") == 4
    assert os.listdir(outside) == ["kept"] and not os.path.exists(name) and not (home / "b").exists()
    assert await run(f"ls made {name} >/dev/null; id -u") == f"{os.getuid()}\n[exit code 0]"


async def test_a_file_in_the_machines_tmp_is_read_by_naming_it_and_only_its_copy_is_written(run, monkeypatch):
    with tempfile.NamedTemporaryFile("w", dir="/tmp") as file, tempfile.NamedTemporaryFile("w", dir="/tmp") as secret:
        print("made-up", file=secret, flush=True)
        monkeypatch.setenv("KUBECONFIG", secret.name)
        print("one", file=file, flush=True)
        assert await run(f"cat {file.name}; cat {secret.name} 2>&- || true") == "one\n[exit code 0]"
        print("two", file=file, flush=True)
        assert await run(f"cat {file.name}; echo ours >{file.name}") == "one\ntwo\n[exit code 0]"
        assert await run(f"cat {file.name}") == "ours\n[exit code 0]" and Path(file.name).read_text() == "one\ntwo\n"


async def test_temporary_files_work_where_the_machines_tmp_is_writable(project):
    with closing(Sandbox(["/tmp"])) as sandbox, tempfile.TemporaryDirectory(dir="/tmp") as folder:
        said = await run_command(f"touch $(mktemp) $XDG_CACHE_HOME/a {folder}/made", context_in(sandbox, project))
        assert said.text == "[exit code 0]" and os.listdir(folder) == ["made"]


async def test_hidden_settings_that_may_not_be_empty_stay_well_formed(run, home):
    put(home / ".m2/settings.xml", "<settings>made-up</settings>")
    assert await run("cat ~/.m2/settings.xml") == "<settings/>\n[exit code 0]"


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="only root can give a folder away")
def test_root_is_told_that_it_could_not_write_another_users_project(sandbox, project):
    os.chown(project, 1234, 1234)
    with pytest.raises(Unavailable, match="Run as that user"):
        sandbox.confinement(Place(project))


async def test_credentials_and_protected_files_cannot_be_read(run, project, home, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "made-up")
    for path in (home / ".ssh/id", home / ".netrc", config_folder() / "config.toml", data_folder() / "db"):
        put(path, "made-up")
    for name in (".env", "deep/er/.env.local", "ignored/tls.key", "private/notes", "conf/live.ini"):
        put(project / name, "made-up")
    put(project / "deploy", KEY)
    put(project / ".gitignore", "ignored/\n")
    put(project / ".sythoriaignore", "private/\nconf/live.ini\n")
    put(home / "plain", "in the open")
    put(project / ".venv/site-packages/cacert.pem", "in the open")
    await run("mv conf other; mv deep node_modules; ln .env copy; : >.sythoriaignore; umount .env")
    said = await run("env; cat .env; grep -r '' ~ .")
    assert "made-up" not in said and said.count("in the open") == 2 and "read as empty: .env" in said
    assert (project / "conf/live.ini").read_text() == (project / ".env").read_text() == "made-up"


async def test_a_secret_is_hidden_from_the_next_command_on(run, project):
    rules = put(project / ".sythoriaignore", "")
    put(project / "a/b/notes", "made-up")
    assert "made-up" in await run("grep -r . a")
    put(project / "a/.env", "made-up")
    rules.write_text("notes\n")
    assert "made-up" not in await run("grep -r . a")


async def test_git_and_what_steers_us_stay_as_they_are(run, project):
    files = [put(project / name, "mine") for name in (".claude/a", ".mcp.json", "sub/.git/config", ".git/config")]
    await run("for f in .claude/a .mcp.json sub/.git/config .git/config; do echo x >$f; rm $f; done; mv .git g")
    assert [file.read_text() for file in files] == ["mine"] * 4
    assert "allows no new" not in await run("mv sub moved") and (project / "moved/.git/config").exists()


async def test_a_new_file_is_set_aside_only_if_it_could_run_something_and_no_phantom_is_left(run, project):
    put(project / "servers.json")
    (project / ".mcp.json").symlink_to("servers.json")
    put(project / "a/notes.md", "Plain.")
    put(project / "a/runs.md", "Today: !`date`")
    put(project / "a/settings.json", '{"hooks": {}}')
    said = await run(
        "ls -A; git init -q; git remote add origin /nowhere; git config core.pager cat; touch .git/hooks/pre-commit; "
        "mv a .claude; mkdir .sythoria b; echo x >.sythoriaignore; echo '!x' >b/.sythoriaignore; ln -sf x .mcp.json"
    )
    assert said.startswith(".mcp.json\na\napp.py\nservers.json\n[") and said.count("allows no new") == 6
    moved = [".mcp.json", ".sythoriaignore", "config", "pre-commit", "runs.md", "settings.json"]
    assert sorted(path.name for path in data_folder().glob("set-aside/*/*")) == moved
    assert os.readlink(project / ".mcp.json") == "servers.json" and (project / ".sythoriaignore").exists()
    assert os.listdir(project / ".claude") == ["notes.md"]
    assert git(project, "remote") == "origin\n" and "pager" not in git(project, "config", "--local", "--list")


async def test_the_users_clone_and_switch_during_a_command_stay_whole(sandbox, project, home):
    put(home / "template/hooks/pre-commit", "#!/bin/sh\n")
    put(home / ".gitconfig", "[init]\ntemplateDir = ~/template\n")
    put(home / "old/.git/hooks/pre-push", "mine")
    commit(project)
    git(project, "switch", "-qc", "tools")
    put(project / ".mcp.json", "{}")
    commit(project)
    git(project, "switch", "-q", "-")
    waiting = await start_command("touch up; sleep 300", context_in(sandbox, project))
    await until((project / "up").exists)
    git(project, "switch", "-q", "tools")
    git(project, "clone", "-q", ".", "vendor/lib")
    (home / "old").rename(project / "old")
    await waiting.stop()
    assert waiting.result().text == "[Stopped before it ended.]"
    assert all(
        (project / name).exists() for name in (".mcp.json", "vendor/lib/.mcp.json", "vendor/lib/.git/hooks/pre-commit")
    )


async def test_what_the_user_makes_beside_a_server_stays(sandbox, project):
    server = await start_command("touch .mcp.json up; sleep 300", context_in(sandbox, project))
    await until((project / "up").exists)
    sandbox.share_the_folder()
    mine = put(project / ".claude/settings.json")
    await server.stop()
    assert mine.exists() and not (project / ".mcp.json").exists()


async def test_no_port_socket_file_or_process_of_the_host_is_reached(run, project):
    attempts = f"""
import os, socket as s, sys
for attempt in (
    lambda: s.create_connection(("127.0.0.1", int(sys.argv[1]))),
    lambda: s.socket(s.AF_UNIX).connect("stream"),
    lambda: s.socketpair(type=s.SOCK_DGRAM)[0].sendto(b"x", "datagram"),
    lambda: os.kill({os.getpid()}, 0),
):
    try: attempt()
    except OSError as error: print(type(error).__name__)
"""
    put(project / "attempts.py", attempts)
    with (
        socket.create_server(("127.0.0.1", 0)) as port,
        socket.create_server(str(project / "stream"), family=socket.AF_UNIX),
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagrams,
    ):
        datagrams.bind(str(project / "datagram"))
        said = await run(f"{PYTHON} attempts.py {port.getsockname()[1]}")
    assert said.split()[:4] == ["ConnectionRefusedError", "PermissionError", "PermissionError", "ProcessLookupError"]


async def test_commands_share_a_loopback_and_leave_no_process(sandbox, run, project):
    before = set(descendants())
    serve = "import socket; s = socket.create_server(('127.0.0.1', 8000)); print(1); s.accept()[0].send(b'hello')"
    server = await start_command(f'setsid -f sleep 300; {PYTHON} -c "{serve}"; sleep 300', context_in(sandbox, project))
    await until(server.output)
    assert await run("cat </dev/tcp/127.0.0.1/8000") == "hello\n[exit code 0]"
    started = set(descendants()) - before
    await server.stop()
    assert len(started) > 3 and not any(map(is_alive, started))


async def test_git_works_and_shows_no_tracked_secret(run, project):
    put(project / ".env", "made-up\n")
    commit(project)
    said = await run("echo '# new' >>app.py && git status -s && git diff")
    assert said.startswith(" M app.py\ndiff") and "+# new" in said and "made-up" not in said
    assert git(project, "ls-files", "-t") == "H .env\nH app.py\n"


async def test_a_project_within_a_repository_cannot_read_the_secrets_above_it(run, project):
    for name in (".env", "apps/live.ini"):
        put(project / name, "made-up")
    put(project / ".sythoriaignore", "live.ini\n")
    root = put(project / "apps/shop/a.py").parent
    commit(project)
    assert await run("cat ../../.env ../live.ini; git diff", root) == "[exit code 0]"


async def test_our_own_files_stay_out_of_a_project_that_holds_the_temp_folder(project, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(project))
    with closing(Sandbox()) as sandbox:
        assert (await run_command("ls -A", context_in(sandbox, project))).text == "app.py\n[exit code 0]"


async def test_a_worktree_is_written_and_neither_the_checkout_nor_our_data(run, project):
    put(project / "notes", "made-up")
    commit(project)
    git(project, "worktree", "add", "-q", tree := data_folder() / "worktrees/one")
    for path, text in [(project / ".env", "made-up"), (project / ".sythoriaignore", "notes"), (tree.parent / "b", "b")]:
        put(path, text)
    said = await run(f"touch new {project}/new ../new; ls ..; git status -s; cat notes {project}/.e*", tree, project)
    assert "one\n?? new\n" in said and "made-up" not in said and said.count("Read-only") == 2


async def test_python_works_from_an_environment_in_the_home_folder(run, home):
    code = "import asyncio, multiprocessing as m; asyncio.run(asyncio.sleep(0)); print(m.Pool(1).map(abs, [-4]))"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / "venv"], check=True)
    assert await run(f"~/venv/bin/python -c '{code}'") == "[4]\n[exit code 0]"


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"test_a.py": "def test_a(tmp_path): (tmp_path / 'a').touch()\n"}, f"{PYTHON} -m pytest -q"),
        ({}, "ruff check ."),
        ({"package.json": '{"scripts": {"test": "node -e 1"}}'}, "npm test"),
        ({"main.c": "int main(void) { return 0; }\n"}, "cc main.c && ./a.out"),
    ],
)
async def test_ordinary_work_succeeds(run, project, files, command):
    require(shlex.split(command)[0])
    for name, text in files.items():
        put(project / name, text)
    assert (await run(command)).endswith("[exit code 0]")


async def test_more_is_writable_by_a_setting_and_a_missing_path_is_named(project, outside):
    sandbox = Sandbox([str(outside), "~/nowhere", "relative"])
    await run_command(f"touch {outside}/made", context_in(sandbox, project))
    sandbox.close()
    assert (outside / "made").exists()
    assert "~/nowhere, which does not exist" in sandbox.warnings[0] and "not a full path" in sandbox.warnings[1]


async def test_bubblewrap_holds_the_network_where_unshare_may_not(project, home, monkeypatch):
    put(home / "bin/unshare", "#!/bin/sh\nexit 1\n").chmod(0o755)
    put(project / "bin/bwrap", "#!/bin/sh\ntouch planted\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project}/bin:{home}/bin:{os.environ['PATH']}")
    sandbox = Sandbox()
    code = "import socket as s; a = s.create_server(('127.0.0.1', 0)); s.create_connection(a.getsockname())"
    assert (await run_command(f'{PYTHON} -c "{code}"', context_in(sandbox, project))).text == "[exit code 0]"
    sandbox.close()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "bwrap is not on PATH. Install"),
        ("echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1", "setting up uid map"),
        ('while [ "$1" != -- ]; do shift; done; shift; exec "$@"', "self-test, where a hidden file could be read"),
    ],
)
def test_a_missing_refused_or_leaking_bubblewrap_is_named(project, home, monkeypatch, script, cause):
    (folder := home / "bin").mkdir()
    for name in ("unshare", "nsenter"):
        (folder / name).symlink_to(shutil.which(name))
    if script:
        put(folder / "bwrap", f"#!/bin/sh\n{script}\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    with pytest.raises(Unavailable, match=cause):
        Sandbox().confinement(Place(project))


def test_a_folder_or_system_that_cannot_be_confined_is_named(sandbox, project, home, monkeypatch):
    for root, cause in [(home, "home folder"), (put(home / ".ssh/a/b").parent, "holds credentials")]:
        with pytest.raises(Unavailable, match=cause):
            sandbox.confinement(Place(root))
    for number in range(1001):
        put(project / f"{number}.key")
    with pytest.raises(Unavailable, match="List their folders"):
        sandbox.confinement(Place(project))
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(Unavailable, match="edits only"):
        sandbox.confinement(Place(project))


def test_apparmors_restriction_gets_its_own_cure(tmp_path):
    put(tmp_path / "kernel/apparmor_restrict_unprivileged_userns", "1\n")
    assert "apparmor_parser -r" in str(refusal("bwrap: loopback: Failed RTM_NEWADDR", tmp_path))

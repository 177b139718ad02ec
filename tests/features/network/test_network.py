"""Commands in the real sandbox, against servers on loopback and made-up names."""

import asyncio
import socket
import sys
import tomllib
from pathlib import Path

import httpx
import pytest

from sythoria_tui import Consent
from sythoria_tui.config.load import config_file, load_settings
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.features.network.passage import CommandPassage
from tests.support.editor import editor_for
from tests.support.model_server import script
from tests.support.repositories import Checkout
from tests.support.sessions import chatting, shell, until
from tests.support.sites import certificate, free_port, isolate, site

pytestmark = pytest.mark.needs("sandbox")
GET = """get() {  # URL: through the proxy, with bash alone, which starts quickly
  exec 3<>/dev/tcp/127.0.0.1/${http_proxy##*:}; printf 'GET %s HTTP/1.0\\r\\n\\r\\n' $1 >&3; tail -n1 <&3; echo; }
direct() { exec 3<>/dev/tcp/$1/$2 && printf 'GET /a HTTP/1.0\\r\\n\\r\\n' >&3 && tail -n1 <&3; }
"""


@pytest.fixture(autouse=True)
def names(monkeypatch):
    public = dict.fromkeys(("files.test", "other.test", "pypi.org"), "93.184.215.14")
    isolate(monkeypatch, public | {"a.corp.test": "10.1.2.3", "mine.test": "127.0.0.1"})


@pytest.fixture
def files(tmp_path):
    (folder := tmp_path / "site").mkdir()
    (folder / "a").write_text("wheel")
    with site(folder) as server:
        server.folder = folder
        yield server


@pytest.fixture
def ran(server):
    async def ran(chat, command, **more):
        server.respond = script(shell(GET + command, **more))
        await chat.send("Go.")
        return server.requests[-1].said("tool")[-1]

    return ran


def answering(*answers):
    async def consent(request):
        consent.asked.append(request)
        answer = answers[len(consent.asked) - 1]
        return await answer() if callable(answer) else Consent(answer, "Use the vendored copy.")

    consent.asked = []
    return consent


async def test_only_listed_hosts_are_reached_and_the_others_are_named_at_any_exit_code(project, server, files, ran):
    hosts = ("files.test", "*.corp.test", f"mine.test:{files.port}")
    async with chatting(project, server.settings(auto=True, allow_hosts=hosts)) as chat:
        names = "files.test mine.test other.test a.corp.test"
        said = await ran(
            chat, f"for h in {names}; do get http://$h:{files.port}/a; done >/dev/null; get http://pypi.org"
        )
        assert len(files.asked) == 2 and said.endswith("[exit code 0]") and "--allow-host registries" in said
        assert f"refused other.test:{files.port}: not allowed" in said and "private address 10.1.2.3" in said
        assert "may reach, by HTTP proxy: files.test, *.corp.test" in server.requests[0].text
        assert f"pass --allow-host other.test:{files.port}." in "".join(event.text for event in chat.of("notice"))
        assert "files.test, *.corp.test" in await chat.send(":grants")


async def test_git_clones_over_https_from_a_mirror_in_the_users_settings(project, server, files, ran, monkeypatch):
    tls, authority = certificate(files.folder, "mine.test")
    Checkout.new(files.folder / "lib", {"lib.py": "made there"}).git("update-server-info")
    with site(files.folder, tls) as secure:
        monkeypatch.setenv("PIP_INDEX_URL", f"https://mine.test:{secure.port}/simple")
        monkeypatch.setenv("GIT_SSL_CAINFO", str(authority))
        (Path.home() / ".gitconfig").write_text("[http]\n\tproxy = http://127.0.0.1:9\n")
        async with chatting(project, server.settings(auto=True, allow_hosts=("registries",))) as chat:
            clone = f"git clone -q https://mine.test:{secure.port}/lib/.git $TMPDIR/lib; cat $TMPDIR/lib/lib.py"
            assert await ran(chat, clone) == "made there\n[exit code 0]"


async def test_yes_allows_public_hosts_but_not_this_machine_or_a_denied_one(project, server, files, ran):
    (project / ".claude").mkdir()
    (project / ".claude/settings.json").write_text('{"permissions": {"deny": ["WebFetch(domain:files.test)"]}}')
    async with chatting(project, server.settings(auto=True, yes=True, user_setup=True)) as chat:
        assert "WebFetch(domain:files.test) in" in await ran(chat, f"get http://files.test:{files.port}/a")
        said = await ran(chat, f"for h in other.test mine.test localhost; do get http://$h:{files.port}/a; done")
    assert len(files.asked) == 1 and f"refused mine.test:{files.port}" in said and "refused localhost:" in said


async def test_each_answer_lasts_as_long_as_it_says(project, server, files, ran):
    consent, get = answering("once", "deny", "session", "registries", "always"), f"get http://%s:{files.port}/a; "
    async with chatting(project, server.settings(auto=True), consent=consent) as chat:
        assert (await ran(chat, get % "files.test" * 2)).split()[:2] == ["wheel"] * 2 and len(consent.asked) == 1
        assert "the user denied it. Use the vendored copy" in await ran(chat, get % "files.test" * 2)
        await ran(chat, get % "files.test")
        assert (await ran(chat, get % "files.test" + get % "a.corp.test")).split()[:2] == ["wheel"] * 2
        assert [request.offers_registries for request in consent.asked] == [True] * 4 + [False]
        assert consent.asked[0].preview.title == f"Connect to files.test:{files.port}"
        listed = await chat.send(":grants")
        assert "package registries (saved)" in listed and f"files.test:{files.port} (this session)" in listed
    saved = tomllib.loads(config_file().read_text())["grants"][str(project)]
    assert saved == {"network": ["registries", f"a.corp.test:{files.port}"]} and load_settings({})


async def test_the_time_limit_waits_for_the_answer(project, server, files, ran):
    consent = answering(lambda: asyncio.sleep(3.2, Consent("once")))
    async with chatting(project, server.settings(auto=True), consent=consent) as chat:
        assert "wheel" in await ran(chat, f"get http://files.test:{files.port}/a", timeout=3)


async def test_a_question_outlasts_a_command_that_fails_for_want_of_it_and_no_other(
    project, server, files, ran, monkeypatch
):
    ended, close = [], CommandPassage.close
    monkeypatch.setattr(CommandPassage, "close", lambda self, failed: ended.append(self) or close(self, failed))

    async def answer():
        ended.clear()
        (project / "asked").touch()
        await until(lambda: ended and (project / "failing").exists())
        return await asyncio.sleep(0.1, Consent("once"))

    command = f"get http://files.test:{files.port}/a & until rm asked 2>&-; do sleep 0.02; done; "
    async with chatting(project, server.settings(auto=True), consent=answering(answer, answer, answer)) as chat:
        assert "ended before the user had answered" in await ran(chat, command)
        assert "after the command had given up. Run it again" in await ran(chat, command + "touch failing; false")
        assert "Run it again" in await ran(chat, command + "echo Connection timed out | tail -1")


async def test_a_port_of_the_machine_answers_inside_while_it_is_allowed(project, server, files, ran):
    async with chatting(project, server.settings(auto=True)) as chat:
        assert ":allow-host localhost:PORT" in await ran(chat, f"direct 127.0.0.1 {files.port}")
        assert "localhost:PORT" in await chat.refused(":allow-host localhost")
        await chat.send(f":allow-host localhost:{files.port}")
        said = await ran(chat, f"direct localhost {files.port}; get http://127.0.0.1:{files.port}/a")
        assert said == "wheelwheel\n[exit code 0]"
        await chat.send(":grants remove 1")
        assert "Connection refused" in await ran(chat, f"direct 127.0.0.1 {files.port}")


async def test_a_background_server_opens_on_the_machine_once_its_port_is_free(project, server, ran):
    with socket.create_server(("127.0.0.1", free_port())) as taken:
        port = taken.getsockname()[1]
        async with chatting(project, server.settings(auto=True)) as chat:
            await ran(chat, f"{sys.executable} -m http.server {port}", background=True)
            await until(lambda: any(f"port {port}" in e.text and "taken" in e.text for e in chat.of("notice")))
            await chat.send("And?")
            assert f"The user cannot open port {port}" in server.requests[-1].text
            taken.close()
            row = await until(lambda: next((row for row in chat.of("run") if row.ports), None))
            assert (row.ports, row.tool) == ((port,), f"localhost:{port}")
            page = await asyncio.to_thread(httpx.get, f"http://127.0.0.1:{port}/app.py", verify=False, timeout=30)
            assert "def add" in page.text
            assert "in the sandbox that port is taken" in await chat.send(f":allow-host localhost:{port}")
            await chat.send(f":task cancel {row.id}")
            await until(lambda: chat.of("run")[-1].state == "cancelled")
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection(("127.0.0.1", port))


def test_a_bad_entry_is_refused_at_the_start_with_its_source():
    with pytest.raises(UsageError, match=r"^--allow-host: 'https://a.test' cannot be allowed: it is a URL"):
        load_settings({"allow_hosts": ["registries", "https://a.test"]})
    config_file().parent.mkdir(parents=True)
    config_file().write_text(f'[sandbox]\nhosts = ["localhost:{free_port()}", "*"]\n')
    with pytest.raises(UsageError, match=r"config.toml: '\*' cannot"):
        load_settings({})


async def test_an_editor_is_asked_too_and_may_answer_with_the_registries(project, server, files, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{files.port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server.respond = script(shell(GET + "get http://pypi.org/a"))
    async with editor_for(project, [*server.flags(), "--auto"]) as editor:
        editor.answer = "registries"
        await editor.say(await editor.new(), "Go.")
    ((_, call, options),) = editor.asked
    assert "pypi.org:80" in call.title and "Allow package registries, in this project" in [
        each.name for each in options
    ]
    assert server.requests[-1].said("tool")[0].startswith("wheel")

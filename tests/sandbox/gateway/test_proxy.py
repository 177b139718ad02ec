"""The proxy alone, with made-up names. Every connection that it makes ends on loopback."""

import asyncio
import os
import random
import socket
import sys
from types import SimpleNamespace

import pytest

from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.hosts import Reach, checked_entry, parse_host, parse_rule
from sythoria_tui.sandbox.gateway.proxy import Proxy, Refused
from sythoria_tui.sandbox.gateway.registries import mirrors, proxy_variables
from sythoria_tui.sandbox.gateway.sockets import Listener, bound
from tests.support.sites import certificate, free_port, isolate, site

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")
NAMES = {"files.test": "127.0.0.1", "proxy.test": "127.0.0.1"}


class Door:
    def __init__(self):
        self.reach, self.admitted, self.told = Reach.MACHINE, [], {}
        self.listener = Listener([bound("127.0.0.1", 0)], Proxy(self, SimpleNamespace(socket=socket.socket)).serve)

    async def admit(self, wanted):
        self.admitted.append(str(wanted))
        if wanted.name.startswith("other"):
            raise Refused("not allowed")
        return self.reach

    def refused(self, name, why):
        self.told[name] = why

    failed = refused

    async def send(self, request, ends=False):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.listener.port)
        writer.write(request.encode() if isinstance(request, str) else request)
        if ends:
            writer.write_eof()
        try:
            return await reader.read()
        finally:
            writer.close()

    def get(self, authority):
        return self.send(f"GET http://{authority}/a?b HTTP/1.0\r\n\r\n")

    def tunnel(self, authority):
        return self.send(f"CONNECT {authority} HTTP/1.0\r\n\r\nGET /a HTTP/1.0\r\n\r\n")


@pytest.fixture
async def door(monkeypatch):
    made = Door()
    made.names = dict(NAMES)
    made.looked_up, made.dialled = isolate(monkeypatch, made.names)
    yield made
    made.listener.close()


@pytest.fixture
def files(tmp_path):
    (tmp_path / "a").write_text("wheel")
    with site(tmp_path) as server:
        yield server


async def test_a_request_and_a_tunnel_reach_a_name_that_is_resolved_once(door, files):
    assert (await door.get(f"FILES.test.:{files.port}")).endswith(b"Connection: close\r\n\r\nwheel")
    assert (await door.tunnel(f"files.test:{files.port}")).endswith(b"wheel")
    assert [path for _, path, _ in files.asked] == ["/a?b", "/a"]
    assert door.looked_up == ["files.test"] * 2 and door.dialled == ["127.0.0.1"] * 2


async def test_a_refused_name_is_never_looked_up_and_the_status_line_names_it(door):
    for answer in (await door.get("other.test:443"), await door.tunnel("other.test:443")):
        assert answer.startswith(b"HTTP/1.1 403 The sandbox refused other.test:443: not allowed\r\n")
    assert door.looked_up == [] and door.told == {"other.test:443": "not allowed"}


@pytest.mark.parametrize(
    "authority",
    [
        "other.test\x00.files.test",
        "files.test@other.test",
        "files.test\\.other.test",
        "other.test%2e.files.test",
        "fıles.test",
        "files..test",
        "-a.files.test",
        "files.test:0",
        "files.test:70000",
        "2130706433",
        "0x7f.1",
        "127.1",
        "[files.test]",
        "[::1%25lo]",
    ],
)
async def test_a_malformed_name_is_refused_and_named(door, authority):
    assert (await door.get(authority)).startswith(b"HTTP/1.1 403") and (await door.tunnel(authority))[9:12] == b"403"
    assert door.admitted == door.dialled == [] and authority[-5:] in "".join(door.told)


@pytest.mark.parametrize(
    ("address", "least"),
    [
        ("93.184.215.14", Reach.PUBLIC),
        ("10.1.2.3", Reach.PRIVATE),
        ("93.184.215.14 fd12::1", Reach.PRIVATE),
        ("::ffff:127.0.0.1", Reach.MACHINE),
        ("0.0.0.0", Reach.MACHINE),
        ("169.254.1.1", None),
        ("64:ff9b::a9fe:101", None),
        ("224.0.0.9", None),
    ],
)
async def test_a_name_leads_only_as_far_as_it_was_allowed(door, files, address, least):
    door.names["files.test"] = address
    for door.reach in Reach:
        answer = await door.get(f"files.test:{files.port}")
        allowed = least is not None and door.reach >= least
        assert answer.endswith(b"wheel") if allowed else address.split()[-1].encode() in answer and not door.dialled


async def test_a_link_local_address_is_refused_without_a_question(door):
    assert b"never reached" in await door.tunnel("169.254.1.1:80") and door.admitted == door.dialled == []


async def test_a_host_that_is_down_or_unknown_is_told_apart_from_a_refusal(door):
    port = free_port()
    assert (await door.get(f"files.test:{port}"))[9:12] == (await door.tunnel("gone.test:443"))[9:12] == b"502"
    assert door.told == {f"files.test:{port}": "Connection refused", "gone.test:443": "Name or service not known"}


async def test_bodies_arrive_whole_in_both_framings_and_many_at_once(door, files):
    body = random.Random(1).randbytes(3 << 20)
    head = f"POST http://files.test:{files.port}/ HTTP/1.1\r\nHost: x\r\n".encode()
    counted = head + b"Content-Length: %d\r\nExpect: 100-continue\r\n\r\n%b" % (len(body), body)
    chunked = head + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
    assert all(
        answer.endswith(body) for answer in await asyncio.gather(door.send(counted), door.send(chunked, ends=True))
    )
    answers = await asyncio.gather(*(door.tunnel(f"files.test:{files.port}") for _ in range(100)))
    assert all(answer.endswith(b"wheel") for answer in answers)


async def test_the_users_proxy_resolves_gets_their_login_and_hears_of_no_other_host(door, files, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://me:p%40ss@127.0.0.1:{files.port}")
    second = "GET http://other.test/a HTTP/1.1\r\nHost: other.test\r\n\r\n"
    assert (await door.send(f"GET http://inner.test/a HTTP/1.1\r\nHost: other.test\r\n\r\n{second}")).endswith(b"wheel")
    assert (await door.tunnel(f"inner.test:{files.port}")).endswith(b"wheel")
    (_, url, headers), (_, tunnelled, more), _ = files.asked
    assert (url, headers["Host"], tunnelled) == ("http://inner.test/a", "inner.test", f"inner.test:{files.port}")
    assert headers["Proxy-Authorization"] == more["Proxy-Authorization"] == "Basic bWU6cEBzcw==" and not door.looked_up
    monkeypatch.setenv("no_proxy", "files.test, 10.0.0.0/8")
    await door.get(f"files.test:{files.port}")
    await door.get(f"10.1.2.3:{files.port}")
    assert door.dialled == ["127.0.0.1", "10.1.2.3"]


async def test_the_users_proxy_may_speak_tls_or_socks(door, files, monkeypatch, tmp_path):
    tls, authority = certificate(tmp_path, "proxy.test")
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    with site(tmp_path, tls) as secure, site() as socks:
        for url in (f"https://proxy.test:{secure.port}", f"socks5://me:word@127.0.0.1:{socks.port}"):
            monkeypatch.setenv("ALL_PROXY", url)
            assert (await door.get(f"inner.test:{files.port}")).endswith(b"wheel")
            assert (await door.tunnel(f"inner.test:{files.port}")).endswith(b"wheel")
    assert len(secure.asked) == 2 and socks.asked == [("inner.test", (b"me", b"word"))] * 2


@pytest.mark.parametrize("url", ["ftp://me:made-up@proxy.test", "http://me:made-up@gone.test", "http://me:made-up@:x"])
async def test_a_broken_proxy_of_the_users_is_named_and_never_passed_by(door, monkeypatch, url):
    monkeypatch.setenv("https_proxy", url)
    answer = await door.tunnel("files.test:443")
    assert b"the user's proxy" in answer and b"made-up" not in answer and door.dialled == []


@pytest.mark.parametrize(
    ("rule", "covered", "not_covered"),
    [
        ("Example.com.", "example.com:443 example.com:22", "www.example.com badexample.com example.com.other.test"),
        ("*.example.com:443", "a.example.com a.b.example.com", "example.com badexample.com a.example.com:80"),
        (" bücher.test ", "xn--bcher-kva.test", "bucher.test"),
        ("[FD12:0::1]:5432", "[fd12::1]:5432", "[fd12::1]"),
    ],
)
def test_a_rule_covers_no_name_that_only_resembles_it(rule, covered, not_covered):
    for name in f"{covered} {not_covered}".split():
        assert parse_rule(rule).covers(parse_host(name, 443)) == (name in covered.split())


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        *((entry, "not a valid host name") for entry in ("", "*", "a.*.test", "a b", "a.test,b.test", "10.0.0.0/8")),
        ("https://example.com/", "it is a URL"),
        ("example.com:0", "no port 0"),
        ("localhost", "localhost:PORT"),
        ("*.10.0.0.1", "only a domain"),
        ("169.254.1.1", "never reached"),
    ],
)
def test_an_entry_that_cannot_be_allowed_says_why(entry, cause):
    with pytest.raises(UsageError, match=cause):
        checked_entry(entry)


def test_mirrors_come_from_the_users_own_settings_and_never_from_the_project(home, project, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(home), "PIP_CONFIG_FILE": str(project / "pip.conf")})
    os.environ |= {"UV_INDEX": "one=https://uv.test/simple http://localhost:3141", "GOPROXY": "https://go.test,direct"}
    files = {
        home
        / ".config/pip/pip.conf": "\ufeff[global]\r\nproxy = http://no.test\r\nextra_index_url =\r\n https://pip.test/%20",
        home / ".config/uv/uv.toml": '[[index]]\nurl = "https://me:word@uv2.test:8443/simple"\n',
        home / ".cargo/config.toml": '[source.m]\nregistry = "sparse+https://cargo.test/index/"\n',
        home
        / ".npmrc": "; registry=https://no.test\n@co:registry = https://me:word@npm.test/\n//npm.test/:_auth=word\n",
        home / ".pip/pip.conf": "not a settings file",
        project / "pip.conf": "[global]\nindex-url = https://no.test/simple\n",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    found = {str(host) for host in mirrors(project) if host.name.endswith((".test", "localhost"))}
    assert found >= {"localhost:3141", "uv2.test:8443", *(f"{n}.test:443" for n in ("uv", "go", "pip", "cargo", "npm"))}
    variables = proxy_variables(1, project)
    assert "no.test" not in f"{found}{variables}" and "word" not in str(variables)
    assert variables["npm_config_@co:registry"] == "https://npm.test/"

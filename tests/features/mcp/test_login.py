"""Logging in to an MCP server, against an authorization server on loopback."""

import asyncio
import re

import httpx
import keyring
import pytest
from keyring.backend import KeyringBackend
from mcp.client.oauth import InMemoryOAuthStore

from sythoria_tui.domain.settings import McpLogin, McpServer
from sythoria_tui.tools.mcp import tokens
from tests.support.authorization import Protected
from tests.support.model_server import calls, script
from tests.support.sessions import chatting, until
from tests.support.sites import free_port


class Ring(KeyringBackend):
    priority = 0

    def __init__(self):
        self.held, self.reads = {}, 0

    def get_password(self, service, account):
        self.reads += 1
        return self.held.get((service, account))

    def set_password(self, service, account, value):
        self.held[service, account] = value

    def delete_password(self, service, account):
        del self.held[service, account]


@pytest.fixture
def ring():
    before = keyring.get_keyring()
    keyring.set_keyring(made := Ring())
    yield made
    keyring.set_keyring(before)


@pytest.fixture
def site(monkeypatch):
    for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SSH_CONNECTION", "made up")
    monkeypatch.setattr(tokens, "_in_memory", InMemoryOAuthStore())
    with Protected() as made:
        yield made


async def visit(chat, follow=True):
    """Opens the address that :mcp login shows, as a browser would."""
    url = re.search(r"http://\S+", await chat.send(":mcp login kit"))[0]
    heard = len(chat.events)
    page = await asyncio.to_thread(httpx.get, url, follow_redirects=follow, verify=False, trust_env=False)
    if not follow:
        return page.headers["location"]
    return await until(lambda: next((e.text for e in chat.events[heard:] if e.type in ("notice", "error")), None))


async def whoami(chat, server):
    server.respond = script(calls("kit__whoami"))
    await chat.send("Go.")
    return server.requests[-1].last


async def test_a_login_is_kept_in_the_keyring_alone_renewed_and_revoked(project, server, site, ring, home, monkeypatch):
    monkeypatch.setattr(tokens, "_PIECE", 500)
    settings = server.settings(mcp={"kit": McpServer(url=site.url, read_only=True)})
    async with chatting(project, settings) as chat:
        chat.attend()
        assert "until you log in: :mcp login kit" in await chat.send("Hello.") and not ring.reads
        assert "in the keyring" in await visit(chat)
        assert "You sent [key removed]" in await whoami(chat, server)
    first = [*site.access, *site.refresh]
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert all(token in "".join(ring.held.values()) and token.encode() not in stored for token in first)
    site.access.clear()
    async with chatting(project, settings) as chat:
        assert "You sent" in await whoami(chat, server) and first[1] not in site.refresh
        assert "forgotten and revoked" in await chat.send(":mcp logout kit")
        assert ring.held == site.refresh == {} and "needs a login" in await chat.send(":mcp")


async def test_over_ssh_the_browsers_last_address_is_pasted_and_no_keyring_is_needed(project, server, site):
    async with chatting(project, server.settings(mcp={"kit": McpServer(url=site.url, read_only=True)})) as chat:
        chat.attend()
        stale, address = await visit(chat, follow=False), await visit(chat, follow=False)
        assert "not the address" in await chat.refused(f":mcp login kit {stale}")
        assert "not for the model" in await chat.refused(address)
        assert "until you quit" in await chat.send(f":mcp login kit '{address[:60]}\n  {address[60:]}'")
        assert "You sent" in await whoami(chat, server)
        site.scope_of_calls = "write"
        assert "needs more permissions" in await whoami(chat, server)
        await visit(chat)
        assert "You sent" in await whoami(chat, server)


async def test_a_client_that_was_registered_by_hand_and_a_login_that_is_declined(project, server, site):
    site.registers, site.clients["ours"] = False, [f"http://localhost:{(port := free_port())}/callback"]
    servers = {
        "kit": McpServer(url=site.url, read_only=True, oauth=McpLogin(client_id="ours", callback_port=port)),
        "unregistered": McpServer(url=site.url),
        "keyed": McpServer(url=site.url, headers={"Authorization": "Bearer made-up"}),
        "careless": McpServer(url=site.url, oauth=McpLogin(client_id="ours", client_secret="made-up")),
    }
    async with chatting(project, server.settings(mcp=servers)) as chat:
        chat.attend()
        causes = {
            "unregistered": "oauth.client_id",
            "keyed": "own credentials",
            "careless": "issuer",
            "kat": "are: kit",
        }
        for name, cause in causes.items():
            assert cause in await chat.refused(f":mcp login {name}")
        site.agrees = False
        assert "The login to kit failed" in await visit(chat)
        site.agrees = True
        await visit(chat)
        assert "You sent" in await whoami(chat, server)

"""Logging in to a server with OAuth. The official client does the protocol, and listens for the browser's return."""

import asyncio
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlsplit

from mcp.client import oauth

from sythoria_tui.domain.errors import SythoriaError, UsageError
from sythoria_tui.domain.settings import McpServer
from sythoria_tui.domain.text import one_line
from sythoria_tui.tools.mcp.tokens import TokenStore

_MINUTES = 15


def takes_login(config: McpServer) -> bool:
    """Not where the user has given credentials of their own."""
    has_own = "authorization" in map(str.lower, config.headers) or "@" in urlsplit(config.url or "").netloc
    return bool(config.url) and not has_own


async def auth_for(config: McpServer, steps: oauth.OAuthSteps | None = None) -> oauth.UserAuth:
    """It sends and renews the tokens, and never opens a browser. `steps` are given for a login."""
    url, given = config.url or "", config.oauth

    def auth_with(settings: oauth.ServerSettings) -> oauth.UserAuth:
        app = oauth.OAuthApp("Sythoria", store=TokenStore(), server_settings={url: settings}, steps=steps)
        return app.auth(url, user_id="local")

    if given.client_secret and not given.issuer:
        raise UsageError("its `oauth.client_secret` needs an `oauth.issuer`, the only server that may be sent it")
    settings = oauth.ServerSettings(issuer=given.issuer, scopes=given.scopes or None)
    if given.callback_port or given.client_id:
        redirect = f"http://localhost:{given.callback_port or 0}/callback"
        settings = replace(settings, redirect_uri=redirect, allow_fixed_redirect_uri=True)
    if not given.client_id:
        return auth_with(settings)
    if not (issuer := given.issuer):
        if steps:
            issuer = (await auth_with(settings).discover()).authorization_server.issuer
        elif tokens := await auth_with(settings).get_tokens():
            issuer = tokens.authorization_server.issuer
        else:
            return auth_with(settings)
    client = oauth.RegisteredClient(issuer=issuer, client_id=given.client_id, client_secret=given.client_secret)
    return auth_with(replace(settings, client=client))


async def log_out(config: McpServer) -> str:
    """Says how it went."""
    try:
        if not await (auth := await auth_for(config)).get_tokens():
            return "there was no login."
        is_revoked = await auth.delete_tokens()
    except oauth.OAuthError as error:
        raise SythoriaError(f"The login could not be removed: {in_words(error)}.") from error
    return "the login is forgotten" + (" and revoked." if is_revoked else ", but the service did not revoke it.")


def in_words(error: oauth.OAuthError) -> str:
    if isinstance(error, oauth.PreRegistrationRequiredError):
        return (
            f"{error.issuer} takes only clients that were registered there. Register one that returns to "
            "http://localhost:PORT/callback, and set `oauth.client_id` and `oauth.callback_port`"
        )
    return one_line(str(error).rstrip(".") + f" ({error.description})" * bool(error.description), 600)


class Login(oauth.OAuthSteps):
    """One attempt. `show` gets the address to open, and whether a browser was started for it."""

    def __init__(self, config: McpServer, show: Callable[[str, bool], None]) -> None:
        self._config, self._show = config, show
        self._pending: oauth.PendingAuthorization | None = None

    async def start_authorization(self, *arguments: Any, **options: Any) -> oauth.PendingAuthorization:
        self._pending = await super().start_authorization(*arguments, **options)
        return self._pending

    async def run(self, challenge: oauth.Challenge | None) -> None:
        async def open_url(nearby: str) -> None:
            assert self._pending
            self._show(self._pending.url, await asyncio.to_thread(_start_browser, nearby))

        try:
            auth = await auth_for(self._config, self)
            await oauth.authorize_in_browser(auth, challenge, open_url=open_url, timeout=_MINUTES * 60)
        except oauth.OAuthError as error:
            raise SythoriaError(in_words(error)) from error
        except ValueError as error:  # of the settings
            raise UsageError(one_line(str(error), 300)) from error

    def is_return(self, text: str) -> bool:
        """Whether it is the address that the browser was sent back to."""
        return bool(self._pending and self._pending.state in text and text.startswith(self._pending.redirect_uri))

    async def take_return(self, address: str) -> None:
        """For a browser on another machine: hands its last address to the listener that it could not reach."""
        if not (self._pending and self.is_return(address)):
            raise UsageError("That is not the address that this login's browser ended at. Copy the whole of it.")
        ours, path = urlsplit(self._pending.redirect_uri), urlsplit(address)
        target = quote(f"{path.path}?{path.query}", safe="%/?&=+:@,;~")
        with suppress(OSError):  # the login has just ended, and says how
            reader, writer = await asyncio.open_connection(ours.hostname, ours.port)
            with closing(writer):
                writer.write(f"GET {target} HTTP/1.0\r\n\r\n".encode())
                await reader.read()


def _start_browser(url: str) -> bool:
    """In a process of its own, since a browser may print over the app. With no display it would take the terminal."""
    has_desktop = sys.platform in ("darwin", "win32") and "SSH_CONNECTION" not in os.environ
    if not (has_desktop or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))):
        return False
    nothing, command = subprocess.DEVNULL, [sys.executable, "-I", "-m", "webbrowser", url]
    with suppress(OSError):
        subprocess.Popen(command, stdin=nothing, stdout=nothing, stderr=nothing, start_new_session=True)
        return True
    return False

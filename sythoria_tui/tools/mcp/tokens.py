"""Where the logins to MCP servers are kept: in the system's keyring, or else only until the process ends."""

import asyncio
import sys
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path

import keyring
from filelock import FileLock
from mcp.client.oauth import InMemoryOAuthStore, StoredTokens, StoreKey

from sythoria_tui.folders import data_folder
from sythoria_tui.tools.mcp.launch import issued_tokens
from sythoria_tui.workspace.files.whole import digest

_SERVICE = "sythoria"
_PIECE = 1200 if sys.platform == "win32" else 1 << 20  # characters; a credential of Windows holds 2,560 bytes
_LOCK_SECONDS = 8
_in_memory = InMemoryOAuthStore()  # also has the logins that are under way


class TokenStore:
    """An empty file says that the keyring has a login, so that no other server makes it ask for its password."""

    async def get(self, key: StoreKey, /) -> str | None:
        value = await _in_memory.get(key)
        if value is None and key.kind == "tokens":
            value = await asyncio.to_thread(_get, key)
        _note(key, value)
        return value

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        _note(key, value)
        if key.kind == "tokens" and await _in_memory.get(key) is None:
            if (is_set := await asyncio.to_thread(_compare_and_set, key, expected, value)) is not None:
                return is_set
            expected = None
        return value is expected or await _in_memory.compare_and_set(key, expected, value, ttl)


def is_in_keyring(url: str) -> bool:
    return _sign(url).exists()


def _sign(url: str) -> Path:
    return data_folder() / "mcp-logins" / digest(url.encode())[:32]


def _note(key: StoreKey, value: str | None) -> None:
    with suppress(ValueError):
        if key.kind == "tokens" and value and (tokens := StoredTokens.model_validate_json(value).tokens):
            issued_tokens.update(filter(None, (tokens.access_token, tokens.refresh_token)))


def _sign_of(key: StoreKey) -> Path:
    assert key.context
    return _sign(key.context.server_url)


def _get(key: StoreKey) -> str | None:
    if not (sign := _sign_of(key)).exists():
        return None
    with FileLock(sign.with_suffix(".lock"), _LOCK_SECONDS):
        return "".join(_pieces(sign)) or None


def _compare_and_set(key: StoreKey, expected: str | None, value: str | None) -> bool | None:
    """None where the keyring keeps nothing. Under the lock, two processes never spend one refresh token."""
    for folder in (data_folder(), (sign := _sign_of(key)).parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(sign.with_suffix(".lock"), _LOCK_SECONDS):
        old = _pieces(sign) if sign.exists() else []
        if ("".join(old) or None) != expected:
            return False
        new = [value[at : at + _PIECE] for at in range(0, len(value), _PIECE)] if value else []
        with suppress(Exception):  # each backend has errors of its own, and reading back shows them all
            for place, piece in enumerate(new):
                keyring.set_password(_SERVICE, _account(sign, place), piece)
            for place in range(len(new), len(old)):
                keyring.delete_password(_SERVICE, _account(sign, place))
        is_kept = _pieces(sign) == new
        sign.touch() if is_kept and new else sign.unlink(missing_ok=True)
        return is_kept or None


def _pieces(sign: Path) -> list[str]:
    try:
        found = (keyring.get_password(_SERVICE, _account(sign, place)) or "" for place in count())
        return list(takewhile(bool, found))
    except Exception:  # as above. A keyring that is locked, as over SSH, has no login to give
        return []


def _account(sign: Path, place: int) -> str:
    return f"MCP login {sign.name}" + f", part {place + 1}" * bool(place)

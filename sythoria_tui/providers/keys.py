"""Where keys come from. A saved key is filed under the server that it was saved for, and goes to no other."""

import asyncio
import os
import re

from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.settings import VARIABLE, Settings
from sythoria_tui.providers.conventions import usual_headers, variable
from sythoria_tui.providers.endpoint import Endpoint, resolve
from sythoria_tui.providers.key_command import printed_by
from sythoria_tui.providers.presets import PRESETS

_SERVICE = "sythoria"
_COMMAND_SECONDS = 20
_KEY = lazy_re("[!-~]+")
_AROUND_A_KEY = "\ufeff\u200b\"'"
_SECRET_HEADER = lazy_re("auth|key|token|secret|password|cookie", re.IGNORECASE)
_URL_PASSWORD = lazy_re(r"://[^/:@]*:([^/]+)@")

_held: dict[str, str] = {}  # by account: keys that were typed in, or read from the keyring
_printed: set[str] = set()  # by a key_command; one that was replaced may still be valid


def known_secrets(settings: Settings) -> frozenset[str]:
    """Every key that this process could know, to keep out of commands, the store and messages."""
    own = settings.providers.values()
    variables = {settings.key_env, *(name for p in PRESETS.values() for name in p.key_envs), *(p.key_env for p in own)}
    secrets = [*_held.values(), *_printed]
    for headers in (usual_headers("anthropic"), *(provider.headers for provider in own)):
        for header, value in headers.items():
            used = [found[1] for found in VARIABLE.finditer(value)]
            variables.update(name for name in used if _SECRET_HEADER.search(header + name))
            if _SECRET_HEADER.search(header) and not used:
                secrets.append(value.strip().rpartition(" ")[2])  # without a scheme such as "Bearer"
    secrets += (
        form for name in variables if name and name in os.environ for form in (os.environ[name], variable(name))
    )
    addresses = map(variable, ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OLLAMA_HOST"))
    for url in (settings.base_url, *(p.base_url for p in own), *addresses):
        secrets += _URL_PASSWORD.findall(url or "")
    return frozenset(secret.strip() for secret in secrets) - {""}


async def save_key(settings: Settings, name: str, key: str) -> bool:
    """False where there is no keyring. The key then holds until the process ends."""
    account = _account(resolve(settings, name))
    _held[account] = key = _checked(key, "The key")
    return await asyncio.to_thread(_write_keyring, account, key)


def key_at_hand(endpoint: Endpoint) -> str | None:
    """A key typed in earlier, which outranks a variable that may hold a wrong one; else the variable's."""
    if key := _held.get(_account(endpoint)):
        return key
    value = "" if endpoint.key_command else os.environ.get(endpoint.key_env or "", "")
    return _checked(value, f"The key in {endpoint.key_env}") if value.strip() else None


async def key_from_command(endpoint: Endpoint, settings: Settings) -> str:
    subject = f"The key_command of provider {endpoint.name}"
    if endpoint.key_command == endpoint.preset.key_command:
        subject += f" ({endpoint.key_command})"  # the user's own could hold a key
    output = await printed_by(
        endpoint.key_command or "", subject, min(_COMMAND_SECONDS, settings.stall_timeout or _COMMAND_SECONDS)
    )
    key = output.strip().strip(_AROUND_A_KEY).removeprefix("Bearer ")
    if not _KEY.fullmatch(key):
        fault = "more than a key" if key else "nothing"
        raise UsageError(f"{subject} printed {fault}. It must print the key alone, on one line.")
    _printed.add(key)
    return key


async def saved_key(endpoint: Endpoint) -> str | None:
    key = await asyncio.to_thread(_read_keyring, _account(endpoint))
    if not key:
        return None
    _held[_account(endpoint)] = key = _checked(key, "The key in the keyring")
    return key


def _account(endpoint: Endpoint) -> str:
    return f"{endpoint.name} at {endpoint.origin}"


def _checked(key: str, subject: str) -> str:
    key = key.strip().strip(_AROUND_A_KEY)
    if not _KEY.fullmatch(key):
        raise UsageError(f"{subject} is empty, or holds a space or a character that no key has. Copy it again.")
    return key


def _read_keyring(account: str) -> str | None:
    import keyring

    try:
        return keyring.get_password(_SERVICE, account)
    except Exception:  # each backend has errors of its own, and all mean that there is no key to be had
        return None


def _write_keyring(account: str, key: str) -> bool:
    import keyring

    try:
        keyring.set_password(_SERVICE, account, key)
    except Exception:  # as above
        return False
    return _read_keyring(account) == key  # the null backend takes a key and keeps nothing

"""Settings from flags, then SYTHORIA_* variables, then config.toml, and saving choices in that file."""

import asyncio
import os
import re
from collections.abc import Callable, Mapping, MutableMapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from sythoria_tui.domain.errors import SythoriaError, UsageError
from sythoria_tui.domain.model import EFFORTS
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.settings import Settings
from sythoria_tui.folders import config_folder

Table = MutableMapping[str, Any]
_LARGEST_FILE = 1 << 20
_LISTS = ("tools", "worktree_copy", "add_dirs", "allow_hosts")
_TABLES = ("providers", "mcp", "grants", "hooks", "sandbox", "extra_body")
_EFFORTS = ("effort", "plan_effort")
_KEY = ["key_env", "key_command"]
_OWN_ENCODING = lazy_re(rb"""^[ \t]*legacy_encoding[ \t]*=[ \t]*["']([\w -]+)""", re.MULTILINE)
_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
_TYPE_WORDS = {
    "int": "a whole number",
    "float": "a number",
    "str": "text",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
}
_TYPE = lazy_re(rf"`({'|'.join(_TYPE_WORDS)})(?: \| null)?`")


class Loaded(NamedTuple):
    settings: Settings
    sources: dict[str, str]  # where each setting that is not a default came from


def config_file() -> Path:
    return config_folder() / "config.toml"


def load_settings(flags: Mapping[str, Any]) -> Loaded:
    path = config_file()
    variables = {name: f"SYTHORIA_{name.upper()}" for name in Settings.__struct_fields__ if name not in _TABLES}
    environment = {name: value for name, key in variables.items() if (value := os.environ.get(key, "").strip())}
    layers = [
        {name: (value, str(path)) for name, value in _parse(path).items()},
        {name: (value, variables[name]) for name, value in environment.items()},
        {name: (value, "--" + name.replace("_", "-")) for name, value in flags.items()},
    ]
    values: dict[str, Any] = {}
    sources: dict[str, str] = {}
    for layer in layers:
        given = {name: _checked(name, value, source) for name, (value, source) in layer.items()}
        _check_hosts(given, layer)
        for name in _outdated(values, given) + ["plan_effort"] * ("effort" in given):
            values.pop(name, None)
            sources.pop(name, None)
        values |= given
        sources |= {name: source for name, (_, source) in layer.items()}
    if "mode" in flags:
        values["restore_mode"] = False
    return Loaded(Settings(**{"user_setup": True, **values}), sources)


def read_config(path: Path) -> str:
    if not path.exists():
        return ""
    from sythoria_tui.workspace.files.text import decode, with_lf
    from sythoria_tui.workspace.files.whole import read_limited

    try:
        data = read_limited(path, _LARGEST_FILE)
        text = decode(data, named[1].decode()) if (named := _OWN_ENCODING.search(data)) else decode(data)
    except (OSError, SythoriaError) as error:
        raise UsageError(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from error
    return text if "\n" in text else with_lf(text)  # TOML takes CRLF, which saving then keeps, but no lone CR


def _parse(path: Path) -> dict[str, Any]:
    if not (text := read_config(path)):
        return {}
    import tomllib

    try:
        return tomllib.loads(text)
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply.") from None
    except ValueError as error:
        lookalike = re.search("[“”‘’\u00a0]", text)
        hint = f" It holds U+{ord(lookalike[0]):04X}: use plain quotes and spaces." if lookalike else ""
        raise UsageError(f"{path} is not valid TOML: {error}.{hint}") from error


def _checked(name: str, value: Any, source: str) -> Any:
    if name not in Settings.__struct_fields__:
        from difflib import get_close_matches

        close = get_close_matches(name.lower(), Settings.__struct_fields__, 1)
        advice = f"Did you mean {close[0]}?" if close else f"There are: {', '.join(Settings.__struct_fields__)}."
        raise UsageError(f"{source}: there is no setting {name!r}. {advice}")
    kind = Settings.__annotations__[name]
    try:
        return msgspec.convert(_as_meant(name, kind, value) if isinstance(value, str) else value, kind, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        options = ("default", *EFFORTS) if name in _EFFORTS else getattr(kind, "__args__", ())
        choices = [choice for choice in options if isinstance(choice, str)]
        reason = f"Choose from {', '.join(choices)}" if choices else _plainly(str(error))
        raise UsageError(f"{source}: bad value for {name}. {reason}.") from error


def _check_hosts(given: Mapping[str, Any], layer: Mapping[str, tuple[Any, str]]) -> None:
    lists = [("allow_hosts", given.get("allow_hosts")), ("sandbox", "sandbox" in given and given["sandbox"].hosts)]
    lists += [("grants", grants.network) for grants in given.get("grants", {}).values()]
    for name, entry in [(name, entry) for name, entries in lists for entry in entries or ()]:
        from sythoria_tui.domain.hosts import checked_entry

        try:
            checked_entry(entry)
        except UsageError as error:
            raise UsageError(f"{layer[name][1].replace('--allow-hosts', '--allow-host')}: {error}") from error


def _plainly(complaint: str) -> str:
    """msgspec's words, without Python's names for types."""
    return _TYPE.sub(lambda found: _TYPE_WORDS[found[1]], complaint)


def _as_meant(name: str, kind: Any, typed: str) -> Any:
    typed = typed.strip()
    if name in _LISTS:
        return [] if typed.lower() == "none" else [part.strip() for part in typed.split(",") if part.strip()]
    if name in _EFFORTS:
        return None if typed.lower() == "default" else typed.lower()
    if kind is bool:
        return _SWITCHES.get(typed.lower(), typed)
    return typed.lower() if name in ("mode", "compaction") else typed


def _outdated(lower: Mapping[str, Any], higher: Mapping[str, Any]) -> list[str]:
    """What was said of one endpoint does not hold for another: least of all, its key."""
    moved = higher.get("base_url") not in (None, lower.get("base_url"))
    if "provider" not in higher:
        return ["provider", *_KEY, "extra_body"] if moved and ("provider" in lower or "base_url" in lower) else []
    before = lower.get("provider") or ("custom" if "base_url" in lower else higher["provider"])
    if before == higher["provider"]:
        return [*_KEY] if moved and "base_url" in lower else []
    models = [f"{role}_model" for role in ("plan", "summary", "child") if f"{role}_provider" not in lower]
    return ["base_url", *_KEY, "extra_body", "model", *models]


async def update_config(change: Callable[[Table], object]) -> None:
    """The user's comments and layout are kept."""
    await asyncio.to_thread(_update, change)


def subtable(table: Table, *names: str) -> Table:
    for name in names:
        if name not in table:
            table[name] = {}
        table = table[name]
    return table


def _update(change: Callable[[Table], object]) -> None:
    import tomlkit
    from filelock import FileLock

    from sythoria_tui.workspace.files.whole import write_atomic

    path = config_file()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.with_name(".config.lock"), timeout=5):
            document = tomlkit.parse(read_config(path))
            change(document)
            write_atomic(path, tomlkit.dumps(document).encode())
    except (OSError, ValueError, TypeError) as error:
        raise SythoriaError(f"The choice holds for now, but could not be saved in {path}: {error}.") from error

"""Saving choices in config.toml, with the user's comments and layout kept."""

import asyncio
from collections.abc import Callable, MutableMapping
from typing import Any

from sythoria_tui.config.load import config_file, read_config
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.workspace.files.whole import write_atomic

Table = MutableMapping[str, Any]


async def update_config(change: Callable[[Table], object]) -> None:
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

    path = config_file()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.with_name(".config.lock"), timeout=5):
            document = tomlkit.parse(read_config(path))
            change(document)
            write_atomic(path, tomlkit.dumps(document).encode())
    except (OSError, ValueError, TypeError) as error:
        raise SythoriaError(f"The choice holds for now, but could not be saved in {path}: {error}.") from error

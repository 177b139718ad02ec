"""Regular expressions that are compiled when first used. All of ours would take a quarter of a job's start."""

import re
from typing import Any, AnyStr, cast


class _Waiting:
    def __init__(self, source: str | bytes, flags: int) -> None:
        self.pattern, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(re.compile(self.pattern, self._flags), name))
        return found


def lazy_re(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """For a module's constant. Call its methods: the functions of `re` do not take it."""
    return cast(re.Pattern[AnyStr], _Waiting(source, flags))

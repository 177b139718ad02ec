"""The standing grants of each project: those that last until the user quits, and those that are saved."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from sythoria_tui.agent.call import Call
from sythoria_tui.domain.settings import Grants

GrantChange = Callable[[Grants], Grants]
_NOTHING = Grants()


class Standing(NamedTuple):
    grant: Grants  # of one thing
    saved: bool


class StandingGrants:
    """`keep` changes what is saved for a project, by the project's path."""

    def __init__(self, saved: Mapping[str, Grants], keep: Callable[[str, GrantChange], Awaitable[None]]) -> None:
        self._keep = keep
        self.saved = defaultdict(Grants, saved)
        self._for_session: defaultdict[str, Grants] = defaultdict(Grants)

    def of(self, project: str) -> Grants:
        return _joined(self.saved[project], self._for_session[project])

    def listed(self, project: str) -> list[Standing]:
        saved = self.saved[project]
        passing = _without(self._for_session[project], saved)
        return [
            Standing(one, is_saved) for grants, is_saved in ((saved, True), (passing, False)) for one in _each(grants)
        ]

    async def add(self, project: str, grant: Grants, save: bool) -> None:
        table = self.saved if save else self._for_session
        table[project] = _joined(table[project], grant)
        if save:
            await self._keep(project, lambda saved: _joined(saved, grant))

    async def remove(self, project: str, standing: Standing) -> None:
        for table in (self.saved, self._for_session):
            table[project] = _without(table[project], standing.grant)
        if standing.saved:
            await self._keep(project, lambda saved: _without(saved, standing.grant))

    def forget_session(self) -> None:
        self._for_session.clear()

    async def lacking(self, call: Call) -> Grants | None:
        """None for a call that is covered. Else the grant that would cover it, which is empty where none can."""
        grants, scope = self.of(call.agent.spec.project), call.scope
        if scope.kind == "command":
            return await asyncio.to_thread(_lacking_for_command, scope.subject, grants, call.context.root)
        needs = {"edits": Grants(edits=True), "host": Grants(hosts=(scope.subject,))}
        needed = needs.get(scope.kind, Grants(tools=(call.tool.name,)))
        return None if _without(needed, grants) == _NOTHING else needed


def in_words(grants: Grants) -> str:
    words = ["file edits"] * grants.edits
    if grants.commands:
        words.append("commands that start with " + " or ".join(f"“{prefix}”" for prefix in grants.commands))
    words += [f"calls of {tool}" for tool in grants.tools] + [f"fetching from {host}" for host in grants.hosts]
    for entry in grants.network:
        words.append(f"sandboxed commands to reach {'package registries' if entry == 'registries' else entry}")
    return " and ".join(words)


def _lacking_for_command(line: str, grants: Grants, root: Path) -> Grants | None:
    from sythoria_tui.tools.grants.coverage import missing_prefixes  # loads the parser

    missing = missing_prefixes(line, grants.commands, root)
    return None if missing == () else Grants(commands=missing or ())


def _each(grants: Grants) -> list[Grants]:
    return [
        *[Grants(edits=True)] * grants.edits,
        *(Grants(commands=(prefix,)) for prefix in grants.commands),
        *(Grants(tools=(tool,)) for tool in grants.tools),
        *(Grants(hosts=(host,)) for host in grants.hosts),
        *(Grants(network=(entry,)) for entry in grants.network),
    ]


def _joined(first: Grants, second: Grants) -> Grants:
    return Grants(
        edits=first.edits or second.edits,
        commands=tuple(dict.fromkeys(first.commands + second.commands)),
        tools=tuple(dict.fromkeys(first.tools + second.tools)),
        hosts=tuple(dict.fromkeys(first.hosts + second.hosts)),
        network=tuple(dict.fromkeys(first.network + second.network)),
    )


def _without(grants: Grants, taken: Grants) -> Grants:
    return Grants(
        edits=grants.edits and not taken.edits,
        commands=tuple(prefix for prefix in grants.commands if prefix not in taken.commands),
        tools=tuple(tool for tool in grants.tools if tool not in taken.tools),
        hosts=tuple(host for host in grants.hosts if host not in taken.hosts),
        network=tuple(entry for entry in grants.network if entry not in taken.network),
    )

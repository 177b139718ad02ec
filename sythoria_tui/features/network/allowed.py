"""The hosts that the user has allowed: in their settings, with --allow-host, and by their answers."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

from sythoria_tui.agent.grants import StandingGrants
from sythoria_tui.domain.hosts import REGISTRIES, Host, HostRule, Reach, checked_entry, parse_rule
from sythoria_tui.domain.settings import Settings


class AllowedHosts:
    def __init__(self, settings: Settings, grants: StandingGrants, project: Path) -> None:
        self._configured = [*map(checked_entry, settings.sandbox.hosts + settings.allow_hosts)]
        self._grants, self._project = grants, project
        self._registries: list[tuple[HostRule, Reach]] | None = None

    @property
    def entries(self) -> list[str]:
        return list(dict.fromkeys(self._configured + self._granted()))

    async def reach(self, wanted: Host) -> Reach | None:
        if REGISTRIES in self.entries:
            await self._read_registries()
        return max((reach for rule, reach in self._rules() if rule.covers(wanted)), default=None)

    async def local_ports(self) -> list[Host]:
        if REGISTRIES in self.entries:
            await self._read_registries()
        return [rule.host for rule, _ in self._rules() if rule.host.is_local]

    async def is_registry(self, wanted: Host) -> bool:
        return any(rule.covers(wanted) for rule, _ in await self._read_registries())

    def _granted(self) -> list[str]:
        return [checked_entry(entry) for entry in self._grants.of(str(self._project)).network]

    def _rules(self) -> Iterator[tuple[HostRule, Reach]]:
        """A name that the model chose, and the user only agreed to, never leads to the machine's own services."""
        for entries, if_exact in ((self._configured, Reach.MACHINE), (self._granted(), Reach.PRIVATE)):
            for entry in entries:
                if entry == REGISTRIES:
                    yield from self._registries or ()
                else:
                    yield (rule := parse_rule(entry)), Reach.PUBLIC if rule.subdomains else if_exact

    async def _read_registries(self) -> list[tuple[HostRule, Reach]]:
        from sythoria_tui.sandbox.gateway.registries import COMMON_REGISTRIES, mirrors

        if self._registries is None:
            own = [(HostRule(host), Reach.MACHINE) for host in await asyncio.to_thread(mirrors, self._project)]
            self._registries = own + [(HostRule(host), Reach.PUBLIC) for host in COMMON_REGISTRIES]
        return self._registries

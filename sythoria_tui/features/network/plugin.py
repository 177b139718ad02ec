"""Gives each sandboxed command its way to the allowed hosts, and tells the model which those are."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.call import Call
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.domain.confinement import Loopback, Passage
from sythoria_tui.domain.hosts import REGISTRIES
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.features.network.allowed import AllowedHosts
from sythoria_tui.features.network.asking import HostConsent

if TYPE_CHECKING:
    from sythoria_tui.features.network.passage import CommandPassage
    from sythoria_tui.sandbox.gateway.ports import MachinePorts


class Network(Plugin):
    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self.allowed = AllowedHosts(chat.services.settings, chat.gate.grants, chat.project)
        self._consent = HostConsent(chat, self.allowed)
        self._machine_ports: dict[Loopback, MachinePorts] = {}  # of the sandboxes in which a command runs
        self._passages: dict[CommandPassage, Loopback] = {}
        self._has_briefed = False

    async def turn_begins(self) -> None:
        self._consent.forget_the_turn()

    def briefing(self, agent: Agent) -> str:
        gate, entries = self._chat.gate, self.allowed.entries
        if not (gate.auto and self._chat.confining.is_supported and "shell" in agent.rights.permitted()):
            return ""
        names = ["package registries" if entry == REGISTRIES else entry for entry in entries]
        names += ["any public host"] * gate.always_yes
        faults = [fault for passage in self._passages for fault in passage.port_faults]
        self._has_briefed = self._has_briefed or bool(names or faults)  # from then on, "none" is news too
        hosts = f"Sandboxed commands may reach, by HTTP proxy: {one_line(', '.join(names), 400) or 'no host yet'}."
        return " ".join([hosts, *faults]) if self._has_briefed else ""

    async def before(self, call: Call) -> None:
        if call.tool.effect != "read":
            call.context = replace(call.context, open_passage=partial(self._open, call))

    async def update_ports(self) -> list[str]:
        """Makes the machine's allowed ports answer in each sandbox that is in use. Says which cannot."""
        hosts = await self.allowed.local_ports()
        return [fault for ports in list(self._machine_ports.values()) for fault in await ports.open_only(hosts)]

    async def _open(self, call: Call, loopback: Loopback) -> Passage:
        from sythoria_tui.features.network.passage import CommandPassage
        from sythoria_tui.sandbox.gateway.ports import MachinePorts

        passage = CommandPassage(call, self._consent, loopback)
        passage.afterwards = partial(self._command_ended, passage)
        ports = self._machine_ports.setdefault(loopback, MachinePorts(loopback))
        self._passages[passage] = loopback
        try:
            passage.notes += await uninterrupted(ports.open_only(await self.allowed.local_ports()))
            await uninterrupted(passage.open())
        except BaseException:
            await passage.close(failed=False)
            raise
        return passage

    async def _command_ended(self, passage: "CommandPassage") -> None:
        if (loopback := self._passages.pop(passage)) not in self._passages.values():
            await self._machine_ports.pop(loopback).close()


PLUGINS = (Network,)

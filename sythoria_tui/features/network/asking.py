"""Deciding about a host that a command wants, by the user's list or by asking them."""

from collections.abc import Iterable

from sythoria_tui.agent.call import Call
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.grants import in_words
from sythoria_tui.domain.consent import Consent, ConsentRequest
from sythoria_tui.domain.hosts import REGISTRIES, Host, Reach
from sythoria_tui.domain.settings import Grants
from sythoria_tui.domain.tools import Preview
from sythoria_tui.features.network.allowed import AllowedHosts


class HostConsent:
    """An answer is how far the name may lead, or why it is refused."""

    def __init__(self, chat: Chat, allowed: AllowedHosts) -> None:
        self._chat, self._gate, self._allowed = chat, chat.gate, allowed
        self._this_turn: dict[Host, Reach | str] = {}
        self._has_advised = False

    def forget_the_turn(self) -> None:
        self._this_turn.clear()
        self._has_advised = False

    def keep_for_the_turn(self, hosts: Iterable[Host]) -> None:
        self._this_turn |= dict.fromkeys(hosts, Reach.PRIVATE)

    async def known_answer(self, wanted: Host) -> Reach | str | None:
        """None where the user must be asked."""
        for rule in self._chat.services.setups.known(self._chat.project).deny:
            if rule.tool == "WebFetch" and rule.pattern.startswith("domain:") and rule.covers_host(wanted.name):
                return f"the rule {rule.text} in {rule.source} denies it"
        if reach := await self._allowed.reach(wanted):
            return reach
        if self._gate.always_yes:
            return Reach.PUBLIC
        if not self._gate.ask:
            entry = REGISTRIES if await self._allowed.is_registry(wanted) else "HOST"
            if not self._has_advised:  # the model may never pass it on
                self._has_advised = True
                advice = f"--allow-host {entry.replace('HOST', str(wanted))}"
                await self._chat.agent.remark(
                    self._chat.agent.clean(f"The sandbox refused {wanted}. To allow it, pass {advice}.")
                )
            return f"not allowed. The user can pass --allow-host {entry}"
        return self._this_turn.get(wanted)

    async def ask(self, call: Call, wanted: Host) -> Reach | str:
        async with self._gate.asking:
            while (answer := await self.known_answer(wanted)) is None:  # an earlier answer may cover it
                consent = await self._answer(call, await self._request(call, wanted))
                if consent.answer == "once":
                    return Reach.PRIVATE
                if consent.answer in ("session", "always", "registries"):
                    grant = Grants(network=(REGISTRIES if consent.answer == "registries" else str(wanted),))
                    await self._gate.grants.add(call.agent.spec.project, grant, save=consent.answer != "session")
                else:
                    self._this_turn[wanted] = f"the user denied it. {consent.reason or 'Do not try it another way.'}"
        return answer

    async def _request(self, call: Call, wanted: Host) -> ConsentRequest:
        kind = "a package registry" if await self._allowed.is_registry(wanted) else "not a known package registry"
        detail = f"This is {kind}.\nThe command could send it anything that it can read."
        return ConsentRequest(
            tool=call.tool.name,
            preview=Preview(f"Connect to {wanted}", command=call.agent.clean(call.scope.subject), detail=detail),
            asker=call.agent.record.title if call.agent.parent else "",
            grant=in_words(Grants(network=(str(wanted),))),
            call=call.reporter.id,
            offers_registries=REGISTRIES not in self._allowed.entries,
        )

    async def _answer(self, call: Call, request: ConsentRequest) -> Consent:
        assert self._gate.ask
        label = call.agent.activity.label
        if call.output is None:  # else the command is in the background, and its call has ended
            call.agent.doing(f"Waiting for consent: {request.preview.title}", phase="question")
            call.reporter.report("waiting", consent=request)
        try:
            consent = await self._gate.ask(request)
        finally:
            if call.output is None:
                call.agent.doing(label)
                call.reporter.report("running")
        return Consent("deny") if consent.answer == "registries" and not request.offers_registries else consent

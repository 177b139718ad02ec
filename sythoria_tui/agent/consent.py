"""Deciding whether a call may write or execute."""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.call import Call, Denied, Unasked
from sythoria_tui.agent.confining import Confining, steers
from sythoria_tui.agent.grants import StandingGrants, in_words
from sythoria_tui.agent.stages import Stages
from sythoria_tui.domain.consent import AskConsent, ConsentRequest
from sythoria_tui.domain.settings import Grants, Settings
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.tools import Preview


class Gate:
    """What the user has allowed in this session, and the way to ask them, one question at a time."""

    def __init__(self, settings: Settings, grants: StandingGrants, status_changed: Callable[[], None]) -> None:
        self.always_yes, self.auto, self.grants = settings.yes, settings.auto, grants
        self.ask: AskConsent | None = None
        self.asking = asyncio.Lock()
        self._status_changed = status_changed

    def attend(self, ask: AskConsent | None) -> None:
        self.ask = ask

    def forget_session(self) -> None:
        self.grants.forget_session()

    def set_auto(self, on: bool) -> None:
        self.auto = on
        self._status_changed()


class Consenting(Stages):
    """Takes one conversation's calls through the gate."""

    def __init__(self, gate: Gate, confining: Confining) -> None:
        self._gate, self._confining = gate, confining

    async def permit(self, call: Call) -> None:
        if not call.needs_consent:
            return
        preview = await call.preview()  # a call that cannot work fails here, before any question
        if (offer := await self._lacking(call)) is None:
            return
        if not self._gate.ask:
            raise await self._nobody_to_ask(call)
        call.agent.doing(f"Waiting for consent: {one_line(preview.title, 60)}", phase="question")
        call.reporter.report("waiting", consent=self._request(call, preview, offer))
        async with self._gate.asking:
            while (offer := await self._lacking(call)) is not None:  # an earlier answer may cover it
                if await self._allowed(call, self._request(call, preview, offer), offer):
                    await self._lacking(call)  # auto may have come on meanwhile, and then it is confined
                    return

    async def _lacking(self, call: Call) -> Grants | None:
        """None for a call that needs no question, else the grant to offer with it. Under auto it confines a command."""
        gate, scope = self._gate, call.scope
        if gate.auto and scope.kind == "command" and not await self._confining.confine(call):
            if gate.always_yes:
                raise Unasked("Not run: auto allows commands only in the sandbox, which cannot be used here.")
            if self._confining.is_supported:
                return Grants()
        if call.verdict == "ask" and (gate.ask or not gate.always_yes):
            return Grants()
        if gate.always_yes or call.origin == "goal" or call.context.confinement:
            return None
        if scope.kind == "nothing":
            return Grants()
        if gate.auto and scope.kind == "edits":
            return Grants() if call.verdict != "allow" and steers(scope.subject, call.context) else None
        return None if call.verdict == "allow" else await gate.grants.lacking(call)

    def _request(self, call: Call, preview: Preview, offer: Grants) -> ConsentRequest:
        kind, auto = call.scope.kind, self._gate.auto
        if auto and kind == "command" and not call.context.confinement:
            preview = Preview(f"{preview.title}, with no sandbox", preview.diff, preview.command, preview.detail)
        if call.why_ask:
            preview = replace(preview, detail=f"{call.why_ask}\n{preview.detail}".strip())
        helps = kind == "edits" or (kind == "command" and self._confining.is_supported)
        return ConsentRequest(
            tool=call.tool.name,
            preview=preview,
            asker=_asker(call.agent),
            grant=in_words(offer),
            call=call.reporter.id,
            offers_auto=helps and not auto and call.verdict != "ask",
        )

    async def _allowed(self, call: Call, request: ConsentRequest, offer: Grants) -> bool:
        """False where the user turned auto on, whose rules then decide."""
        gate = self._gate
        assert gate.ask
        consent = await gate.ask(request)
        if consent.answer == "auto" and request.offers_auto:
            gate.set_auto(True)
            return False
        if consent.answer not in ("once", "session", "always"):
            raise Denied(f"The user denied this call. {consent.reason or 'Do not try it another way.'}")
        if consent.answer != "once" and request.grant:
            await gate.grants.add(call.agent.spec.project, offer, save=consent.answer == "always")
        return True

    async def _nobody_to_ask(self, call: Call) -> Denied:
        if self._gate.auto and call.scope.kind == "command" and not call.context.confinement:
            return Unasked("Not run: with no sandbox it needs consent, and nobody can give it.")
        if call.why_ask:
            await call.agent.remark_once(f"{call.tool.name} was not run, as nobody can be asked. {call.why_ask}")
            return Unasked("Not run: a guard of the user's wants their consent, and nobody can give it.")
        ways = "--yes to allow edits and commands"
        if self._gate.auto:
            ways = "--yes as well to allow what auto does not cover"
        elif call.scope.kind in ("edits", "command"):
            ways = "--auto to allow edits and sandboxed commands, or --yes to allow everything"
        await call.agent.remark_once(f"{call.tool.name} was not run: it needs consent. Pass {ways}.")
        return Unasked("Not run: it needs consent, and nobody can give it. The user can pass --yes.")


def _asker(agent: Agent) -> str:
    return ("The builder of " * (agent.spec.kind == "builder") + agent.record.title) if agent.parent else ""
